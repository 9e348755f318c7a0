#include "broker/protocols/rocketmq/grpc/translate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <boost/asio/ip/address_v4.hpp>
#include <sstream>

#include "broker/protocols/rocketmq/codec/bodies.hpp"
#include "broker/protocols/rocketmq/codec/compression.hpp"
#include "proto/framing.hpp"
#include "proto/text.hpp"

namespace halfmq::broker::rocketmq::grpc {
namespace {

using messaging::Message;

// The clients spell a CRC-32 in three ways, and all agree on this one.
constexpr int kMd5 = 2;

// A consumer that sends a message on, with all its properties, sends these too.
constexpr auto kAddedOnDelivery =
    std::to_array({property::kId, property::kDedupIds, property::kOrderingKey, property::kTransactionId});

messaging::Code code_of(wire::Refusal::Code code) {
  switch (code) {
    case wire::Refusal::FORGOTTEN:
      return messaging::INVALID_TRANSACTION_ID;
    case wire::Refusal::LEASE_LOST:
      return messaging::INVALID_RECEIPT_HANDLE;
    case wire::Refusal::FORBIDDEN:
      return messaging::FORBIDDEN;
    case wire::Refusal::NOT_FOUND:
      return messaging::NOT_FOUND;
    case wire::Refusal::TOO_LARGE:
      return messaging::MESSAGE_BODY_TOO_LARGE;
    case wire::Refusal::UNAVAILABLE:
      return messaging::TOO_MANY_REQUESTS;  // Clients pause only after this one.
    default:
      return messaging::BAD_REQUEST;
  }
}

// The text from after `label` up to the first of `ends`.
std::string_view word_after(std::string_view text, std::string_view label, std::string_view ends) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + label.size());
  return text.substr(0, text.find_first_of(ends));
}

std::string md5_of(std::string_view body) {
  static EVP_MD* const md5 = EVP_MD_fetch(nullptr, "MD5", "-fips");  // It only guards against damage.
  std::array<unsigned char, 16> digest{};
  EVP_Digest(body.data(), body.size(), digest.data(), nullptr, md5, nullptr);
  std::string hex;
  boost::algorithm::hex(digest, std::back_inserter(hex));
  return hex;
}

void read_properties(const Message& sent, wire::Content& content) {
  for (const Message::Property& one : sent.properties()) {
    if (one.name() == property::kOrderingKey && content.ordering_key().empty()) content.set_ordering_key(one.value());
    if (std::ranges::count(kAddedOnDelivery, one.name()) > 0) continue;
    if (use_of(one.name(), one.value()) != PropertyUse::stored) {
      throw CallError(messaging::ILLEGAL_MESSAGE_PROPERTY_KEY,
                      fmt::format("the property {} is RocketMQ's own, and an application cannot set it", one.name()));
    }
    add_property(*content.mutable_properties(), one.name(), one.value());
  }
  auto& properties = *content.mutable_properties();
  if (!sent.system().trace_context().empty() &&
      std::ranges::count(properties, property::kTraceContext, &wire::Property::name) == 0)
    add_property(properties, property::kTraceContext, sent.system().trace_context());
  // A retry may list a map in another order, and must still be recognised.
  std::ranges::sort(properties.pointer_begin(), properties.pointer_end(), {}, &wire::Property::name);
}

void read_message(Message& sent, const HostAddress& sender, wire::Outgoing& message) {
  const Message::System& system = sent.system();
  if (system.message_type() > messaging::TRANSACTION || system.has_lite_topic() || system.has_priority())
    throw CallError(messaging::UNSUPPORTED, "HalfMQ has no lite topics and no priorities");
  if (system.message_id().empty()) throw CallError(messaging::ILLEGAL_MESSAGE_ID, "the message has no id");

  message.set_topic(sent.topic().name());
  wire::Content& content = *message.mutable_content();
  content.set_body(std::move(*sent.mutable_body()));
  if (system.body_encoding() == Message::GZIP) {
    auto body = expand_gzip(content.body());
    if (!body)
      throw CallError(
          messaging::MESSAGE_CORRUPTED,
          fmt::format("the compressed body is corrupt, or expands to more than {} bytes", wire::kMaxBodyBytes));
    content.set_body(std::move(*body));
  }
  content.set_tag(system.tag());
  *content.mutable_keys() = system.keys();
  content.set_ordering_key(system.message_group());
  read_properties(sent, content);

  wire::Birth& birth = *content.mutable_birth();
  birth.set_id(system.message_id());
  birth.set_time(duration_of(system.born_timestamp()).count());
  birth.set_ipv4(sender.ipv4);
  birth.set_port(sender.port);
  if (!system.born_host().empty())
    add_property(*birth.mutable_properties(), property::kBornHost, wire::utf8_or_printable(system.born_host()));
  if (system.has_delivery_timestamp()) {
    message.set_deliver_at(duration_of(system.delivery_timestamp()).count());
    add_property(*birth.mutable_properties(), property::kDeliverAt, std::to_string(message.deliver_at()));
  }
}

