#include "broker/core/pull/retry_queue.hpp"

#include "broker/core/pull/face.hpp"

namespace halfmq::broker {
namespace {

// Offsets start at the time in milliseconds times this. No queue numbers retries that fast, so they never repeat.
constexpr std::uint64_t kOffsetsPerMillisecond = 1024;

}  // namespace

RetryQueue::RetryQueue(PullFace& core, const Group& group)
    : core_(core),
      group_(group),
      registration_(core.dispatcher.add_puller(group, Pullers::kNoTopic)),
      begin_(to_millis(core.host.now().time_since_epoch()) * kOffsetsPerMillisecond) {}

void RetryQueue::refresh(Time now) {
  if (std::exchange(must_look_anew_, false)) {
    waiting_.clear();
    for (const auto& [topic, progress] : group_.progress) {
      constexpr Address kEnd{UINT64_MAX};
      for (Address at = progress.aside.first_present_from({}, kEnd); at != kEnd;
           at = progress.aside.first_present_from(after(at), kEnd)) {
        if (!numbers_.contains(at)) waiting_.emplace(due_of(at), at);
      }
    }
  }
  for (; next_due() <= now; waiting_.erase(waiting_.begin())) {
    const Address address = waiting_.begin()->second;
    if (due_of(address) <= now && numbers_.emplace(address, end()).second) items_.push_back(address);
  }
}

void RetryQueue::sent_back(Address address) {
  numbers_.erase(address);
  if (const Time due = due_of(address); due != kNever) waiting_.emplace(due, address);
}

std::uint64_t RetryQueue::read(std::uint64_t from, Scan& scan, std::vector<std::uint64_t>& offsets) const {
  std::uint64_t next = std::max(from, begin_);
  for (; next < end(); ++next) {
    if (!is_current(next)) continue;
    const Address address = items_[next - begin_];
    const auto entry = core_.state.topics().entry(address);
    if (!entry && offsets.empty()) throw NotLoaded();
    if (!entry || !scan.take({address, *entry, progress_of(address)->failed_attempts(address)})) break;
    offsets.push_back(next);
  }
  return next;
}

void RetryQueue::commit(std::uint64_t offset) {
  if (offset > end()) return;
  std::vector<Address> done;
  for (; begin_ < offset; ++begin_, items_.pop_front()) {
    if (is_current(begin_)) done.push_back(items_.front());
    const auto number = numbers_.find(items_.front());
    if (number != numbers_.end() && number->second == begin_) numbers_.erase(number);
  }
  core_.offsets.settle_set_aside(group_, done);
}

const Progress* RetryQueue::progress_of(Address address) const {
  const Topic* topic = core_.state.topics().owner_of(address);
  const Progress* progress = topic != nullptr ? group_.progress_in(topic->id()) : nullptr;
  return progress != nullptr && progress->aside.contains(address) ? progress : nullptr;
}

Time RetryQueue::due_of(Address address) const {
  const Progress* progress = progress_of(address);
  if (progress == nullptr) return kNever;
  const Retry* retry = progress->retry_of(address);
  return retry != nullptr ? retry->due : Time{};
}

bool RetryQueue::is_current(std::uint64_t offset) const {
  const Address address = items_[offset - begin_];
  const auto number = numbers_.find(address);
  return number != numbers_.end() && number->second == offset && progress_of(address) != nullptr;
}

std::shared_ptr<RetryQueue> RetryQueues::find(const std::string& group) const {
  const auto found = queues_.find(group);
  return found == queues_.end() ? nullptr : found->second.lock();
}

void RetryQueues::look_anew() {
  for (const auto& [group, queue] : queues_) queue.lock()->look_anew();
}

std::shared_ptr<RetryQueue> RetryQueues::open(PullFace& core, const Group& group) {
  if (auto queue = find(group.name)) return queue;
  std::shared_ptr<RetryQueue> queue(new RetryQueue(core, group), [this](const RetryQueue* last) {
    queues_.erase(last->group().name);
    delete last;
  });
  queues_[group.name] = queue;
  return queue;
}

}  // namespace halfmq::broker
