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
  // What became of the message, if the scanned records say so. This saves most lookups.
  std::optional<Address> placed_at;
  bool discarded = false;
  std::optional<Serial> workflow;
  std::optional<std::uint64_t> cohort;  // Set if the workflow has finished.
};

// Lists the items in a stretch of the log that could still be needed. It touches no state, so a worker can build it.
class SegmentScan {
 public:
  // Takes the records in order. Throws LogDamaged.
  void add(storage::Position position, std::string_view bytes);

  // The items in log order. The items of one record are adjacent.
  [[nodiscard]] const std::vector<StoredItem>& items() const { return items_; }
  // The producer instances that the records mention, each with a sequence number above all that they store for it.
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
  boost::unordered_flat_map<TxnId, std::pair<std::size_t, std::size_t>> undecided_;  // Index ranges in items_.
  std::map<InstanceId, std::uint64_t> instances_;
  std::optional<Duration> last_uptime_;
};

}  // namespace halfmq::broker
