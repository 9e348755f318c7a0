#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/core/host.hpp"
#include "broker/core/ledger.hpp"
#include "broker/core/timers.hpp"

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
  virtual void check(TxnId id, const HeldTxn& txn, std::uint32_t number) = 0;
};

// Decides when to ask whom about open transactions. It writes no record: a restart begins the schedule anew.
//
// A transaction is waiting for its next check, or due and in line for a checker, or asked. A check that has nobody to
// go to is not counted, and no number of checks ends the asking.
class CheckBack {
 public:
  static constexpr std::size_t kMaxChecksPerChecker = 64;
  static constexpr std::size_t kMaxCheckBytesPerChecker = std::size_t{8} << 20U;
  // Unanswered checks are repeated, so they would pile up for a client that does not read. With this much unsent, its
  // connection drops a check, which then times out.
  static constexpr std::size_t kMaxUnsentBytes = 2 * kMaxCheckBytesPerChecker;

  // Watches the transactions that are open already.
  CheckBack(const Ledger& ledger, Host& host, CheckOptions options);

  void watch(TxnId id, const HeldTxn& txn);
  // Call this while the ledger still has the transaction open.
  void forget(TxnId id);

  // `checker` will be asked about the group's transactions that name one of `names`, until it is detached.
  void attach(Checker& checker, InstanceId instance, const std::string& group, const std::set<std::string>& names);
  // Those of its transactions that asked for it are checked at once.
  void detach(Checker& checker);

  // Call this for every answer, after any verdict in it has been applied.
  void answered(Checker& checker, TxnId id, bool still_running);
  // For an answer that decides nothing, and may come on another connection than the one that was asked.
  void answered(TxnId id);

  void advance();
  [[nodiscard]] Time next_deadline() const { return std::min({young_until_, timers_.next(), stuck_timers_.next()}); }

  [[nodiscard]] std::uint32_t checks(TxnId id) const;
  [[nodiscard]] std::uint64_t checks_sent() const { return checks_sent_; }
  // How many are connected.
  [[nodiscard]] std::size_t checkers_of(const HeldTxn& txn) const;
  [[nodiscard]] bool is_stuck(const Outcome& outcome) const;

 private:
  using Route = std::pair<std::string, std::string>;  // A group, and the name of a checker.

  struct Peer {
    Checker* checker = nullptr;
    InstanceId instance{};
    std::vector<Route> routes;
    std::map<TxnId, std::size_t> asked;  // With the bytes of each.
    std::size_t asked_bytes = 0;
    bool responsive = true;

    [[nodiscard]] bool has_room() const {
      return asked.size() < kMaxChecksPerChecker && asked_bytes < kMaxCheckBytesPerChecker;
    }
  };

  struct Line {
    Timers<TxnId> due;
    std::vector<Peer*> peers;
    std::size_t turn = 0;
  };

  struct Watch {
    Timers<TxnId>::Timer timer;  // In timers_, or in its line.
    Timers<TxnId>::Timer stuck_timer;
    Peer* asked = nullptr;
    std::uint32_t checks = 0;
    bool in_line = false;
    bool prefer_owner = true;  // Only the producer that prepared it knows whether its local work is still running.
  };

  [[nodiscard]] Route route_of(TxnId id) const;
  void adopt_young();
  void start_timers(TxnId id, const HeldTxn& txn);
  void join_line(TxnId id, Watch& watch);
  void ask_later(TxnId id, Watch& watch);
  void withdraw(TxnId id, Watch& watch);
  void serve(Line& line);
  [[nodiscard]] static Peer* choose(Line& line, TxnId id, const Watch& watch);

  const Ledger& ledger_;
  Host& host_;
  CheckOptions options_;
  Timers<TxnId> timers_;
  Timers<TxnId> stuck_timers_;
  std::map<Checker*, Peer> peers_;
  std::map<Route, Line> lines_;
  std::set<Route> changed_lines_;
  boost::unordered_flat_map<TxnId, Watch> watches_;
  // Nearly all are decided within moments, so a transaction gets its watch and its timers only if it is not.
  std::vector<TxnId> young_;
  Time young_until_ = kNever;
  std::uint64_t checks_sent_ = 0;
};

}  // namespace halfmq::broker
