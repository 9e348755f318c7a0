#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/state/state.hpp"

namespace halfmq::broker {

// The bytes of a message, of a dead letter's failure or of a workflow, somewhere in the log.
struct StoredItem {
  MessageId id;
  storage::Position position{};
  std::string_view bytes;
  std::optional<Address> letter;
  // What the same stretch of the log says became of it. This spares most of the lookups.
  std::optional<Address> placed_at;
  bool discarded = false;
  std::optional<Serial> workflow;
  std::optional<std::uint64_t> cohort;  // If that has finished.
};

// What a stretch of the log holds that could still be needed. It touches no state, so a worker can make it.
class SegmentScan {
 public:
  // Takes the records in order. Throws LogDamaged.
  void add(storage::Position position, std::string_view bytes);

  // In the order of the log. Those of one record follow each other.
  [[nodiscard]] const std::vector<StoredItem>& items() const { return items_; }
  // The producer instances that it mentions, each with a sequence above all that it has of them.
  [[nodiscard]] const std::map<InstanceId, std::uint64_t>& instances() const { return instances_; }
  [[nodiscard]] std::optional<Duration> last_uptime() const { return last_uptime_; }

 private:
  void add_item(MessageId id, std::uint32_t size, Payload& payload);
  void add_all(TxnId id, const google::protobuf::RepeatedPtrField<record::Stored>& messages, Payload payload);
  void note_fate(TxnId id, const record::Placement& placement);
  void mention(InstanceId instance, std::uint64_t sequence_above);

  record::Record record_;
  std::deque<std::string> payloads_;
  std::vector<StoredItem> items_;
  boost::unordered_flat_map<TxnId, std::pair<std::size_t, std::size_t>> undecided_;  // Each one's items.
  std::map<InstanceId, std::uint64_t> instances_;
  std::optional<Duration> last_uptime_;
};

}  // namespace halfmq::broker
