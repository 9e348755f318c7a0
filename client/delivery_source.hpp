#pragma once

#include "halfmq/delivery.hpp"

namespace halfmq::client {

// The consumer behind a Delivery. Through this, a producer's batch can settle one without knowing the consumer SDK.
class DeliverySource {
 public:
  virtual ~DeliverySource() = default;
  virtual Status ack(Receipt receipt) = 0;
  virtual void ack_async(Receipt receipt) = 0;
  virtual void fail(Receipt receipt, const MessageId& id, const std::exception& cause) = 0;
  virtual void give_back(Receipt receipt) = 0;
};

}  // namespace halfmq::client
