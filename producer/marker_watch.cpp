#include "producer/marker_watch.hpp"

#include "client/pause.hpp"

namespace halfmq::client {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::minutes kLongestWatch{15};

}  // namespace

void MarkerWatch::add(const TransactionId& id) {
  const std::lock_guard lock(mutex_);
  if (is_stopped_) return;
  if (!thread_.joinable()) thread_ = std::jthread(std::bind_front(&MarkerWatch::run, this));
  watched_[to_string(id)] = last_added_at_ = Clock::now();
  added_.notify_one();
}

void MarkerWatch::stop() {
  std::unique_lock lock(mutex_);
  is_stopped_ = true;
  const std::jthread joined_on_return = std::move(thread_);
  lock.unlock();
}

void MarkerWatch::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (bool is_last = false; !is_last;) {
    // Most transactions commit soon after they have published, so it looks less often as time passes.
    const auto newest = last_added_at_;
    const auto interval = watched_.empty() ? 24h : std::min<Clock::duration>((Clock::now() - newest) / 4, 200ms);
    added_.wait_for(lock, stop, interval, [&] { return last_added_at_ != newest; });
    lock.unlock();
    is_last = !pause(2ms, stop);
    lock.lock();

    std::erase_if(watched_, [oldest = Clock::now() - kLongestWatch](const auto& one) { return one.second < oldest; });
    std::vector<std::vector<std::string>> batches;
    for (const auto& [transaction, since] : watched_) {
      if (batches.empty() || std::cmp_equal(batches.back().size(), sql::kCleanUpBatch)) batches.emplace_back();
      batches.back().push_back(transaction);
    }
    lock.unlock();
    for (auto& batch : batches) batch = look(batch);
    lock.lock();
    for (const auto& batch : batches) {
      for (const std::string& transaction : batch) watched_.erase(transaction);
    }
  }
}

std::vector<std::string> MarkerWatch::look(const std::vector<std::string>& transactions) try {
  attached_.lockstep().standing().value();
  const SqlResult found =
      attached_.look_up(sql::visible_markers(transactions), deadline_after(AttachedDatabase::kLongestCheck));
  std::vector<std::string> visible;
  visible.reserve(found.rows.size());
  for (std::size_t row = 0; row < found.rows.size(); ++row) visible.push_back(found.text(row));
  if (visible.empty()) return {};
  for (const std::string& transaction : attached_.secure(visible)) {
    attached_.lockstep().witnesses().add({{"transaction " + transaction, sql::find_marker({transaction})}});
    if (const auto id = TransactionId::parse(transaction))
      std::ignore = sender_.decide(*id, wire::COMMITTED, nullptr, nullptr);
  }
  return visible;
} catch (...) {
  sender_.channel().warn("looking for committed transactions failed, so checks will find them: " +
                         describe_current_exception());
  return transactions;
}

}  // namespace halfmq::client
