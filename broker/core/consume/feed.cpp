#include "broker/core/consume/feed.hpp"

namespace halfmq::broker {

void describe(const Delivery& delivery, wire::Delivery& out) {
  delivery.entry.transaction.copy_to(*out.mutable_transaction());
  out.set_index(delivery.entry.index);
  out.set_address(raw(delivery.address));
  out.set_attempt(delivery.attempt);
  out.set_visible_at(unix_ms(delivery.entry.visible_at));
  delivery.failure ? void(out.mutable_failure()) : out.clear_failure();
}

Feed::Feed(const Topics& topics, Matcher& matcher, const Topic& topic, const Group& group)
    : topics_(topics), matcher_(matcher), topic_(topic), group_(group), progress_(group.progress.at(topic.id())) {
  restart({});
}

void Feed::restart(const std::vector<Address>& held) {
  filter_ = Filter(progress_.terms);
  cursors_.clear();
  returned_.clear();
  retries_.clear();
  waiting_.clear();
  busy_.clear();
  taken_before_restart_ = {held.begin(), held.end()};
  erase_if(firsts_, [this](const auto& first) { return !taken_before_restart_.contains(first.first); });
  for (const auto& [address, lane] : firsts_) busy_.insert(lane);
}

std::optional<Delivery> Feed::take(Time now, int& budget) {
  awaits_page_ = false;
  for (; next_retry() <= now; retries_.erase(retries_.begin())) give_back(retries_.begin()->second);
  if (auto delivery = take_returned(now); delivery || awaits_page_) return delivery;
  return take_new(now, budget);
}

std::optional<Delivery> Feed::take_returned(Time now) {
  while (!returned_.empty()) {
    auto delivery = read(returned_.front());
    if (!delivery) break;
    returned_.pop_front();
    if (!is_wanted(*delivery)) {
      settled(delivery->address);
    } else if (is_due(*delivery, now)) {
      return delivery;
    }
  }
  return std::nullopt;
}

std::optional<Delivery> Feed::take_new(Time now, int& budget) {
  while (retries_.size() < kMaxRetries && budget-- > 0) {
    auto delivery = take_oldest_head();
    if (!delivery) break;
    if (taken_before_restart_.erase(delivery->address) > 0) continue;
    if (is_wanted(*delivery) && enters_lane(*delivery) && is_due(*delivery, now)) return delivery;
  }
  return std::nullopt;
}

std::optional<Delivery> Feed::take_oldest_head() {
  // In queue order, nothing in a queue can pass its first message, so there is no point in looking ahead.
  const bool may_look_ahead = !group_.settings.queue_order() && waiting_.size() < kLookAhead;
  while (cursors_.size() < topic_.queues.size()) cursors_.push_back({.next = topic_.queues[cursors_.size()].begin()});
  Cursor* oldest = nullptr;
  std::uint64_t lowest_ordinal = UINT64_MAX;
  for (std::size_t queue = 0; queue < cursors_.size(); ++queue) {
    Cursor& cursor = cursors_[queue];
    if (!cursor.head && cursor.next < topic_.queues[queue].end()) {
      cursor.next = progress_.first_unsettled(cursor.next);
      if (cursor.next < topic_.queues[queue].end()) cursor.head = read(cursor.next);
    }
    if (!cursor.head || cursor.head->entry.ordinal > lowest_ordinal) continue;
    if (!may_look_ahead && busy_.contains(lane_of(*cursor.head))) continue;
    oldest = &cursor;
    lowest_ordinal = cursor.head->entry.ordinal;
  }
  if (oldest == nullptr || awaits_page_) return std::nullopt;
  oldest->next = after(oldest->next);
  return std::exchange(oldest->head, std::nullopt);
}

std::optional<Delivery> Feed::read(Address address) {
  if (topic_.gone.contains(address)) return Delivery{address};  // It is settled, and so will not be wanted.
  const auto entry = topics_.entry(address);
  const auto passes = entry ? matcher_.takes(filter_, address, *entry) : std::nullopt;
  if (!entry || !passes) {
    awaits_page_ = true;
    return std::nullopt;
  }
  Delivery delivery{.address = address, .entry = *entry, .passes_filter = *passes};
  if (topic_.holds_dead_letters()) delivery.failure = topics_.stored_entry(address).value_or(Entry{}).content;
  return delivery;
}

Feed::Lane Feed::lane_of(const Delivery& delivery) const {
  return Lane{group_.settings.queue_order() ? raw(queue_of(delivery.address)) : raw(delivery.entry.ordering)};
}

std::optional<Address> Feed::first_in_lane_of(const Delivery& delivery) const {
  const Lane lane = lane_of(delivery);
  const auto first = std::ranges::find_if(firsts_, [lane](const auto& one) { return one.second == lane; });
  return first != firsts_.end() ? std::optional(first->first) : std::nullopt;
}

bool Feed::is_wanted(const Delivery& delivery) {
  // An earlier holder's late acknowledgement may have settled it meanwhile.
  if (progress_.is_settled(delivery.address)) return false;
  if (delivery.passes_filter) return true;
  unwanted_.push_back(delivery.address);
  return false;
}

bool Feed::enters_lane(const Delivery& delivery) {
  const Lane lane = lane_of(delivery);
  if (lane == Lane{}) return true;
  const bool first = busy_.insert(lane).second;
  first ? void(firsts_.emplace(delivery.address, lane)) : void(waiting_.emplace(lane, delivery.address));
  return first;
}

bool Feed::is_due(Delivery& delivery, Time now) {
  const Retry* retry = progress_.retry_of(delivery.address);
  if (retry == nullptr) return true;
  delivery.attempt = retry->attempts + 1;
  if (retry->due > now) retries_.emplace(retry->due, delivery.address);
  return retry->due <= now;
}

void Feed::settled(Address address) {
  const auto first = firsts_.find(address);
  if (first == firsts_.end()) return;
  const Lane lane = first->second;
  firsts_.erase(first);
  const auto next = waiting_.lower_bound(lane);
  if (next == waiting_.end() || next->first != lane) {
    busy_.erase(lane);
    return;
  }
  firsts_.emplace(next->second, lane);
  give_back(next->second);
  waiting_.erase(next);
}

}  // namespace halfmq::broker
