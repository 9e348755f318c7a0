#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <map>
#include <optional>
#include <string>

#include <set>
#include <tuple>
#include "broker/state/base/rows.hpp"
#include "broker/state/base/types.hpp"
#include "broker/state/tables/verdict.hpp"
#include "proto/record.pb.h"
#include "storage/index/pages.hpp"

namespace halfmq::broker {

// What became of a send or a half transaction.
struct Outcome {
  Time prepared_at;
  Time decided_at;
  Address first{};  // The address at which its first message was stored. The others have the following addresses.
  std::uint32_t checks = 0;
  std::uint16_t messages = 0;
  TxnState state = TxnState::not_stored;
  Decider decider = Decider::nobody;
};

// A message's delay: a duration from its commit, or a fixed time. At most one of the two is set.
struct Delay {
  Duration from_commit{};
  Time until;

  explicit operator bool() const { return from_commit != Duration{} || until != Time{}; }
  // The clock rounds down, and a message must not be early.
  [[nodiscard]] Time due(Time commit) const { return until != Time{} ? until : commit + from_commit + Duration{1}; }
};

// The timer that a commit cancels. See record::Stored::withdraws.
struct Withdrawal {
  Address timer{};
  TopicId topic{};
  std::uint16_t blocks = 0;

  [[nodiscard]] static Withdrawal from(const record::Move& move) {
    return {Address{move.from()}, TopicId{move.topic_id()}, static_cast<std::uint16_t>(move.blocks())};
  }
  void copy_to(record::Move& move) const;
};

// A half message, which consumers cannot see. It names its topic, and gets its queue and offset on commit.
struct Half {
  std::string topic;
  storage::Extent content;
  Digest ordering{};
  Digest tag{};
  Delay delay;
  QueueChoice queue{};
  Withdrawal withdraws;

  // A withdrawal is kept as a half, so that it is stored, moved and salvaged with its transaction as any other is.
  [[nodiscard]] bool is_withdrawal() const { return topic.empty(); }
};

using Halves = boost::container::small_vector<Half, 1>;

// The checker name of a workflow's branch. No client can take this name. Such a transaction's `group` holds the
// workflow's id.
inline constexpr std::string_view kWorkflowChecker = "(workflow)";
// The checker name of RocketMQ's gRPC producers. They have no group, so such a transaction's `group` holds its topic.
inline constexpr std::string_view kGrpcChecker = "rocketmq-grpc";

// See record::Notes.
struct Notes {
  bool reported = false;
  bool twin_committed = false;
  bool ask_again = false;

  [[nodiscard]] static Notes from(const record::Notes& notes) {
    return {notes.reported(), notes.twin_committed(), notes.ask_again()};
  }
  void copy_to(record::Notes& notes) const;
};

// The record that gives a transaction these notes.
[[nodiscard]] record::Record record_of(TxnId id, Notes notes);

// A transaction whose messages can still be committed.
struct HeldTxn {
  Outcome outcome;
  std::string group;
  std::string checker;
  std::optional<Duration> first_check_after;
  bool check_when_orphaned = false;
  Notes notes;
  Halves messages;
  std::string alias;
  Time born;
  Duration presumed_at{};  // An uptime.
};

struct Producer {
  std::uint64_t highest_sequence = 0;
  std::uint64_t forgotten_below = 0;  // A sequence below this may have been used even if it has no outcome.
  Duration last_used{};               // An uptime.
};

// The producer instances, and the state of every id that they have used.
// Transactions that can still be committed are in memory. Final outcomes are in pages of the index.
class Transactions {
 public:
  using Held = std::map<TxnId, HeldTxn>;
  // The sort key of a presumed rollback: whether to check it again, the uptime at which it was presumed, and its id.
  using Presumption = std::tuple<bool, Duration, TxnId>;

  [[nodiscard]] bool knows(InstanceId instance) const { return producers_.contains(instance); }
  [[nodiscard]] const Producer* producer(InstanceId instance) const;
  [[nodiscard]] const auto& producers() const { return producers_; }
  [[nodiscard]] bool holds_any_of(InstanceId instance) const;
  [[nodiscard]] const Held& presumed() const { return presumed_; }
  [[nodiscard]] const std::set<Presumption>& presumptions() const { return presumptions_; }
  [[nodiscard]] std::size_t presumed_messages() const { return presumed_messages_; }
  [[nodiscard]] const Held& open() const { return open_; }

  [[nodiscard]] std::size_t open_messages() const { return open_messages_; }

  [[nodiscard]] std::uint64_t held_blocks() const { return held_blocks_; }

  // The transaction, if it is prepared or presumed rolled back.
  [[nodiscard]] const HeldTxn* held(TxnId id) const;

  // The newest few of the held transactions that have this alias.
  [[nodiscard]] boost::container::small_vector<TxnId, 4> with_alias(const std::string& alias) const;
  // Throws a Refusal if the transaction is forgotten. May throw NotLoaded, but never for a sequence above the
  // instance's highest.
  [[nodiscard]] Outcome outcome(TxnId id) const;

  // Like outcome(), but returns nothing if the transaction is forgotten.
  [[nodiscard]] std::optional<Outcome> find(TxnId id) const;

  void register_instance(InstanceId instance, Duration uptime) { note_use({instance, 0}, uptime); }
  void keep(InstanceId instance, const Producer& producer);
  void drop(InstanceId instance);

  // Stores a transaction that is prepared or presumed rolled back, in place of any with the same id.
  void hold(TxnId id, HeldTxn txn, Duration uptime);

  // Records the outcome. A presumed rollback keeps the messages; any other outcome is final.
  void conclude(TxnId id, const Outcome& outcome, Duration uptime);
  void forget_presumed(TxnId id);
  // Does nothing if the transaction is not held.
  void note(TxnId id, Notes notes);
  void replace(TxnId id, const Outcome& outcome) { outcomes_.put({raw(id.instance), id.sequence}, outcome); }

  // Adds the rows that changed since the last call. load() reads them back; it blocks.
  void save(storage::RowChanges& changes);
  void load(storage::Index& index);
  [[nodiscard]] std::size_t unsaved_rows() const { return unsaved_instances_.size() + unsaved_txns_.size(); }
  [[nodiscard]] storage::Pages& pages() { return outcomes_; }

 private:
  void note_use(TxnId id, Duration uptime);
  void insert(TxnId id, HeldTxn txn);
  Held::node_type extract(TxnId id);

  boost::unordered_flat_map<InstanceId, Producer> producers_;
  Held open_;
  std::size_t open_messages_ = 0;
  Held presumed_;
  std::set<Presumption> presumptions_;
  std::size_t presumed_messages_ = 0;
  std::set<std::pair<Digest, TxnId>> aliases_;
  std::uint64_t held_blocks_ = 0;
  storage::PagedTable<Outcome> outcomes_{kOutcomePages};

  boost::unordered_flat_set<InstanceId> unsaved_instances_;
  UnsavedRows<TxnId> unsaved_txns_;
};

}  // namespace halfmq::broker
