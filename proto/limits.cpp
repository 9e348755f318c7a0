#include "proto/limits.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "proto/text.hpp"

namespace halfmq::wire {
namespace {

// Charged for each attribute on top of its text, so that the limits also bound a flood of empty ones.
constexpr std::size_t kAttributeOverhead = 8;

constexpr auto kNameCharacters = [] {
  std::array<bool, 256> allowed{};
  for (const char c : std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:%|"))
    allowed.at(static_cast<unsigned char>(c)) = true;
  return allowed;
}();

struct Attributes {
  std::size_t bytes = 0;
  std::string_view not_text;  // Names an attribute that is not UTF-8, if there is one.

  void add(std::string_view what, std::string_view text) {
    bytes += text.size() + kAttributeOverhead;
    if (!is_utf8(text)) not_text = what;
  }
};

Attributes measure_attributes(const Content& content) {
  Attributes attributes;
  if (!content.tag().empty()) attributes.add("the tag", content.tag());
  if (!content.ordering_key().empty()) attributes.add("the ordering key", content.ordering_key());
  for (const auto& key : content.keys()) attributes.add("a key", key);
  for (const auto& property : content.properties()) {
    attributes.add("a property's name", property.name());
    attributes.add("a property's value", property.value());
  }
  if (content.has_birth()) {
    attributes.add("the client's id", content.birth().id());
    attributes.bytes += content.birth().ByteSizeLong() - content.birth().id().size();
  }
  return attributes;
}

// The bytes that the dedup ids count for. Nothing if they are too many, too long or repeated.
std::optional<std::size_t> measure_dedup_ids(const Content& content) {
  const auto& ids = content.dedup_ids();
  std::size_t bytes = 0;
  for (const auto& id : ids) {
    if (ids.size() > kMaxDedupIds || id.size() > kMaxNameBytes || std::ranges::count(ids, id) > 1) return std::nullopt;
    bytes += id.size() + kAttributeOverhead;
  }
  return bytes;
}

}  // namespace

Violation too_large(std::string_view what, std::size_t size, std::size_t limit, std::string_view unit) {
  return {Refusal::TOO_LARGE, std::string(what) + " has " + std::to_string(size) + " " + std::string(unit) +
                                  "; the limit is " + std::to_string(limit)};
}

std::optional<Violation> check_name(std::string_view kind, std::string_view name) {
  if (name.empty()) return Violation{Refusal::INVALID, "the " + std::string(kind) + " name is empty"};
  if (name.size() > kMaxNameBytes) return too_large("the " + std::string(kind) + " name", name.size(), kMaxNameBytes);
  if (!std::ranges::all_of(name, [](unsigned char c) { return kNameCharacters[c]; })) {
    return Violation{Refusal::INVALID, "the " + std::string(kind) + " name " + in_quotes(name) +
                                           " may hold only ASCII letters, digits and . _ - : % |"};
  }
  return std::nullopt;
}

std::size_t weight_of(const Content& content) { return content.body().size() + measure_attributes(content).bytes; }

std::optional<Violation> check_messages(const Messages& messages) {
  const auto count = static_cast<std::size_t>(messages.size());
  if (count == 0) return Violation{Refusal::INVALID, "a transaction needs at least one message"};
  if (count > kMaxTransactionMessages) return too_large("the transaction", count, kMaxTransactionMessages, "messages");

  std::size_t total = 0;
  std::size_t attribute_count = 0;
  for (const auto& message : messages) {
    if (auto violation = check_name("topic", message.topic())) return violation;
    if (message.delay_ms() > static_cast<std::uint64_t>(kMaxDelay.count())) {
      return Violation{Refusal::TOO_LARGE, "a message can be delayed by at most 366 days"};
    }
    if (message.delay_ms() > 0 && message.has_deliver_at()) {
      return Violation{Refusal::INVALID, "a message has both a delay and a time to be delivered at"};
    }
    const std::size_t body = message.content().body().size();
    if (body > kMaxBodyBytes) return too_large("the body", body, kMaxBodyBytes);
    const Attributes attributes = measure_attributes(message.content());
    if (attributes.bytes > kMaxAttributeBytes) {
      return too_large("the set of tag, keys and properties", attributes.bytes, kMaxAttributeBytes);
    }
    if (!attributes.not_text.empty()) {
      return Violation{Refusal::INVALID, std::string(attributes.not_text) + " is not valid UTF-8"};
    }
    const auto dedup_bytes = measure_dedup_ids(message.content());
    if (!dedup_bytes)
      return Violation{Refusal::INVALID, "a message can have two different dedup ids, of up to 127 bytes"};
    // Only fields that this version does not know can encode to more, and they would be stored unmeasured.
    if (message.content().ByteSizeLong() > body + attributes.bytes + *dedup_bytes + kAttributeOverhead) {
      return Violation{Refusal::INVALID, "the message has fields that this broker does not know"};
    }
    total += body + attributes.bytes;
    attribute_count += attributes_of(message.content());
  }
  if (attribute_count > kMaxTransactionAttributes)
    return too_large("the transaction", attribute_count, kMaxTransactionAttributes, "keys and properties");
  if (total > kMaxTransactionBytes) return too_large("the transaction", total, kMaxTransactionBytes);
  return std::nullopt;
}

std::optional<Violation> check_prepare(const Prepare& prepare) {
  const auto cancels = static_cast<std::size_t>(prepare.cancels_size());
  if (cancels > kMaxCancels) return too_large("the transaction", cancels, kMaxCancels, "cancellations");
  return cancels > 0 && prepare.messages().empty() ? std::nullopt : check_messages(prepare.messages());
}

std::optional<Violation> check_send(const Send& send) {
  std::size_t acknowledged = 0;
  for (const auto& some : send.acknowledge()) acknowledged += static_cast<std::size_t>(some.addresses_size());
  if (acknowledged > kMaxCredit) return too_large("the batch", acknowledged, kMaxCredit, "acknowledgements");
  return acknowledged > 0 && send.messages().empty() ? std::nullopt : check_messages(send.messages());
}

std::optional<Violation> check_tags(const google::protobuf::RepeatedPtrField<std::string>& tags) {
  Attributes filter;
  for (const std::string& tag : tags) {
    // Taken as a literal tag, "*" or "a || b" would match nothing, and the group would pass over every message.
    if (tag == "*" || tag.find("||") != std::string::npos) {
      return Violation{Refusal::INVALID,
                       in_quotes(tag) + " is an expression; list the tags one by one, or none for all"};
    }
    filter.add("a tag of the filter", tag);
  }
  if (filter.bytes > kMaxFilterBytes) return too_large("the filter", filter.bytes, kMaxFilterBytes);
  if (!filter.not_text.empty()) return Violation{Refusal::INVALID, "a tag of the filter is not valid UTF-8"};
  return std::nullopt;
}

std::optional<Violation> check_filter(const Subscribe::Source& source) {
  if (source.has_selector() && !source.tags().empty())
    return Violation{Refusal::INVALID, "a filter has either tags or an SQL92 condition, which can name TAGS"};
  return check_tags(source.tags());
}

std::optional<Violation> check_credit_and_lease(std::uint32_t credit, std::uint64_t lease_ms) {
  if (credit == 0 || credit > kMaxCredit) {
    return Violation{Refusal::INVALID, "the credit must be from 1 to " + std::to_string(kMaxCredit)};
  }
  if (lease_ms < 100 || lease_ms > 3'600'000) {
    return Violation{Refusal::INVALID, "the lease must be from 100 ms to 1 hour"};
  }
  return std::nullopt;
}

std::optional<Violation> check_subscribe(const Subscribe& subscribe) {
  if (auto violation = check_name("group", subscribe.group())) return violation;
  if (auto violation = check_credit_and_lease(subscribe.credit(), subscribe.lease_ms())) return violation;
  const auto sources = static_cast<std::size_t>(subscribe.sources_size());
  if (sources == 0) return Violation{Refusal::INVALID, "a consumer needs at least one topic"};
  if (sources > kMaxSources) return too_large("the subscription", sources, kMaxSources, "topics");

  std::set<std::string_view> topics;
  for (const auto& source : subscribe.sources()) {
    if (!topics.insert(source.topic()).second) {
      return Violation{Refusal::INVALID, "topic " + in_quotes(source.topic()) + " is named twice"};
    }
    if (auto violation = check_filter(source)) return violation;
  }
  return std::nullopt;
}

}  // namespace halfmq::wire