void describe_birth(const Listing& listing, const wire::Birth& birth, Message::System& system) {
  system.set_message_id(birth.id().empty() ? listing.id.text() : birth.id());
  set_time(*system.mutable_born_timestamp(),
           birth.time() != 0 ? Duration(birth.time()) : listing.stored_at.time_since_epoch());
  const std::string_view host = property_of(birth, property::kBornHost);
  system.set_born_host(host.empty() ? boost::asio::ip::address_v4(birth.ipv4()).to_string()
                                    : wire::utf8_or_printable(host));
  if (std::ranges::any_of(birth.properties(), asks_for_delay, &wire::Property::name)) {
    const auto asked = parse_integer(property_of(birth, property::kDeliverAt));
    set_time(*system.mutable_delivery_timestamp(), Duration(asked.value_or(unix_ms(listing.stored_at))));
    system.set_message_type(messaging::DELAY);
  }
}

}  // namespace

CallError::CallError(const Refusal& refusal) : CallError(code_of(refusal.code()), refusal.what()) {}

void CallError::copy_to(messaging::Status& status) const {
  status.set_code(code_);
  status.set_message(wire::utf8_or_printable(what()));
}

Duration duration_of(const messaging::Time& time) {
  constexpr std::int64_t kMostSeconds = std::int64_t{1} << 40U;  // Far beyond any limit, and far from overflowing.
  return std::chrono::seconds(std::clamp<std::int64_t>(time.seconds(), -kMostSeconds, kMostSeconds)) +
         Duration(time.nanos() / 1'000'000);
}

void set_time(messaging::Time& time, Duration duration) {
  // A client throws on a timestamp outside the years 1 to 9999, and with that drops the whole batch.
  constexpr std::int64_t kEndOfYear9999 = 253'402'300'799'999;
  const std::int64_t count = std::clamp<std::int64_t>(duration.count(), 0, kEndOfYear9999);
  time.set_seconds(count / 1000);
  time.set_nanos(static_cast<std::int32_t>(count % 1000 * 1'000'000));
}

std::optional<Duration> timeout_in(std::string_view header) {
  constexpr std::string_view kUnits = "HMSmun";
  constexpr std::array kMillis{3.6e6, 6e4, 1e3, 1.0, 1e-3, 1e-6};
  const std::size_t unit = header.empty() || header.size() > 9 ? std::string_view::npos : kUnits.find(header.back());
  const auto count = unit != std::string_view::npos ? parse_integer(header.substr(0, header.size() - 1)) : std::nullopt;
  if (!count) return std::nullopt;
  return Duration(static_cast<std::int64_t>(static_cast<double>(*count) * kMillis.at(unit)));
}

Credentials credentials_in(std::string_view header) {
  std::string digest;
  try {
    boost::algorithm::unhex(word_after(header, "Signature=", ", "), std::back_inserter(digest));
  } catch (const boost::algorithm::hex_decode_error&) {
    digest.clear();
  }
  // Go and C++ follow the user with a slash and a region.
  return {word_after(header, "Credential=", ",/"), wire::to_base64(digest)};
}

ReceiptHandle ReceiptHandle::decode(const std::string& text) {
  std::istringstream words(text);
  std::uint64_t group = 0;
  std::uint64_t address = 0;
  ReceiptHandle handle;
  if (!(words >> std::hex >> group >> address >> handle.receipt.mark >> handle.is_renewed))
    throw CallError(messaging::INVALID_RECEIPT_HANDLE, "that is not a receipt handle that this broker gave");
  handle.receipt.group = GroupId{group};
  handle.receipt.address = Address{address};
  return handle;
}

