#include "broker/core/common/time_index.hpp"

#include "broker/core/common/timers.hpp"
#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMaxKnown = 200'000;
constexpr Duration kClockTolerance = std::chrono::seconds(1);

}  // namespace

std::optional<Time> TimeIndex::visible_at(Address address) {
  const auto moment = moment_of(address);
  if (!moment || moment->stamp == kNever) return stamp_of(address);
  // The uptime since then gives the latest possible time. The true time is earlier only if the broker has been down.
  const Time latest = host_.wall_time() - (journal_.uptime() - moment->uptime) + Journal::kUptimeStep;
  const bool is_of_this_run = moment->uptime > journal_.uptime_at_start();
  const bool is_off =
      moment->stamp > latest + kClockTolerance || (is_of_this_run && moment->stamp < latest - kClockTolerance);
  return is_off ? latest : moment->stamp;
}

std::optional<Time> TimeIndex::stamp_of(Address address) {
  const auto moment = moment_of(address);
  return moment ? std::optional(moment->stamp) : std::nullopt;
}

std::optional<TimeIndex::Moment> TimeIndex::moment_of(Address address) {
  address = topics_.owner_of(queue_of(address))->gone.first_absent_from(address);
  if (topics_.owner_of(address) == nullptr) return Moment{kNever};
  if (const auto found = known_.find(address); found != known_.end()) return found->second;
  const auto entry = topics_.stored_entry(address);
  if (!entry) return std::nullopt;
  if (known_.size() >= kMaxKnown) known_ = {};
  return known_[address] = {entry->visible_at, entry->uptime};
}

std::vector<Address> TimeIndex::first_from(const Topic& topic, Time time) {
  std::vector<Address> found;
  for (const Queue& queue : topic.queues) {
    if (const auto address = search(queue, time)) found.push_back(*address);
  }
  if (found.size() < topic.queues.size()) throw NotLoaded();
  return found;
}

std::optional<Address> TimeIndex::search(const Queue& queue, Time time) {
  if (time <= Time{}) return queue.begin();
  if (time > host_.wall_time()) return queue.end();
  // Steps of powers of two probe the same messages again, however the queue has grown meanwhile.
  std::uint64_t earlier = 0;
  for (std::uint64_t step = kOffsetLimit; step > 0; step /= 2) {
    if (earlier + step > queue.size) continue;
    const auto probed = visible_at(after(queue.begin(), earlier + step - 1));
    if (!probed) return std::nullopt;
    if (*probed < time) earlier += step;
  }
  return after(queue.begin(), earlier);
}

}  // namespace halfmq::broker
