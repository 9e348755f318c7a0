#pragma once

#include <array>
#include <map>
#include <stdexcept>
#include <string_view>

#include "broker/state/effects.hpp"
#include "broker/state/tables/databases.hpp"
#include "broker/state/tables/delay_queue.hpp"
#include "broker/state/tables/groups.hpp"
#include "broker/state/tables/message_index.hpp"
#include "broker/state/tables/ordering_queue.hpp"
#include "broker/state/tables/topics.hpp"
#include "broker/state/tables/transactions.hpp"
#include "broker/state/tables/workflows.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker {

// The messages that follow a record in the log.
struct Payload {
  storage::Position position{};
  std::string_view bytes;

  // Removes and returns the next message.
  std::string_view take(std::size_t size) {
    if (size > bytes.size()) throw std::out_of_range("a record is shorter than its messages");
    position = position + size;
    return std::exchange(bytes, bytes.substr(size)).substr(0, size);
  }
};

// Everything that outlasts a restart. It changes only by apply(), both when serving and in recovery; only a repair also
// bridges gaps.
class State {
 public:
  using Claims = std::map<std::string, InstanceId, std::less<>>;  // The owner of each transactional id.

  [[nodiscard]] const Topics& topics() const { return topics_; }
  [[nodiscard]] const Transactions& transactions() const { return transactions_; }
  [[nodiscard]] const OrderingQueue& ordering_queue() const { return ordering_queue_; }
  [[nodiscard]] const DelayQueue& delay_queue() const { return delay_queue_; }
  [[nodiscard]] const Groups& groups() const { return groups_; }
  [[nodiscard]] const MessageIndex& message_index() const { return message_index_; }
  [[nodiscard]] const Workflows& workflows() const { return workflows_; }
  [[nodiscard]] const Databases& databases() const { return databases_; }
  [[nodiscard]] const Claims& claims() const { return claims_; }
  [[nodiscard]] std::uint64_t halves_stored() const { return halves_stored_; }
  [[nodiscard]] InstanceId addressed_instance() const { return addressed_instance_; }
  [[nodiscard]] std::uint64_t last_issued_id() const { return last_issued_id_; }
  // No instance up to this one can claim a transactional id anew, since that may have been taken from it.
  [[nodiscard]] InstanceId last_released_owner() const { return last_released_owner_; }
  [[nodiscard]] bool has_begun() const { return begun_; }

  // Both are uptimes: of the last record, and of the last segment's first.
  [[nodiscard]] Duration uptime() const { return uptime_; }
  [[nodiscard]] Duration segment_opened() const { return segment_opened_; }

  // How far the broker's clock is ahead of the wall clock, and what it said at the last record.
  [[nodiscard]] Duration clock_skew() const { return clock_skew_; }
  [[nodiscard]] Time latest_time() const { return latest_time_; }
  // The size of the last snapshot.
  [[nodiscard]] std::size_t snapshot_bytes() const { return snapshot_bytes_; }
  // Nothing before it is needed.
  [[nodiscard]] storage::Position log_start() const;
  // A start that the log has had, before which all is from that uptime or earlier.
  [[nodiscard]] storage::Position trimmed_by(Duration uptime) const;
  // About what the log would take if it held nothing else.
  [[nodiscard]] std::uint64_t needed_bytes() const;

  // Decides nothing and reads nothing from disk.
  Effects apply(const record::Record& record, Payload payload);

  // For a repair: counts what is missing before `end` in its queue as gone, and returns how many that are.
  std::uint64_t leave_gap(Address end);
  // Likewise: takes the counters and the claims from an snapshot that may know more.
  void catch_up(const record::Snapshot& snapshot);

  // The small, long-lived part, which opens every segment and is a row of every checkpoint.
  // It is an encoded record::Snapshot.
  [[nodiscard]] std::string snapshot() const;
  // Does a bounded part of that work in advance. Call it often.
  void encode_ahead() const {
    topics_.encode_ahead();
    groups_.encode_ahead();
  }

  // Adds the rows that changed since the last checkpoint, but for the cached tables.
  void save(storage::RowChanges& changes);
  // Of the kinds that can come one for each message.
  [[nodiscard]] std::size_t unsaved_rows() const {
    return transactions_.unsaved_rows() + ordering_queue_.unsaved_rows() + delay_queue_.unsaved_rows() +
           message_index_.unsaved_rows() + workflows_.unsaved_rows();
  }
  // Reads a checkpoint into a new State. Blocks.
  void load(storage::Index& index);

  [[nodiscard]] std::array<storage::CachedTable*, 7> cached_tables();

 private:
  void apply_by_kind(const record::Record& record, Time time, Payload payload);
  void delete_topic(const std::string& name);
  void delete_group(GroupId id);
  void restore(const record::Snapshot& snapshot);

  // In state_messages.cpp: a message's way into its topic.
  void publish(const record::Published& published, Time time, Payload payload);
  void prepare(const record::Prepared& prepared, Time time, Payload payload);
  void decide(const record::Decided& decided, Time time, storage::Position sequence);
  void end_timer(const record::Move& move, Time time, storage::Position sequence);
  void release(const record::Released& released, Time time);
  [[nodiscard]] Half store(MessageId id, const record::Stored& stored, Payload& payload);
  void place(TxnId id, Address first, const Halves& messages, const record::Placement& placement, Time time,
             storage::Position sequence);
  [[nodiscard]] HeldTxn held_of(TxnId id, const record::Prepared& prepared, const Outcome& outcome, Payload payload);
  [[nodiscard]] Entry entry_of(MessageId id, const Half& half, Time time) const;
  void leave_pending(const record::Move& move, Time time);

  // In state_progress.cpp: a group's way through a topic.
  void acknowledge(const record::Acknowledged& acknowledged);
  void fail(const record::Failed& failed, Time time, Payload payload);
  void move_offset(const record::OffsetMoved& moved);
  void handle_letters(const record::LettersHandled& handled);
  void subscribe(const record::Subscribed& subscribed);
  void seek(const record::Sought& sought);
  [[nodiscard]] Progress& progress_at(GroupId group, Address address);

  // In state_retention.cpp: what goes, and what is kept.
  void expire(const record::Expired& expired);
  void withdraw(Address letter, Address origin);
  void move(const record::Moved& moved, Payload payload);
  void move_entry(TxnId id, const record::Moved::Entry& moved, Payload& payload);
  void review_producers(const record::ProducersReviewed& reviewed);
  void trim(const record::Trimmed& trimmed);

  Topics topics_;
  Transactions transactions_;
  OrderingQueue ordering_queue_;
  DelayQueue delay_queue_;
  Groups groups_;
  MessageIndex message_index_;
  Workflows workflows_;
  Databases databases_;
  Claims claims_;
  std::uint64_t halves_stored_ = 0;
  std::uint64_t last_issued_id_ = 0;
  InstanceId addressed_instance_{};
  InstanceId last_released_owner_{};
  Duration uptime_{};
  Duration segment_opened_{};
  Duration clock_skew_{};
  Time latest_time_;
  std::size_t snapshot_bytes_ = 0;
  std::vector<record::Trimmed> trims_;  // The last, and some earlier ones.
  bool begun_ = false;
  Effects effects_;  // Of the record that is being applied.
};

}  // namespace halfmq::broker
