#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/core/common/host.hpp"
#include "broker/core/common/timers.hpp"
#include "broker/state/tables/transactions.hpp"

namespace halfmq::broker {

struct CheckOptions {
  Duration first_check_after = std::chrono::seconds(6);
  Duration interval = std::chrono::seconds(5);  // Doubles with each check, up to a minute.
  Duration timeout = std::chrono::seconds(10);
  Duration stuck_after = std::chrono::minutes(5);
};

// A producer's connection, as check-back sees it. It must not call back into the core.
class Checker {
 public:
  virtual ~Checker() = default;
  // Whether it can take a check now. After saying no, it is asked nothing until CheckBack::resume() is called.
  [[nodiscard]] virtual bool is_ready() = 0;
  virtual void check(TxnId id, const HeldTxn& txn, std::uint32_t number) = 0;
};

// Decides when to ask whom about open transactions. It writes no record: a restart begins the schedule anew.
//
// A transaction is in one of three states: waiting for its next check, due and in line for a checker, or waiting for a
// checker's answer. A check is counted only once it is sent, and there is no limit on the number of checks.
//
// A checker's guess of "rolled back" is not final while the local transaction may still be running: the producer that
// prepared it (the preparer) could commit and then die. Such a transaction is checked again once its preparer has
// disconnected or reported. A preparer that was already absent may only have lost its connection, so it gets a minute.
class CheckBack {
 public:
  static constexpr std::size_t kMaxChecksPerChecker = 64;
  static constexpr std::size_t kMaxCheckBytesPerChecker = std::size_t{8} << 20U;

  // Watches the transactions that are open already. None is checked within `return_time`, since its producer may be on
  // its way back, and a firm check would abort the local transaction.
  CheckBack(const Transactions& transactions, Host& host, CheckOptions options, Duration return_time);

  // `preparer` is the instance that the producer's connection is attached as.
  void watch(TxnId id, const HeldTxn& txn, InstanceId preparer);
  // For an open transaction whose producer has sent it again, perhaps on another connection.
  void set_preparer(TxnId id, InstanceId preparer);
  // Stops watching the transaction. Call this while Transactions still holds it.
  void forget(TxnId id);
  // Whether the local transaction may have been running when the last check went out, or may be now.
  [[nodiscard]] bool may_have_been_running(TxnId id);
  // Call this in place of forget() after a guess that may have come too early.
  void ask_again(TxnId id);
  // Call this when the preparer has said that its local transaction has ended, without saying how.
  void reported(TxnId id);

  // Returns a placeholder instance id for a producer that has none.
  [[nodiscard]] InstanceId next_stand_in() { return InstanceId{++stand_ins_}; }

  // `checker` will be asked about the group's transactions that name one of `names`, until it is detached.
  void attach(Checker& checker, InstanceId instance, const std::string& group, const std::set<std::string>& names);
  // The producer's transactions that have check_when_orphaned set are checked at once.
  void detach(Checker& checker);
  void resume(Checker& checker);

  // Call this for every answer, after any verdict in it has been applied.
  void answered(Checker& checker, TxnId id, bool still_running);
  // For an answer that decides nothing. It may arrive on another connection than the one that was asked.
  void answered(TxnId id);

  void advance();
  [[nodiscard]] Time next_deadline() const;

  [[nodiscard]] std::uint32_t checks(TxnId id) const;
  [[nodiscard]] std::uint64_t checks_sent() const { return checks_sent_; }
  // How many checkers for this transaction are connected.
  [[nodiscard]] std::size_t checkers_of(const HeldTxn& txn) const;
  [[nodiscard]] bool is_stuck(TxnId id) const;
  [[nodiscard]] std::size_t stuck() const { return stuck_.size(); }
  // The age of the oldest open transaction.
  [[nodiscard]] Duration oldest_age() const;

 private:
  using Route = std::pair<std::string, std::string>;  // A group, and the name of a checker.

  struct Peer {
    Checker* checker = nullptr;
    InstanceId instance{};
    std::vector<Route> routes;
    std::map<TxnId, std::size_t> asked;  // The unanswered checks, with the size of each in bytes.
    std::size_t asked_bytes = 0;
    bool responsive = true;

    [[nodiscard]] bool has_room() const {
      return asked.size() < kMaxChecksPerChecker && asked_bytes < kMaxCheckBytesPerChecker && checker->is_ready();
    }
  };

  // The transactions that are due on one route, and the checkers that take turns at them.
  struct Line {
    Timers<TxnId> due;
    std::vector<Peer*> peers;
    std::size_t turn = 0;
  };

  struct Watch {
    Timers<TxnId>::Timer timer;        // In timers_, or in its line.
    Timers<TxnId>::Timer stuck_timer;  // In stuck_timers_, or in stuck_.
    InstanceId preparer{};
    Peer* asked = nullptr;
    std::uint32_t checks = 0;
    bool in_line = false;
    bool stuck = false;
    bool asked_in_absence = false;  // The preparer had gone when the last check went out.
    bool asked_again = false;       // It is being checked again after a guessed rollback.
    bool prefer_owner = true;       // Only the preparer knows whether its local work is still running.
  };

  struct Young {
    TxnId id;
    InstanceId preparer{};
    Time prepared_at;
  };

  [[nodiscard]] Route route_of(TxnId id) const;
  void adopt_young();
  void start_timers(const Young& young, const HeldTxn& txn);
  void mind_departures();
  void flag_stuck(Time now);
  void join_line(TxnId id, Watch& watch);
  void ask_later(TxnId id, Watch& watch);
  void withdraw(TxnId id, Watch& watch);
  void serve(Line& line);
  [[nodiscard]] static Peer* choose(Line& line, TxnId id, const Watch& watch);

  const Transactions& transactions_;
  Host& host_;
  CheckOptions options_;
  Timers<TxnId> timers_;
  Timers<TxnId> stuck_timers_;
  Timers<TxnId> stuck_;
  std::map<Checker*, Peer> peers_;
  std::multiset<InstanceId> attached_;
  std::set<std::pair<InstanceId, TxnId>> on_departure_;  // Transactions to check when their preparer disconnects.
  std::set<InstanceId> departed_;
  std::uint64_t stand_ins_ = 0;
  std::map<Route, Line> lines_;
  std::set<Route> changed_lines_;
  std::map<TxnId, Watch> watches_;  // Growing a hash table of millions would stall the event loop.
  // Nearly all transactions are decided within moments, so they wait here first. Only those that stay open get a Watch
  // and timers.
  std::vector<Young> young_;
  Time young_until_ = kNever;
  std::uint64_t checks_sent_ = 0;
};

}  // namespace halfmq::broker
