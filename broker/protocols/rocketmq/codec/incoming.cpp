#include "broker/protocols/rocketmq/codec/incoming.hpp"

#include <fmt/format.h>

#include <array>
#include <ranges>

#include "broker/protocols/rocketmq/codec/bytes.hpp"
#include "broker/protocols/rocketmq/codec/compression.hpp"

namespace halfmq::broker::rocketmq {
namespace {

// Leaves room in a record for the properties that are added on delivery.
constexpr std::size_t kMaxPropertyBytes = 32'000;
constexpr std::size_t kDigestDigits = 16;
constexpr std::size_t kLongestClientId = 128;

[[noreturn]] void reject(const std::string& reason) { throw RemotingError(Status::illegal_message, reason); }

Properties checked_properties(std::string_view text) {
  if (text.size() > kMaxPropertyBytes) {
    reject(fmt::format("the properties have {} bytes; the limit is {}", text.size(), kMaxPropertyBytes));
  }
  return parse_properties(text);
}

std::string_view text_of(const Properties& properties, std::string_view name) {
  const auto found = properties.find(name);
  return found == properties.end() ? std::string_view() : found->second;
}

// A message that a consumer has received and sends on still says that it was a half, but names no producer group.
bool is_half(const Properties& properties) {
  return text_of(properties, property::kHalf) == "true" &&
         (properties.contains(property::kProducerGroup) || !properties.contains(property::kId));
}

// Returns zero if the property is absent or negative.
std::int64_t number_of(const Properties& properties, std::string_view name) {
  if (!properties.contains(name)) return 0;
  const auto number = parse_integer(text_of(properties, name));
  if (!number) reject(fmt::format("{} is {}, which is not a number", name, wire::in_quotes(text_of(properties, name))));
  return std::max<std::int64_t>(number.value_or(0), 0);
}

// Clamps to a value that cannot overflow, but is still large enough to be refused later.
Duration seconds_of(const Properties& properties, std::string_view name) {
  return std::chrono::seconds(std::min<std::int64_t>(number_of(properties, name), INT32_MAX));
}

void read_delay(const Properties& properties, const DelayLevels& levels, wire::Outgoing& message) {
  if (const auto level = number_of(properties, property::kDelayLevel); level > 0) {
    message.set_delay_ms(to_millis(levels.of(level)));
  } else if (properties.contains(property::kDelaySeconds)) {
    message.set_delay_ms(to_millis(seconds_of(properties, property::kDelaySeconds)));
  } else if (properties.contains(property::kDelayMillis)) {
    message.set_delay_ms(static_cast<std::uint64_t>(number_of(properties, property::kDelayMillis)));
  } else if (const auto time = number_of(properties, property::kDeliverAt); time > 0) {
    message.set_deliver_at(time);
  } else if (const auto cloud_time = number_of(properties, property::kCloudDeliverAt); cloud_time > 0) {
    message.set_deliver_at(cloud_time);
  }
}

void read_message(std::string body, const Properties& properties, const DelayLevels& levels, wire::Outgoing& message) {
  auto& content = *message.mutable_content();
  content.set_body(std::move(body));
  content.set_tag(std::string(text_of(properties, property::kTags)));
  for (const auto key : std::views::split(text_of(properties, property::kKeys), ' ')) {
    if (!key.empty()) content.add_keys(std::string(key.begin(), key.end()));
  }
  content.set_ordering_key(std::string(text_of(properties, property::kOrderingKey)));
  content.mutable_birth()->set_id(std::string(text_of(properties, property::kClientId)));
  for (const auto& [name, value] : properties) {
    const PropertyUse use = use_of(name, value);
    if (use == PropertyUse::refused) reject(fmt::format("HalfMQ does not support the property {}", name));
    if (use == PropertyUse::stored) add_property(*content.mutable_properties(), name, value);
    if (use == PropertyUse::returned) add_property(*content.mutable_birth()->mutable_properties(), name, value);
  }
  read_delay(properties, levels, message);
}

std::uint64_t content_digest(std::string_view seed, const wire::Outgoing& message) {
  const wire::Content& content = message.content();
  std::uint64_t digest = 0;
  const auto add = [&](std::string_view text) { digest = storage::crc64(text, digest + text.size() + 1); };
  add(seed);
  for (const std::string* text : {&message.topic(), &content.tag(), &content.body()}) add(*text);
  for (const std::string& key : content.keys()) add(key);
  if (!content.ordering_key().empty()) add(content.ordering_key());
  for (const auto& property : content.properties()) {
    add(property.name());
    add(property.value());
  }
  return digest;
}

//   | size | 0 | 0 | flag | body length | body | properties' length: 16 | properties | and so on
void read_batch(std::string_view body, const wire::Outgoing& blank, const DelayLevels& levels,
                wire::Messages& messages) {
  std::size_t attributes = 0;
  for (ByteReader reader(body); !reader.rest().empty();) {
    if (std::cmp_equal(messages.size(), wire::kMaxTransactionMessages)) {
      reject(fmt::format("a batch may have at most {} messages", wire::kMaxTransactionMessages));
    }
    reader.take(3 * sizeof(std::uint32_t));
    wire::Outgoing& message = *messages.Add() = blank;
    message.mutable_content()->mutable_birth()->set_flag(reader.get<std::int32_t>());
    const std::string_view payload = reader.sized<std::uint32_t>();
    const Properties properties = checked_properties(reader.sized<std::uint16_t>());
    if (is_half(properties)) reject("a batch cannot hold a half message");
    read_message(std::string(payload), properties, levels, message);
    add_dedup_id(text_of(properties, property::kId), messages.size(), message);
    attributes += wire::attributes_of(message.content());
    if (attributes > wire::kMaxTransactionAttributes)
      reject(fmt::format("a batch may have at most {} keys and properties", wire::kMaxTransactionAttributes));
  }
}

}  // namespace

// A client that retries a plain send repeats its id and its content. It keeps the id too for a Message that is changed
// and sent again, that is in a batch twice, or that a consumer has received and sends on; those are other messages.
void add_dedup_id(std::string_view sent_on_from, int place_in_batch, wire::Outgoing& message) {
  const std::string& client_id = message.content().birth().id();
  if (client_id.size() + kDigestDigits > wire::kMaxNameBytes || wire::check_name("id", client_id)) return;
  const std::string occasion =
      fmt::format("{} {} {} {}", sent_on_from, place_in_batch, message.delay_ms(), message.deliver_at());
  message.mutable_content()->add_dedup_ids(fmt::format("{:016x}{}", content_digest(occasion, message), client_id));
}

void add_property(google::protobuf::RepeatedPtrField<wire::Property>& properties, std::string_view name,
                  std::string_view value) {
  wire::Property& added = *properties.Add();
  added.set_name(std::string(name));
  added.set_value(std::string(value));
}

void spell_out_names(Fields& fields) {
  static constexpr std::array kNames{"producerGroup", "topic",          "defaultTopic",  "defaultTopicQueueNums",
                                     "queueId",       "sysFlag",        "bornTimestamp", "flag",
                                     "properties",    "reconsumeTimes", "unitMode",      "maxReconsumeTimes",
                                     "batch"};
  for (auto& [name, value] : fields.all) {
    if (name.size() != 1) continue;
    const auto letter = static_cast<std::size_t>(name[0] - 'a');
    if (letter < kNames.size()) name = kNames.at(letter);
  }
}

std::string alias_of(const std::string& group, const wire::Outgoing& message) {
  const std::string& client_id = message.content().birth().id();
  if (client_id.empty() || client_id.size() > kLongestClientId) return {};
  return fmt::format("{:016x}{}", content_digest(group, message), client_id);
}

std::string_view client_id_in(std::string_view alias) { return alias.substr(std::min(kDigestDigits, alias.size())); }

Incoming read_send(const Request& request, const HostAddress& sender, const DelayLevels& levels) {
  const Fields& fields = request.fields;
  wire::Outgoing message;
  message.set_topic(fields.text("topic"));
  auto& birth = *message.mutable_content()->mutable_birth();
  birth.set_time(fields.number("bornTimestamp", 0));
  birth.set_ipv4(sender.ipv4);
  birth.set_port(sender.port);
  birth.set_flag(static_cast<std::int32_t>(fields.number("flag", 0)));

  Incoming incoming;
  incoming.queues_if_new = static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(fields.number("defaultTopicQueueNums", 0), 0, kTemplateQueues));
  const std::int64_t queue = fields.number("queueId", -1);
  if (queue >= 0) incoming.queue = queue_choice(static_cast<std::uint64_t>(queue) + 1);
  std::string body = expand(request.body, static_cast<std::uint32_t>(fields.number("sysFlag", 0)));
  const Properties properties = checked_properties(fields.text_or_empty("properties"));
  incoming.is_half = is_half(properties);

  if (request.code == Code::send_batch || fields.is_true("batch")) {
    if (incoming.is_half) reject("a batch cannot hold a half message");
    if (incoming.queue == kAnyQueue) incoming.queue = queue_choice(1);  // A batch needs consecutive offsets.
    try {
      read_batch(body, message, levels, incoming.messages);
    } catch (const Truncated&) {
      reject("the batch ends in the middle of a message");
    }
    return incoming;
  }

  read_message(std::move(body), properties, levels, message);
  if (!incoming.is_half) add_dedup_id(text_of(properties, property::kId), 0, message);
  *incoming.messages.Add() = std::move(message);
  incoming.group = text_of(properties, property::kProducerGroup);
  if (incoming.group.empty()) incoming.group = fields.text_or_empty("producerGroup");
  if (const Duration wait = seconds_of(properties, property::kFirstCheck); wait > Duration::zero())
    incoming.first_check_after = wait;
  return incoming;
}

}  // namespace halfmq::broker::rocketmq
