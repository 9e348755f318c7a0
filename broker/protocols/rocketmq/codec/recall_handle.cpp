#include "broker/protocols/rocketmq/codec/recall_handle.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "broker/protocols/rocketmq/codec/codes.hpp"
#include "broker/state/base/refusal.hpp"
#include "proto/text.hpp"

namespace halfmq::broker::rocketmq {
namespace {

std::string handle_prefix(std::string_view topic) { return fmt::format("v1 {} {} ", topic, kBrokerName); }

}  // namespace

RecallHandle RecallHandle::decode(std::string text, std::string_view topic) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  const std::string words = wire::from_base64(text);
  const std::string prefix = handle_prefix(topic);
  const std::size_t blank = words.starts_with(prefix) ? words.find(' ', prefix.size()) : std::string::npos;
  const auto id =
      blank != std::string::npos ? MessageId::parse(words.substr(prefix.size(), blank - prefix.size())) : std::nullopt;
  if (!id) {
    throw Refusal(wire::Refusal::INVALID, fmt::format("that is not a recall handle that this broker gave for topic {}",
                                                      wire::in_quotes(topic)));
  }
  return {std::string(topic), *id, wire::utf8_or_printable(words.substr(blank + 1))};
}

std::string RecallHandle::encode() const {
  std::string text =
      wire::to_base64(handle_prefix(topic) + id.text() + " " + (client_id.empty() ? id.text() : client_id));
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

}  // namespace halfmq::broker::rocketmq
