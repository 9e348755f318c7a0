#include "broker/core/pull/puller.hpp"

namespace halfmq::broker {
namespace {

// A pull that no event will wake is repeated this often. No retry has a shorter delay.
constexpr Duration kLookAgain = std::chrono::seconds(1);

}  // namespace

Puller::~Puller() {
  for (auto& [topic, wish] : wishes_) core_.filters.keep_for_return(group_, topic, std::move(wish.registration));
}

void Puller::want(const std::string& topic, const record::Terms& filter) {
  std::string encoded = filter.SerializeAsString();
  if (const auto last = wishes_.find(topic); last != wishes_.end() && last->second.filter == encoded) return;
  wishes_.erase(topic);  // Drop the old filter first, or the member would seem to differ from itself.
  wishes_[topic] = {std::move(encoded), core_.filters.want(group_, topic, filter)};
}

Pulled Puller::read(const Topic& topic, const Queue& queue, Address from, const Terms& terms, Scan& scan) {
  const record::Terms filter = terms.filter != nullptr ? *terms.filter : record::Terms();
  const Filter own_filter(filter);
  Filter group_filter;
  Offsets::Reading reading{&topic, &own_filter};
  if (from > queue.end() && terms.chooses_offsets) return {Pulled::Kind::moved, queue.size};
  if (terms.broker_keeps_offsets) {
    Cursor& own = cursor(topic);
    if (terms.filter != nullptr) {
      const record::Terms wanted = core_.filters.of_group(own.group(), own.progress(), filter);
      own.set_filter(wanted);
      if (wanted.filters_differ()) reading.wanted = &(group_filter = Filter(wanted));
    } else if (!core_.filters.is_agreed(own.group(), own.progress())) {
      return {Pulled::Kind::unknown_filter};
    }
    if (!own.may_read_from(queue, from)) return {Pulled::Kind::moved, offset_of(own.offset(queue))};
    reading.progress = &own.progress();
    reading.offset = own.offset(queue);
  } else if (from > queue.end()) {
    return {Pulled::Kind::moved, 0};
  }

  if (is_held_back(reading.progress)) return look_again_soon(offset_of(from));
  if (from == queue.end()) return {Pulled::Kind::wait, offset_of(from), from};
  const Address next = core_.offsets.read(reading, queue, from, scan);
  // The next message is for another member, or for this one once its filter has changed.
  if (next == from) return look_again_soon(offset_of(from));
  count_deliveries(scan);
  return {Pulled::Kind::read, offset_of(next)};
}

Pulled Puller::read_retries(std::uint64_t from, Scan& scan, std::vector<std::uint64_t>& offsets) {
  RetryQueue& queue = retry_queue();
  queue.refresh(core_.host.now());
  if (from > queue.end()) return {Pulled::Kind::moved, queue.begin()};
  Pulled later = look_again_soon(from);
  if (is_held_back(nullptr)) return later;
  later.look_again = std::min(later.look_again, queue.next_due());
  if (from == queue.end()) return later;
  const std::uint64_t next = queue.read(from, scan, offsets);
  count_deliveries(scan);
  return {Pulled::Kind::read, next};
}

bool Puller::is_held_back(const Progress* progress) const {
  const Group* group = core_.state.groups().find(group_);
  if (core_.state.is_held() || (group != nullptr && group->settings.paused())) return true;
  // Retries that are still in their queue do not count, since only reading on can settle them.
  return progress != nullptr &&
         std::min<std::uint64_t>(progress->retries.size(), progress->aside.size()) >= Feed::kMaxRetries;
}

void Puller::count_deliveries(const Scan& scan) const {
  const Group* group = core_.state.groups().find(group_);
  const Time now = core_.host.now();
  for (const Found& found : scan.found) {
    core_.traffic.count(Traffic::Flow::delivered, core_.state.topics().owner_of(found.address)->id(),
                        group != nullptr ? group->id : GroupId{}, found.entry.content.size, now);
  }
}

Pulled Puller::look_again_soon(std::uint64_t from) const {
  return {.kind = Pulled::Kind::wait, .next = from, .look_again = core_.host.now() + kLookAgain};
}

void Puller::send_back(const Topic& topic, Address address, const Retries& retries) {
  const Cursor& own = cursor(topic);
  const std::int64_t failed = core_.offsets.failed_attempts(own.group(), own.progress(), address);
  RetryQueue& queue = retry_queue();
  core_.offsets.send_back(own.group(), topic, address,
                          failed < retries.most ? std::optional(retries.delay(failed)) : std::nullopt);
  queue.sent_back(address);
}

void Puller::withhold(const Topic& topic, Address address) {
  const Group* group = core_.state.groups().find(group_);
  const Progress* progress = group != nullptr ? group->progress_in(topic.id()) : nullptr;
  if (progress == nullptr) return;
  core_.failures.withhold(*group, *progress, address, true);
  if (const auto queue = core_.retry_queues.find(group_)) queue->sent_back(address);
}

Cursor& Puller::cursor(const Topic& topic) {
  return cursors_.try_emplace(topic.name, core_, core_.catalog.group_to_use(group_), topic).first->second;
}

RetryQueue& Puller::retry_queue() {
  const Group& group = core_.catalog.group_to_use(group_);
  if (!retries_) retries_ = core_.retry_queues.open(core_, group);
  return *retries_;
}

Cursor* Puller::find_cursor(std::string_view topic) {
  const auto found = cursors_.find(topic);
  return found != cursors_.end() ? &found->second : nullptr;
}

void Puller::leave_topics_if(const std::function<bool(const std::string&)>& is_left) {
  std::erase_if(cursors_, [&](const auto& cursor) { return is_left(cursor.first); });
}

}  // namespace halfmq::broker
