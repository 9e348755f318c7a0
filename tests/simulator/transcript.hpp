// Records what the simulator's clients have asked and been told, and checks it against the broker's guarantees. A check
// that fails throws a Violation.
#pragma once

#include <map>
#include <set>

#include "tests/support/sim_clients.hpp"

namespace halfmq::test {

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A logical clock, which orders the events of a run.
using Tick = std::uint64_t;
inline constexpr Tick kNotYet = UINT64_MAX;

struct SimTxn {
  TxnId id;
  std::vector<Outgoing> messages;
  bool is_half = false;
  bool commits = true;  // Whether its local transaction commits.
  broker::Time begun_at;
  Tick begun = 0;
  Tick stored = kNotYet;      // When its producer learnt that it was stored.
  bool commit_sent = false;   // Its messages may be read from now on.
  bool must_arrive = false;   // Its messages must be delivered.
  bool was_presumed = false;  // A check was answered with a presumed rollback, so it may have lost its place in order.
  bool has_lapsed = false;    // After that presumption, the broker forgot it before its verdict came.
  std::optional<wire::TransactionState> firm;
  Tick firm_since = kNotYet;
};

class Transcript {
 public:
  [[nodiscard]] Tick tick() { return ++tick_; }

  SimTxn& begin(SimTxn txn);
  [[nodiscard]] SimTxn& at(TxnId id) { return txns_.at(id); }
  [[nodiscard]] std::map<TxnId, SimTxn>& all() { return txns_; }

  // Records a state that the broker has reported, in reply to a verdict or to a query that was made at `asked`.
  void told(TxnId id, wire::TransactionState state, Tick asked = kNotYet);

  // `joined` is when the consumer's connection was opened.
  void delivered(const std::string& group, const wire::Delivery& delivery, Tick joined, broker::Time now);
  void acknowledging(const std::string& group, const wire::Delivery& delivery);
  void acknowledged(const std::string& group, const wire::Delivery& delivery);

  // Checks that nothing is lost. Call this after the faults have ended and everything has been consumed.
  void require_complete(const Strings& groups) const;

 private:
  using Key = std::pair<TxnId, std::uint32_t>;

  struct Seen {
    bool acknowledging = false;
    Tick acknowledged = kNotYet;
  };

  [[nodiscard]] static Key key_of(const wire::Delivery& delivery) {
    return {TxnId::from(delivery.transaction()), delivery.index()};
  }
  void require_order(const std::string& group, const SimTxn& txn, const Outgoing& message);

  Tick tick_ = 0;
  std::map<TxnId, SimTxn> txns_;
  std::map<Key, std::uint64_t> addresses_;
  std::map<std::string, std::map<Key, Seen>> seen_;
};

}  // namespace halfmq::test
