#include "broker/core/lease/lease_pool.hpp"

#include <algorithm>

namespace halfmq::broker {
namespace {

// A consumer does not say how many of its messages it works on at once. This is the default of RocketMQ's clients.
constexpr std::size_t kAssumedConcurrency = 20;

[[noreturn]] void refuse_lost_lease() {
  throw Refusal(wire::Refusal::LEASE_LOST, "the message has been settled or taken back since that delivery");
}

}  // namespace

LeasePool::Holder LeasePool::add_consumer() {
  ++consumers_;
  return Holder{++serial_};
}

void LeasePool::remove_consumer(Holder holder, Dispatcher::Parting parting) {
  std::size_t at_work = parting == Dispatcher::Parting::lost ? kAssumedConcurrency : 0;
  for (const Address address : oldest_first([&](const Lease& lease) { return lease.renewed_for == holder; })) {
    Lease& lease = leases_.at(address);
    if (lease.is_blameless) continue;
    lease.is_blameless = at_work == 0;
    at_work -= std::min<std::size_t>(at_work, 1);
    set_deadline(address, lease, core_.host.now());
  }
  --consumers_;
  note_change();
}

void LeasePool::join(const Demand& demand) {
  const Topic& topic = core_.catalog.topic_to_read(topic_name_);
  const Group& group = core_.catalog.group_to_use(group_name_);
  core_.dispatcher.require_kind(group, Dispatcher::Kind::on_demand);
  if (group.progress_in(topic.id()) == nullptr) {
    const auto is_old = [&](const Queue& queue) {
      const Time oldest = queue.size > 0 ? loaded(core_.time_index.visible_at(queue.begin())) : kNever;
      return oldest <= core_.host.wall_time() - kYoungQueue;
    };
    const bool skips = !demand.starts_at_oldest && std::ranges::any_of(topic.queues, is_old);
    core_.catalog.subscribe(group, topic, demand.filter, skips ? core_.host.wall_time() - kYoungQueue : Time{});
  }
  core_.dispatcher.join_on_demand(*this, group, topic, kMaxLeases);
  group_ = &group;
  topic_ = &topic;
}

// The group skips only what none of its consumers wants.
void LeasePool::follow_filters(const record::Terms& own) {
  const record::Terms wanted = core_.filters.of_group(*group_, progress(), own);
  const record::Terms& current = progress().terms;
  if (is_same_filter(wanted, current) && wanted.filters_differ() == current.filters_differ()) return;
  core_.offsets.follow(*group_, *topic_, &wanted);
  for (const Unclaimed& message : std::exchange(unclaimed_, {})) core_.dispatcher.give_back(*this, message.address);
  core_.dispatcher.reconsider(*group_);
}

std::vector<Found> LeasePool::take(Holder holder, const Demand& demand) {
  if (group_ == nullptr) join(demand);
  follow_filters(demand.filter);
  if (group_->settings.paused()) return {};

  const Filter filter = progress().terms.filters_differ() ? Filter(demand.filter) : Filter();
  Scan scan{demand.limits};
  for (auto message = unclaimed_.begin(); message != unclaimed_.end();) {
    if (drop_if_spent(*message)) {
      message = unclaimed_.erase(message);
      continue;
    }
    const auto entry = core_.state.topics().entry(message->address);
    const auto is_wanted = entry ? core_.matcher.takes(filter, message->address, *entry) : std::nullopt;
    if (!is_wanted && scan.found.empty()) throw NotLoaded();
    if (!entry || !is_wanted || (*is_wanted && !scan.take({message->address, *entry, message->attempt - 1}))) break;
    message = *is_wanted ? unclaimed_.erase(message) : std::next(message);
  }

  const Time deadline = core_.host.now() + demand.term.value_or(kLongestRenewal);
  for (const Found& found : scan.found) {
    Lease& lease =
        leases_[found.address] = {demand.mark, ++serial_, found.failed_attempts + 1, demand.term ? Holder{} : holder};
    set_deadline(found.address, lease, deadline);
  }
  if (!waiters_.empty()) {
    core_.dispatcher.resume(*this);
    note_change();
  }
  return std::move(scan.found);
}

bool LeasePool::drop_if_spent(const Unclaimed& message) {
  if (!progress().is_settled(message.address)) {
    // An attempt that was recorded before it ended, as extend() does, could not yet lead to a dead letter.
    const FailedAttempt last{group_, topic_, message.address, message.attempt - 1, "it was not acknowledged in time"};
    if (!Failures::is_last(last)) return false;
    core_.failures.give_up(last, false);
  }
  core_.dispatcher.give_back(*this, message.address);
  return true;
}

Registration LeasePool::wait(std::size_t messages, std::function<void()> wake) {
  // A paused group leaves messages unclaimed that this consumer does want.
  const bool has_looked = group_ != nullptr && !group_->settings.paused();
  const auto waiter = waiters_.insert(waiters_.end(), {messages, has_looked ? arrivals_ : 0, std::move(wake)});
  awaited_ += messages;
  core_.dispatcher.resume(*this);
  return {nullptr, [this, waiter](void*) {
            awaited_ -= waiter->messages;
            waiters_.erase(waiter);
            note_change();  // It may have been woken for messages that it will not take.
          }};
}

bool LeasePool::is_ready() {
  return awaited_ > 0 && unclaimed_.size() < (progress().terms.filters_differ() ? kMaxUnclaimed : awaited_);
}

void LeasePool::deliver(const Delivery& delivery, std::uint32_t /*source*/) {
  unclaimed_.push_back({delivery.address, delivery.attempt});
  ++arrivals_;
  note_change();
}

// The woken consumers join again.
void LeasePool::evicted(const std::string& /*reason*/) {
  group_ = nullptr;
  topic_ = nullptr;
  unclaimed_.clear();
  leases_.clear();
  for (Waiter& waiter : waiters_) wake(waiter);
}

void LeasePool::give_back(std::uint64_t mark) {
  for (const Address address : oldest_first([&](const Lease& lease) { return lease.mark == mark; })) {
    Lease& lease = leases_.at(address);
    lease.is_blameless = true;
    set_deadline(address, lease, core_.host.now());
  }
}

void LeasePool::acknowledge(const Receipt& receipt) {
  const Group* group = core_.state.groups().find(group_name_);
  if (group == nullptr || group->id != receipt.group) refuse_lost_lease();
  if (leases_.contains(receipt.address) && find_lease(receipt) == nullptr) refuse_lost_lease();
  if (leases_.erase(receipt.address) == 0)
    std::erase_if(unclaimed_, [&](const Unclaimed& message) { return message.address == receipt.address; });
  wire::Acknowledge request;
  request.set_group_id(raw(receipt.group));
  request.add_addresses(raw(receipt.address));
  if (!core_.dispatcher.acknowledge(*this, request).empty()) refuse_lost_lease();
}

void LeasePool::extend(const Receipt& receipt, Duration term) {
  Lease& lease = lease_of(receipt);
  lease.renewed_for = {};
  set_deadline(receipt.address, lease, core_.host.now() + term);
  if (!progress().is_settled(receipt.address))
    core_.failures.postpone({group_, topic_, receipt.address, lease.attempt}, term, false);
}

void LeasePool::fail(const Receipt& receipt, std::optional<Duration> delay) {
  std::ignore = lease_of(receipt);
  end_lease(receipt.address, "its consumer failed it", [&](const FailedAttempt& attempt) {
    core_.failures.retry_or_give_up(attempt, delay.value_or(Failures::back_off_after(attempt)), false);
  });
}

void LeasePool::give_up(const Receipt& receipt) {
  std::ignore = lease_of(receipt);
  if (topic_->holds_dead_letters()) return fail(receipt, std::nullopt);
  end_lease(receipt.address, "its consumer gave up on it",
            [&](const FailedAttempt& attempt) { core_.failures.give_up(attempt, false); });
}

void LeasePool::withhold(const Receipt& receipt) {
  if (find_lease(receipt) == nullptr) return;
  leases_.erase(receipt.address);
  core_.dispatcher.withhold(*this, receipt.address);
}

void LeasePool::expire(Address address) {
  const Lease& lease = leases_.at(address);
  const bool is_blameless = lease.is_blameless;
  const auto* error = lease.renewed_for == Holder{} ? "it was not acknowledged in time" : "its consumer vanished";
  end_lease(address, error, [&](const FailedAttempt& attempt) {
    if (!is_blameless) core_.failures.retry_or_give_up(attempt, Duration::zero(), false);
  });
}

bool LeasePool::advance() {
  has_changed_ = false;
  if (consumers_ > 0) {
    std::size_t claimed = 0;
    for (auto waiter = waiters_.begin(); waiter != waiters_.end() && claimed < unclaimed_.size(); ++waiter) {
      if (waiter->seen == arrivals_ || group_->settings.paused()) continue;
      claimed += waiter->messages;
      wake(*waiter);
    }
    return true;
  }
  // The leases that outlast the last consumer become retries, so that they do not keep the group busy.
  for (const Address address : oldest_first([](const Lease&) { return true; })) {
    const Duration rest = leases_.at(address).deadline - core_.host.now();
    if (rest <= Duration::zero()) {
      expire(address);
    } else {
      end_lease(address, "", [&](const FailedAttempt& attempt) { core_.failures.postpone(attempt, rest, false); });
    }
  }
  core_.dispatcher.leave(*this, Dispatcher::Parting::for_good);
  return false;
}

void LeasePool::set_deadline(Address address, Lease& lease, Time deadline) {
  lease.deadline = deadline;
  lease.timer = agenda_.expiries.start(deadline, {this, address});
}

std::vector<Address> LeasePool::oldest_first(const std::function<bool(const Lease&)>& is_wanted) const {
  std::vector<Address> addresses;
  for (const auto& [address, lease] : leases_) {
    if (is_wanted(lease)) addresses.push_back(address);
  }
  std::ranges::sort(addresses, {}, [this](Address address) { return leases_.at(address).serial; });
  return addresses;
}

LeasePool::Lease* LeasePool::find_lease(const Receipt& receipt) {
  const auto found = leases_.find(receipt.address);
  const bool is_current = found != leases_.end() && found->second.mark == receipt.mark && group_->id == receipt.group;
  return is_current ? &found->second : nullptr;
}

LeasePool::Lease& LeasePool::lease_of(const Receipt& receipt) {
  if (Lease* lease = find_lease(receipt)) return *lease;
  refuse_lost_lease();
}

void LeasePool::end_lease(Address address, std::string_view error,
                          const std::function<void(const FailedAttempt&)>& record) {
  const FailedAttempt attempt{group_, topic_, address, leases_.at(address).attempt, error};
  leases_.erase(address);
  if (!progress().is_settled(address)) record(attempt);
  core_.dispatcher.give_back(*this, address);
}

void LeasePool::wake(Waiter& waiter) {
  if (waiter.messages == 0) return;
  awaited_ -= std::exchange(waiter.messages, 0);
  waiter.wake();
}

void LeasePool::note_change() {
  if (!std::exchange(has_changed_, true)) agenda_.changed.push_back(this);
}

}  // namespace halfmq::broker
