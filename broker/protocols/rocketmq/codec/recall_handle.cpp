#include "broker/protocols/rocketmq/codec/recall_handle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "broker/protocols/rocketmq/codec/codes.hpp"
#include "broker/state/base/refusal.hpp"
#include "proto/text.hpp"

namespace halfmq::broker::rocketmq {
namespace {

std::string handle_prefix(std::string_view topic) { return fmt::format("v1 {} {} ", topic, kOurBroker); }

}  // namespace

RecallHandle RecallHandle::decode(std::string text, std::string_view topic) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  const std::string words = wire::from_base64(text);
  const std::string prefix = handle_prefix(topic);
  std::istringstream rest(words.starts_with(prefix) ? words.substr(prefix.size()) : "");
  std::string id_text;
  std::uint64_t dedup_id = 0;
  std::string client_id;
  std::getline(rest, id_text, '+') >> dedup_id >> client_id;
  const auto id = MessageId::parse(id_text);
  if (!rest || !id) {
    throw Refusal(wire::Refusal::INVALID, fmt::format("that is not a recall handle that this broker gave for topic {}",
                                                      wire::in_quotes(topic)));
  }
  return {std::string(topic), *id, Digest{dedup_id}, wire::utf8_or_printable(client_id)};
}

std::string RecallHandle::encode() const {
  std::string text = wire::to_base64(fmt::format("{}{}+{} {}", handle_prefix(topic), id.text(), raw(dedup_id),
                                                 client_id.empty() ? id.text() : client_id));
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

}  // namespace halfmq::broker::rocketmq
