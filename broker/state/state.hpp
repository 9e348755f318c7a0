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

// The broker's state machine: everything that survives a restart. It changes only by applying log records with apply(),
// both when serving and in recovery. Only a repair also calls leave_gap() and catch_up().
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
  [[nodiscard]] const record::Members& members() const { return members_; }
  // All its fields are zero unless the log has been restored.
  [[nodiscard]] const record::Restore& last_restore() const { return last_restore_; }
  // From a restore until an operator resumes, the broker takes nothing new and does nothing by itself.
  [[nodiscard]] bool is_held() const { return last_restore_.restored_at() != 0 && last_restore_.resumed_at() == 0; }
  // When a client last reported a finished backup. Zero if none has.
  [[nodiscard]] Time last_backup_at() const { return last_backup_at_; }
  // No client has ever stored or set up anything.
  [[nodiscard]] bool is_blank() const {
    return last_issued_id_ == 0 && topics_.all().empty() && databases_.all().empty();
  }
  [[nodiscard]] std::uint64_t halves_stored() const { return halves_stored_; }
  // The shared producer instance whose sequences are derived from the addresses of its half messages. It serves
  // RocketMQ clients, which do not number their transactions. Zero until it is first needed.
  [[nodiscard]] InstanceId addressed_instance() const { return addressed_instance_; }
  // Whether it is that instance, or one that served before a restore.
  [[nodiscard]] bool is_addressed(InstanceId instance) const {
    return instance == addressed_instance_ || was_addressed(instance);
  }
  [[nodiscard]] std::uint64_t last_issued_id() const { return last_issued_id_; }
  // The highest instance whose transactional id was released when it expired. No instance up to this one may claim an
  // unowned id, because it may have been fenced off from that id before.
  [[nodiscard]] InstanceId last_released_owner() const { return last_released_owner_; }
  // Whether a snapshot has been restored, from the log or from a checkpoint.
  [[nodiscard]] bool has_begun() const { return begun_; }

  // An uptime says how long brokers have run on this log. These are the uptimes of the last record, and of the first
  // record of the newest segment.
  [[nodiscard]] Duration uptime() const { return uptime_; }
  [[nodiscard]] Duration segment_opened() const { return segment_opened_; }

  // How far the broker's clock is ahead of the wall clock, and the broker's time at the last record.
  [[nodiscard]] Duration clock_skew() const { return clock_skew_; }
  [[nodiscard]] Time latest_time() const { return latest_time_; }
  // The size of the last snapshot.
  [[nodiscard]] std::size_t snapshot_bytes() const { return snapshot_bytes_; }
  // The log is not needed below this position.
  [[nodiscard]] storage::Position log_start() const;
  // The latest trim point whose trimmed records are all no newer than `uptime`.
  [[nodiscard]] storage::Position trimmed_by(Duration uptime) const;
  // Roughly the size that the log would have if it held no garbage.
  [[nodiscard]] std::uint64_t needed_bytes() const;

  // Applies the next record of the log. It makes no decisions and reads nothing from disk.
  Effects apply(const record::Record& record, Payload payload);

  // For a repair: extends the queue of `end` up to that address, and marks the missing messages as gone. Returns their
  // number.
  std::uint64_t leave_gap(Address end);
  // For a repair, and as part of a restore: takes the counters, claims, workflow cohorts and databases from a snapshot
  // that may be ahead of this state.
  void catch_up(const record::Snapshot& snapshot);

  // The small, long-lived part of the state, as an encoded record::Snapshot. It is the first record of every segment,
  // and a row of every checkpoint.
  [[nodiscard]] std::string snapshot() const;
  // Summarises what is in memory. It is the same on every node that has applied the log up to the same record, and
  // never zero. Another way to compute it needs another feature level.
  [[nodiscard]] std::uint64_t digest() const;
  // Does a bounded part of the work of snapshot() in advance. Call it often.
  void encode_ahead() const {
    topics_.encode_ahead();
    groups_.encode_ahead();
  }

  // Adds the rows that changed since the last checkpoint, except those of cached_tables(), which are saved separately.
  void save(storage::RowChanges& changes);
  // How many rows await a checkpoint. Only the tables that can grow with every message are counted.
  [[nodiscard]] std::size_t unsaved_rows() const {
    return transactions_.unsaved_rows() + ordering_queue_.unsaved_rows() + delay_queue_.unsaved_rows() +
           message_index_.unsaved_rows() + workflows_.unsaved_rows();
  }
  // Reads a checkpoint into a new State. Blocks.
  void load(storage::Index& index);

  [[nodiscard]] std::array<storage::CachedTable*, 7> cached_tables();

 private:
  void apply_by_kind(const record::Record& record, Time time, Payload payload);
  [[nodiscard]] bool was_addressed(InstanceId instance) const {
    return std::ranges::count(last_restore_.former_addressed_instances(), raw(instance)) > 0;
  }
  void delete_topic(const std::string& name);
  void delete_group(GroupId id);
  void restore(const record::Snapshot& snapshot);

  // In apply_messages.cpp: the records that take a message from its producer to its topic.
  void publish(const record::Published& published, Time time, Payload payload);
  void prepare(const record::Prepared& prepared, Time time, Payload payload);
  void decide(const record::Decided& decided, Time time, storage::Position sequence);
  void note_topics_of_discarded(const HeldTxn& txn);
  void end_timer(const record::Move& move, Time time, storage::Position sequence);
  void release(const record::Released& released, Time time);
  [[nodiscard]] Half store(MessageId id, const record::Stored& stored, Payload& payload);
  void place(TxnId id, Address first, const Halves& messages, const record::Placement& placement, Time time,
             storage::Position sequence);
  [[nodiscard]] HeldTxn held_of(TxnId id, const record::Prepared& prepared, const Outcome& outcome, Payload payload);
  void hold_back_timers(TxnId id, const HeldTxn& txn);
  [[nodiscard]] Entry entry_of(MessageId id, const Half& half, Time time) const;
  void leave_pending(const record::Move& move, Time time);

  // In apply_progress.cpp: the records that change a group's progress in a topic.
  void acknowledge(const record::Acknowledged& acknowledged);
  void fail(const record::Failed& failed, Time time, Payload payload);
  void move_offset(const record::OffsetMoved& moved);
  void handle_letters(const record::LettersHandled& handled);
  void subscribe(const record::Subscribed& subscribed);
  void seek(const record::Sought& sought);
  [[nodiscard]] Progress& progress_at(GroupId group, Address address);

  // In apply_retention.cpp: the records of expiry and compaction.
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
  record::Members members_;
  record::Restore last_restore_;
  Time last_backup_at_;
  std::uint64_t halves_stored_ = 0;
  std::uint64_t last_issued_id_ = 0;
  InstanceId addressed_instance_{};
  InstanceId last_released_owner_{};
  Duration uptime_{};
  Duration segment_opened_{};
  Duration clock_skew_{};
  Time latest_time_;
  std::size_t snapshot_bytes_ = 0;
  std::vector<record::Trimmed> trims_;  // The latest trim point and some earlier ones, oldest first.
  bool begun_ = false;
  Effects effects_;  // The effects of the record that is being applied.
};

}  // namespace halfmq::broker
