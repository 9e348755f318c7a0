#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "halfmq/delivery.hpp"
#include "halfmq/message.hpp"
#include "halfmq/operation.hpp"
#include "halfmq/result.hpp"

namespace halfmq {

namespace client {
class Sender;
}

// Sends and acknowledgements that take effect together, or not at all.
//
// The batch collects them in memory and commit() sends one request, so the broker holds nothing open and no consumer
// waits. After a commit or a rollback the batch is empty, and can be used again. One thread uses it at a time.
class Batch {
 public:
  using Callback = halfmq::Callback<Result<TransactionId>>;

  Batch(Batch&& other) noexcept;
  Batch& operator=(Batch&& other) noexcept;
  ~Batch();  // Rolls back.

  // The nth message gets the index n in its id. Once the batch exceeds a limit, it drops further messages, and the
  // commit fails.
  void send(Message message);

  // Adds an acknowledgement. The commit fails with lease_lost if the consumer no longer holds the delivery, so the
  // output for a message is stored once. If the commit fails, the message goes back to its group. That counts as a
  // failed attempt only if the batch itself was invalid, too large or forbidden.
  void acknowledge(Delivery delivery);

  // Success means that the whole batch is on disk. An empty batch succeeds at once, with an id that names nothing.
  Result<TransactionId> commit();
  // Follows the rules of Producer::send_async(). It refuses an empty batch.
  Status commit_async(Callback done);
  Operation<Result<TransactionId>> commit_async() {
    return Operation<Result<TransactionId>>([this](Callback done) { return commit_async(std::move(done)); });
  }

  // Drops the messages. Each delivery counts as failed.
  void roll_back();

 private:
  friend class Producer;
  struct Contents;

  explicit Batch(std::shared_ptr<client::Sender> sender);
  Status start(bool wait_for_room, Callback done);

  std::shared_ptr<client::Sender> sender_;
  std::shared_ptr<Contents> contents_;
};

}  // namespace halfmq
