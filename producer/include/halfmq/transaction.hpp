#pragma once

#include <functional>
#include <memory>

#include "halfmq/checker.hpp"
#include "halfmq/operation.hpp"
#include "halfmq/result.hpp"

namespace halfmq {

namespace client {
class Sender;
}
class Producer;

// A half transaction: messages that the broker has stored durably but hides. Do the local work, then give the verdict.
//
// Until then, the producer answers checks with "unknown" by itself. Destroying the handle without a verdict leaves the
// decision to the checker, because the local work may have committed. One thread uses a handle at a time.
class Transaction {
 public:
  using Callback = halfmq::Callback<Status>;

  Transaction(Transaction&&) noexcept = default;
  Transaction& operator=(Transaction&& other) noexcept;
  ~Transaction() = default;

  [[nodiscard]] const TransactionId& id() const { return id_; }

  // Success means that the verdict is durable. Repeating it is safe; the opposite verdict fails with conflict.
  // If the broker does not get it, the checker decides.
  Status commit() { return decide(Verdict::commit); }
  Status roll_back() { return decide(Verdict::roll_back); }

  // These follow the rules of Producer::send_async(). They are never refused for lack of room, and the handle need not
  // outlive them.
  Status commit_async(Callback done) { return decide_async(Verdict::commit, std::move(done)); }
  Status roll_back_async(Callback done) { return decide_async(Verdict::roll_back, std::move(done)); }
  Operation<Status> commit_async() {
    return Operation<Status>([this](Callback done) { return commit_async(std::move(done)); });
  }
  Operation<Status> roll_back_async() {
    return Operation<Status>([this](Callback done) { return roll_back_async(std::move(done)); });
  }

 private:
  friend class Producer;

  Transaction(std::shared_ptr<client::Sender> sender, std::shared_ptr<const TransactionId> running)
      : sender_(std::move(sender)), id_(*running), running_(std::move(running)) {}

  Status decide(Verdict verdict);
  Status decide_async(Verdict verdict, Callback done);

  std::shared_ptr<client::Sender> sender_;
  TransactionId id_;
  std::shared_ptr<const TransactionId> running_;
};

}  // namespace halfmq
