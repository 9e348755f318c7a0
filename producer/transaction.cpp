#include "halfmq/transaction.hpp"

#include "client/sender.hpp"

namespace halfmq {

Transaction& Transaction::operator=(Transaction&& other) noexcept {
  running_ = std::move(other.running_);  // First: the old token refers to the old sender.
  sender_ = std::move(other.sender_);
  id_ = other.id_;
  return *this;
}

Status Transaction::decide(Verdict verdict) {
  return sender_->channel().await<Status>([&](auto done) { return decide_async(verdict, std::move(done)); });
}

Status Transaction::decide_async(Verdict verdict, Callback done) {
  const auto state = verdict == Verdict::commit ? wire::COMMITTED : wire::ROLLED_BACK;
  return sender_->decide(id_, state, std::move(running_), std::move(done).plain());
}

}  // namespace halfmq
