#include "broker/protocols/rocketmq/codec/properties.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>

#include "broker/protocols/rocketmq/codec/codes.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::string_view kSeparators = "\x01\x02";

// The format allows 32,767 bytes. The remainder is kept for the count of omitted properties.
constexpr std::size_t kMaxWrittenBytes = 32'700;
constexpr std::size_t kUsualBytes = 320;

using namespace property;

constexpr auto kDelays = std::to_array({kDelayLevel, kDelaySeconds, kDelayMillis, kDeliverAt});
constexpr auto kOfProtocol =
    std::to_array<std::string_view>({kTags, kKeys, kHalf, kProducerGroup, kFirstCheck, kChecks, kOriginalTopic, kId,
                                     kDedupIds, kOmitted, kWait, "MIN_OFFSET", "MAX_OFFSET", "CONSUME_START_TIME"});
constexpr auto kOfDelivery =
    std::to_array<std::string_view>({kTransactionId, kOriginalId, kRealTopic, kRealQueue, "POP_CK", "1ST_POP_TIME",
                                     "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_OUT_MS"});
// These ask for light queues, lite topics, priorities, and the deletion of a timer.
constexpr auto kUnsupported = std::to_array<std::string_view>(
    {"INNER_MULTI_DISPATCH", "__LITE_TOPIC", "_SYS_MSG_PRIORITY_", "TIMER_DEL_UNIQKEY"});

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

PropertyUse use_of(std::string_view name, std::string_view value) {
  if (is_among(kUnsupported, name)) return PropertyUse::refused;
  if (asks_for_delay(name) || name == kCloudDeliverAt || name == kFirstCheck || name == kBornHost ||
      (name == kWait && value != "true"))
    return PropertyUse::returned;
  const bool is_our_stamp = (name == kRegion && value == kOurRegion) || (name == kCluster && value == kOurCluster) ||
                            (name == kTraceOn && value == "true");
  const bool has_field = name == kClientId || name == kOrderingKey;
  return is_our_stamp || has_field || is_among(kOfProtocol, name) || is_among(kOfDelivery, name) ? PropertyUse::consumed
                                                                                                 : PropertyUse::stored;
}

bool belongs_to_protocol(std::string_view name) { return is_among(kOfProtocol, name) || asks_for_delay(name); }

bool asks_for_delay(std::string_view name) { return is_among(kDelays, name); }

std::string_view property_of(const wire::Birth& birth, std::string_view name) {
  const auto found = std::ranges::find(birth.properties(), name, &wire::Property::name);
  return found != birth.properties().end() ? found->value() : std::string_view();
}

Properties parse_properties(std::string_view text) {
  Properties properties;
  for (const auto part : std::views::split(text, kSeparators[1])) {
    const std::string_view pair(part.begin(), part.end());
    const auto middle = pair.find(kSeparators[0]);
    if (middle != std::string_view::npos) properties.emplace(pair.substr(0, middle), pair.substr(middle + 1));
  }
  return properties;
}

void PropertyWriter::add(std::string_view name, std::string_view value) {
  if (value.empty()) return;  // To a client, an empty property is the same as none.
  const auto is_separator = [](char c) { return c == kSeparators[0] || c == kSeparators[1]; };
  if (text_.empty()) text_.reserve(kUsualBytes);
  if (name.empty() || std::ranges::any_of(name, is_separator) || std::ranges::any_of(value, is_separator) ||
      text_.size() + name.size() + value.size() > kMaxWrittenBytes) {
    return omit();
  }
  text_.append(name).append(1, kSeparators[0]).append(value).append(1, kSeparators[1]);
}

std::string PropertyWriter::finish() {
  if (omitted_ > 0) text_ += fmt::format("{}{}{}{}", property::kOmitted, kSeparators[0], omitted_, kSeparators[1]);
  return std::move(text_);
}

}  // namespace halfmq::broker::rocketmq
