#include "client/check_pool.hpp"

#include <utility>

namespace halfmq::client {

void CheckPool::add(const TransactionId& id, Job job) {
  const std::lock_guard lock(mutex_);
  if (stopped_ || waiting_.size() >= kMaxWaiting || !unfinished_.insert(id).second) return;
  waiting_.emplace_back(id, std::move(job));
  if (threads_.size() < std::min(kThreads, unfinished_.size())) threads_.emplace_back([this] { work(); });
  changed_.notify_one();
}

void CheckPool::stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
  const auto joined_on_return = std::exchange(threads_, {});
  lock.unlock();
}

void CheckPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopped_ || !waiting_.empty(); });
    if (stopped_) return;
    const auto [id, job] = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    const auto report = job();
    lock.lock();
    unfinished_.erase(id);
    // Answer only after the id is released: the answer can bring the next check at once, which must not be dropped.
    lock.unlock();
    report();
    lock.lock();
  }
}

}  // namespace halfmq::client
