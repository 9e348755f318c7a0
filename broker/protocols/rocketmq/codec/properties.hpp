// A message's properties travel as one text: name, 0x01, value, 0x02, and so on.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "proto/vocabulary.pb.h"

namespace halfmq::broker::rocketmq {

using Properties = std::map<std::string, std::string, std::less<>>;

// The names of the properties that mean something to a client or a broker.
namespace property {
inline constexpr std::string_view kTags = "TAGS";
inline constexpr std::string_view kKeys = "KEYS";
inline constexpr std::string_view kClientId = "UNIQ_KEY";
inline constexpr std::string_view kHalf = "TRAN_MSG";
inline constexpr std::string_view kProducerGroup = "PGROUP";
inline constexpr std::string_view kTransactionId = "__transactionId__";
inline constexpr std::string_view kFirstCheck = "CHECK_IMMUNITY_TIME_IN_SECONDS";
inline constexpr std::string_view kChecks = "TRANSACTION_CHECK_TIMES";
inline constexpr std::string_view kDelayLevel = "DELAY";
inline constexpr std::string_view kDelaySeconds = "TIMER_DELAY_SEC";
inline constexpr std::string_view kDelayMillis = "TIMER_DELAY_MS";
inline constexpr std::string_view kDeliverAt = "TIMER_DELIVER_MS";
inline constexpr std::string_view kCloudDeliverAt = "__STARTDELIVERTIME";  // As Alibaba Cloud's RocketMQ names it.
inline constexpr std::string_view kWait = "WAIT";
inline constexpr std::string_view kBornHost = "__BORNHOST";
inline constexpr std::string_view kTraceContext = "TRACE_CONTEXT";
inline constexpr std::string_view kOriginalTopic = "RETRY_TOPIC";
inline constexpr std::string_view kOriginalId = "ORIGIN_MESSAGE_ID";
inline constexpr std::string_view kRealTopic = "REAL_TOPIC";
inline constexpr std::string_view kRealQueue = "REAL_QID";
inline constexpr std::string_view kOrderingKey = "__SHARDINGKEY";
inline constexpr std::string_view kReplyTo = "REPLY_TO_CLIENT";
inline constexpr std::string_view kRegion = "MSG_REGION";
inline constexpr std::string_view kTraceOn = "TRACE_ON";
inline constexpr std::string_view kCluster = "CLUSTER";
inline constexpr std::string_view kId = "HALFMQ_ID";
inline constexpr std::string_view kDedupIds = "HALFMQ_DEDUP_IDS";
inline constexpr std::string_view kOmitted = "HALFMQ_OMITTED";
}  // namespace property

// What becomes of a property that a RocketMQ client sends.
enum class PropertyUse : std::uint8_t {
  stored,    // It is the application's.
  returned,  // It asks for something that HalfMQ does. It is kept in the message's Birth, for RocketMQ consumers alone.
  consumed,  // It has a field of its own, or describes the delivery of a message that is now sent on.
  refused,   // It asks for something that HalfMQ does not do.
};
[[nodiscard]] PropertyUse use_of(std::string_view name, std::string_view value);

// Whether a client would take a stored property of this name for the broker's. It is then not passed on.
[[nodiscard]] bool belongs_to_protocol(std::string_view name);
[[nodiscard]] bool asks_for_delay(std::string_view name);

// Empty if the Birth has no such property.
[[nodiscard]] std::string_view property_of(const wire::Birth& birth, std::string_view name);

[[nodiscard]] Properties parse_properties(std::string_view text);

// Encodes a message's properties. A client drops a record that it cannot read, and all records after it, so properties
// that do not fit the format are left out and counted in HALFMQ_OMITTED. Of two with one name, a client keeps the last.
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
