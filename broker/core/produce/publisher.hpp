#pragma once

#include <cstdint>

#include "broker/core/common/catalog.hpp"
#include "broker/core/common/journal.hpp"
#include "broker/core/common/space.hpp"
#include "broker/core/consume/dispatcher.hpp"
#include "broker/core/produce/check_back.hpp"
#include "broker/core/produce/placement.hpp"
#include "broker/core/produce/releaser.hpp"
#include "broker/core/produce/resends.hpp"

namespace halfmq::broker {

// Limits on messages that are not visible yet, because each of them takes memory.
struct PublishLimits {
  std::size_t open_messages = 5'000'000;  // Undecided, or ordered behind an undecided message.
  std::size_t timers = 20'000'000;
};

inline constexpr std::size_t kMaxTransactionalIds = 50'000;

// Extra facts about a half message whose client has no instance id and no sequence numbers.
struct Unnumbered {
  std::string alias;           // Identifies the message across resends. Empty if it cannot be recognised.
  Time born;                   // When the client sent it, by its own clock.
  InstanceId preparer{};       // The id under which its connection is attached to CheckBack.
  bool has_unique_id = false;  // The client never reuses the id in the alias, so a twin is certainly a resend.
};

// Handles the requests of producers: sends, batches, half transactions and verdicts.
//
// Every call can be repeated, from any connection and after a restart, and then has no further effect.
// Every call may throw a Refusal or NotLoaded.
class Publisher {
 public:
  Publisher(Journal& journal, Catalog& catalog, CheckBack& check_back, Dispatcher& dispatcher, Space& space,
            Traffic& traffic, Host& host, PublishLimits limits)
      : journal_(journal),
        state_(journal.state()),
        catalog_(catalog),
        check_back_(check_back),
        dispatcher_(dispatcher),
        space_(space),
        traffic_(traffic),
        host_(host),
        limits_(limits),
        resends_(journal) {}

  // Returns `claimed` if the broker knows that instance, and otherwise a new one, which bears the `mark` of its user.
  [[nodiscard]] InstanceId register_instance(InstanceId claimed, std::optional<std::uint32_t> mark = {});

  // Instance ids increase, so they serve as epochs: the newest instance that has named a transactional id owns it, and
  // older ones can store nothing more. Their verdicts still count, since their local work may have committed.
  void claim(InstanceId instance, const std::string& transactional_id);

  // For clients that know a half message only by its address. next_addressed_id() is the id for the next such message.
  // addressed_id() is the id of the one stored at `half`, or nothing if there is none.
  [[nodiscard]] TxnId next_addressed_id();
  [[nodiscard]] std::optional<TxnId> addressed_id(Address half) const;
  // The message at that address, if it is such a half message or a pending one.
  [[nodiscard]] std::optional<MessageId> hidden_at(Address address) const;

  // Returns where the messages were placed, or an empty placement for a repeated request.
  record::Placement send(const wire::Send& request, QueueChoice queue = {}, Work work = Work::starts);
  // `timers` has what find_timer() has returned for each of the request's cancellations.
  void prepare(const wire::Prepare& request, QueueChoice queue = {}, const Unnumbered* unnumbered = nullptr,
               const FoundTimers& timers = {});
  // If this half is certainly a resend, returns the first copy. If that is open, the sender becomes its preparer.
  [[nodiscard]] std::optional<TxnId> recognise(const Unnumbered& half);
  void decide(TxnId id, Verdict verdict, Decider decider);
  // For a protocol that can say only "committed", "rolled back" or "unknown". A checker's rollback is then only a
  // guess, since it cannot tell a local transaction that has aborted from one that is still running.
  void take_outcome(TxnId id, std::optional<bool> has_committed, Decider decider);

  // For the workflow coordinator, which must pass unused ids. The half messages of a branch are never checked back, and
  // only the coordinator can decide them. announce() publishes a workflow's outcome, and is never refused.
  void hold_branch(TxnId id, const std::string& workflow, const wire::Messages& messages);
  void announce(TxnId id, const wire::Outgoing& message);

  // Totals since the broker started.
  struct Counts {
    std::uint64_t messages = 0;
    std::uint64_t committed = 0;
    std::uint64_t rolled_back = 0;
    std::uint64_t conflicts = 0;  // Verdicts that have contradicted an earlier one.
  };
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  void admit(TxnId id, const std::string& transactional_id, const wire::Messages& messages, Work work);
  void count_stored(const UnplacedMessages& messages, Time now);
  void require_room_to_hold(std::size_t messages) const;
  void record_prepare(TxnId id, const wire::Messages& messages, QueueChoice queue, record::Record& record,
                      const std::vector<Withdrawal>& withdrawals = {});
  // The producer's local transaction has ended, and it leaves the verdict to the checks.
  void report_unknown(TxnId id);
  void presume_rollback(TxnId id, bool ask_again);
  // Adds the placement to `decided`, and returns the timers that the commit cancels.
  [[nodiscard]] std::vector<Withdrawal> plan_commit(const HeldTxn& txn, record::Decided& decided);
  void record_decision(TxnId id, TxnState state, Decider decider);

  Journal& journal_;
  const State& state_;
  Catalog& catalog_;
  CheckBack& check_back_;
  Dispatcher& dispatcher_;
  Space& space_;
  Traffic& traffic_;
  Host& host_;
  PublishLimits limits_;
  Resends resends_;
  Counts counts_;
};

}  // namespace halfmq::broker
