#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <vector>

#include "broker/core/common/journal.hpp"

namespace halfmq::broker {

// Keeps a half message that a client has resent from being delivered twice, where the client has no sequence numbers.
//
// Half messages with the same alias are twins. A twin may be a resend, or the application may have reused one message
// for another local transaction, and nothing on the wire tells which. So every half is stored, and a producer's own
// verdict always counts. But a checker cannot tell twins apart. If it commits a half that the producer has never
// reported on, the commit goes to the later twin that the producer knows of, and is ignored once that twin is
// committed. Earlier twins do not matter: a producer that knew of an earlier one had no reason to resend it.
class Resends {
 public:
  explicit Resends(Journal& journal) : journal_(journal), transactions_(journal.state().transactions()) {}

  // Whether a half that the client sent at `born` was held back by the network until a later twin had committed.
  [[nodiscard]] bool is_overtaken(const std::string& alias, Time born) const;
  // The latest half with this alias that has been committed lately, even by an earlier leader. May throw NotLoaded.
  [[nodiscard]] std::optional<TxnId> committed_twin(const std::string& alias, Time now);
  // The twin that a checker's commit of this transaction is meant for, if that is another one.
  [[nodiscard]] std::optional<TxnId> better_twin(TxnId id) const;
  // Whether a checker's commit of this transaction would deliver its message a second time.
  [[nodiscard]] bool is_redundant(TxnId id) const;
  // Call this just before the transaction's commit is recorded.
  void committing(TxnId id, const HeldTxn& txn);

 private:
  struct Committed {
    TxnId id;
    Time born;
  };

  [[nodiscard]] bool is_earlier(TxnId one, TxnId other) const;
  Journal& journal_;
  const Transactions& transactions_;
  std::optional<Time> reads_index_until_;
  // The halves that this leader has committed lately, by alias. When the first map is full, it replaces the second.
  // A send that the network has delayed cannot outlive its connection, and a new leader has new connections.
  std::array<boost::unordered_flat_map<Digest, Committed>, 2> committed_;
};

}  // namespace halfmq::broker
