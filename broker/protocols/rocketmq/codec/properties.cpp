#include "broker/protocols/rocketmq/codec/properties.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::string_view kSeparators = "\x01\x02";

// The format allows 32,767 bytes. The remainder is kept for the count of omitted properties.
constexpr std::size_t kMaxWrittenBytes = 32'700;
constexpr std::size_t kUsualBytes = 200;

}  // namespace

bool belongs_to_protocol(std::string_view name) {
  using namespace property;
  static constexpr auto kNames = std::to_array<std::string_view>(
      {kTags, kKeys, kHalf, kProducerGroup, kFirstCheck, kChecks, kDelayLevel, kDelaySeconds, kDelayMillis, kDeliverAt,
       kOriginalTopic, kId, kDedupIds, kOmitted, "WAIT", "MIN_OFFSET", "MAX_OFFSET", "CONSUME_START_TIME"});
  return std::ranges::find(kNames, name) != kNames.end();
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
