// A message's properties travel as one text: name, 0x01, value, 0x02, and so on.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace halfmq::broker::rocketmq {

using Properties = std::map<std::string, std::string, std::less<>>;

// The names of the properties that mean something to a client or a broker.
namespace property {
inline constexpr std::string_view kTags = "TAGS";
inline constexpr std::string_view kKeys = "KEYS";
inline constexpr std::string_view kClientId = "UNIQ_KEY";
inline constexpr std::string_view kHalf = "TRAN_MSG";
inline constexpr std::string_view kProducerGroup = "PGROUP";
inline constexpr std::string_view kFirstCheck = "CHECK_IMMUNITY_TIME_IN_SECONDS";
inline constexpr std::string_view kChecks = "TRANSACTION_CHECK_TIMES";
inline constexpr std::string_view kDelayLevel = "DELAY";
inline constexpr std::string_view kDelaySeconds = "TIMER_DELAY_SEC";
inline constexpr std::string_view kDelayMillis = "TIMER_DELAY_MS";
inline constexpr std::string_view kDeliverAt = "TIMER_DELIVER_MS";
inline constexpr std::string_view kOriginalTopic = "RETRY_TOPIC";
inline constexpr std::string_view kOrderingKey = "__SHARDINGKEY";
inline constexpr std::string_view kReplyTo = "REPLY_TO_CLIENT";
inline constexpr std::string_view kId = "HALFMQ_ID";
inline constexpr std::string_view kDedupIds = "HALFMQ_DEDUP_IDS";
inline constexpr std::string_view kOmitted = "HALFMQ_OMITTED";
}  // namespace property

// Whether the property is part of the protocol, and so neither stored as a property nor passed on from a stored one.
// A consumer that sent such a message on would otherwise delay it again, or make a half message of it.
[[nodiscard]] bool belongs_to_protocol(std::string_view name);

[[nodiscard]] Properties parse_properties(std::string_view text);

// Encodes a message's properties. A client drops a record that it cannot read, and all records after it, so properties
// that do not fit the format are left out and counted in HALFMQ_OMITTED.
class PropertyWriter {
 public:
  void add(std::string_view name, std::string_view value);
  void omit() { ++omitted_; }
  [[nodiscard]] std::string finish();

 private:
  std::string text_;
  int omitted_ = 0;
};

}  // namespace halfmq::broker::rocketmq
