#include "tests/simulator/transcript.hpp"

namespace halfmq::test {
namespace {

void require(bool holds, const std::string& kind, TxnId id) {
  if (!holds) throw Violation(kind + ": " + id.text());
}

}  // namespace

SimTxn& Transcript::begin(SimTxn txn) {
  txn.begun = tick();
  const auto [added, is_new] = txns_.emplace(txn.id, std::move(txn));
  require(is_new, "an id was issued twice", added->first);
  return added->second;
}

void Transcript::told(TxnId id, wire::TransactionState state, Tick asked) {
  SimTxn& txn = at(id);
  const bool is_firm = state == wire::COMMITTED || state == wire::ROLLED_BACK;
  if (!is_firm && asked < txn.firm_since) return;
  require(txn.firm.value_or(state) == state, "a firm outcome has changed", id);
  if (state == wire::COMMITTED) require(txn.commit_sent, "committed unasked", id);
  txn.firm = state;
  txn.firm_since = std::min(txn.firm_since, tick());
  txn.must_arrive = txn.must_arrive || state == wire::COMMITTED;
}

void Transcript::delivered(const std::string& group, const wire::Delivery& delivery, Tick joined, broker::Time now) {
  const Key key = key_of(delivery);
  SimTxn& txn = at(key.first);
  const Outgoing& message = txn.messages.at(key.second);
  require(txn.commit_sent, "aborted, yet read", txn.id);
  require(body_of(delivery.content()) == message.body, "corrupt", txn.id);
  require(now >= txn.begun_at + message.delay, "early", txn.id);
  require(addresses_.emplace(key, delivery.address()).first->second == delivery.address(), "duplicated", txn.id);
  require(seen_[group][key].acknowledged > joined, "delivered again after its acknowledgement", txn.id);
  told(txn.id, wire::COMMITTED);  // Its other messages must then arrive too.
  require_order(group, txn, message);
}

void Transcript::require_order(const std::string& group, const SimTxn& txn, const Outgoing& message) {
  if (message.ordering_key.empty() || message.delay > 0ms) return;
  for (const auto& [id, earlier] : txns_) {
    if (earlier.stored > txn.begun || !earlier.commits || earlier.was_presumed) continue;
    for (std::uint32_t index = 0; const Outgoing& other : earlier.messages) {
      const bool shares_key =
          other.topic == message.topic && other.ordering_key == message.ordering_key && other.delay == 0ms;
      const auto seen = seen_[group].find({id, index++});
      require(!shares_key || (seen != seen_[group].end() && seen->second.acknowledging), "reordered", txn.id);
    }
  }
}

void Transcript::acknowledging(const std::string& group, const wire::Delivery& delivery) {
  seen_[group][key_of(delivery)].acknowledging = true;
}

void Transcript::acknowledged(const std::string& group, const wire::Delivery& delivery) {
  Tick& when = seen_[group][key_of(delivery)].acknowledged;
  when = std::min(when, tick());
}

void Transcript::require_complete(const Strings& groups) const {
  for (const auto& [id, txn] : txns_) {
    const bool must_arrive = txn.firm == wire::COMMITTED || (txn.must_arrive && !txn.has_lapsed);
    for (std::uint32_t index = 0; must_arrive && index < txn.messages.size(); ++index) {
      for (const std::string& group : groups) {
        const bool arrived = seen_.contains(group) && seen_.at(group).contains({id, index}) &&
                             seen_.at(group).at({id, index}).acknowledging;
        require(arrived, "lost or torn, for group " + group, id);
      }
    }
  }
}

}  // namespace halfmq::test
