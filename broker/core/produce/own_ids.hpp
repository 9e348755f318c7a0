#pragma once

#include "broker/core/produce/producer_expiry.hpp"
#include "broker/core/produce/publisher.hpp"

namespace halfmq::broker {

// Issues ids for the broker's own transactions, and for those of clients that have no sequence numbers.
class OwnIds {
 public:
  OwnIds(const State& state, Publisher& publisher, ProducerExpiry& producer_expiry)
      : transactions_(state.transactions()), publisher_(publisher), producer_expiry_(producer_expiry) {}

  // An id that has not been used.
  [[nodiscard]] TxnId next() {
    // Clients can see the instance id and could use its sequence numbers. If one has, switch to a new instance.
    const Producer* known = transactions_.producer(last_.instance);
    if (known == nullptr || known->highest_sequence > last_.sequence) {
      last_ = {publisher_.register_instance({}), 0};
      keep_alive_ = producer_expiry_.keep_alive(last_.instance);
    }
    ++last_.sequence;
    return last_;
  }

 private:
  const Transactions& transactions_;
  Publisher& publisher_;
  ProducerExpiry& producer_expiry_;
  TxnId last_;
  Registration keep_alive_;
};

}  // namespace halfmq::broker
