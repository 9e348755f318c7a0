#pragma once

#include "broker/core/publisher.hpp"
#include "broker/core/reviewer.hpp"

namespace halfmq::broker {

// Numbers the transactions that the broker makes itself, or takes from clients that have no numbers.
class OwnIds {
 public:
  OwnIds(const State& state, Publisher& publisher, Reviewer& reviewer)
      : ledger_(state.ledger()), publisher_(publisher), reviewer_(reviewer) {}

  // An id that has not been used.
  [[nodiscard]] TxnId next() {
    // Clients see the instance, and nothing keeps one from using its ids.
    const Producer* known = ledger_.producer(last_.instance);
    if (known == nullptr || known->highest_sequence > last_.sequence) {
      last_ = {publisher_.register_instance({}), 0};
      attendance_ = reviewer_.attend(last_.instance);
    }
    ++last_.sequence;
    return last_;
  }

 private:
  const Ledger& ledger_;
  Publisher& publisher_;
  Reviewer& reviewer_;
  TxnId last_;
  Registration attendance_;
};

}  // namespace halfmq::broker