std::string ReceiptHandle::encode() const {
  return fmt::format("{:x} {:x} {:x} {:d}", raw(receipt.group), raw(receipt.address), receipt.mark, is_renewed);
}

Incoming read_send(messaging::SendMessage& request, const HostAddress& sender) {
  if (request.messages().empty()) throw CallError(messaging::BAD_REQUEST, "the request has no message");
  const Message& first = request.messages(0);
  Incoming incoming{.is_half = first.system().message_type() == messaging::TRANSACTION,
                    .group = first.topic().name(),
                    .checker = kGrpcChecker};
  if (first.system().has_first_check_after())
    incoming.first_check_after = std::max(duration_of(first.system().first_check_after()), Duration::zero());
  for (Message& sent : *request.mutable_messages()) {
    if (sent.topic().name() != first.topic().name())
      throw CallError(messaging::BAD_REQUEST, "the messages of one request must have one topic");
    if (request.messages_size() > 1 && sent.system().message_type() == messaging::TRANSACTION)
      throw CallError(messaging::MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, "a batch cannot hold a half message");
    wire::Outgoing& message = *incoming.messages.Add();
    read_message(sent, sender, message);
    if (!incoming.is_half) add_dedup_id("", 0, message);
  }
  return incoming;
}

record::Terms read_filter(const messaging::Filter& filter) {
  if (filter.type() == messaging::Filter::SQL) return filter_of(Subscription{filter.expression(), false});
  const record::Terms tags = tags_in(filter.expression());
  if (const auto violation = wire::check_tags(tags.tags()))
    throw CallError(messaging::ILLEGAL_FILTER_EXPRESSION, violation->reason);
  return tags;
}

void describe(const Listing& listing, std::string_view encoded_content, const HostAddress& broker, Message& message) {
  thread_local wire::Content content;  // Reused, to keep its buffers.
  const std::string_view body = wire::decode_around_body(encoded_content, content);
  message.set_body(body.data(), body.size());

  Message::System& system = *message.mutable_system();
  if (!content.tag().empty()) system.set_tag(content.tag());
  *system.mutable_keys() = content.keys();
  if (!content.ordering_key().empty()) system.set_message_group(content.ordering_key());
  system.set_message_type(content.ordering_key().empty() ? messaging::NORMAL : messaging::FIFO);
  describe_birth(listing, content.birth(), system);
  if (listing.half) system.set_message_type(messaging::TRANSACTION);
  system.set_body_encoding(Message::IDENTITY);
  system.mutable_body_digest()->set_type(kMd5);
  system.mutable_body_digest()->set_checksum(md5_of(body));
  set_time(*system.mutable_store_timestamp(), listing.stored_at.time_since_epoch());
  system.set_store_host(broker.address);
  system.set_queue_id(static_cast<std::int32_t>(listing.queue));
  system.set_queue_offset(static_cast<std::int64_t>(listing.offset));
  system.set_delivery_attempt(static_cast<std::int32_t>(listing.failed_attempts + listing.attempts_before + 1));
  if (listing.kind == Listing::Kind::dead_letter) {
    system.mutable_dead_letter_of()->set_topic(listing.original_topic);
    system.mutable_dead_letter_of()->set_message_id(system.message_id());
  }

  const auto add = [&](std::string_view name, std::string value) {
    Message::Property& added = *message.add_properties();
    added.set_name(name.data(), name.size());
    added.set_value(std::move(value));
  };
  for (const wire::Property& stored : content.properties()) {
    if (stored.name() == property::kTraceContext) system.set_trace_context(stored.value());
    add(stored.name(), stored.value());
  }
  if (!content.ordering_key().empty()) add(property::kOrderingKey, content.ordering_key());
  if (listing.half) add(property::kTransactionId, system.message_id());
  if (listing.checks > 0) add(property::kChecks, std::to_string(listing.checks));
  add(property::kId, listing.id.text());
  if (!content.dedup_ids().empty())
    add(property::kDedupIds, wire::utf8_or_printable(fmt::to_string(fmt::join(content.dedup_ids(), " "))));
}

}  // namespace halfmq::broker::rocketmq::grpc
