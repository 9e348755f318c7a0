#include "broker/core/common/traffic.hpp"

#include <algorithm>

namespace halfmq::broker {

void Meter::add(Time now, std::size_t bytes) {
  if (now > latest_) {
    for (std::size_t ring = 0; ring < kSteps.size(); ++ring) {
      const std::int64_t current = now.time_since_epoch() / kSteps.at(ring);
      const std::int64_t last = std::max(latest_.time_since_epoch() / kSteps.at(ring), current - kBuckets);
      for (std::int64_t bucket = last + 1; bucket <= current; ++bucket)
        starts_.at(ring).at(static_cast<std::size_t>(bucket % kBuckets)) = total_;
    }
    latest_ = now;
  }
  ++total_.messages;
  total_.bytes += bytes;
}

Meter::Reading Meter::read(Time now, Duration window) const {
  std::size_t ring = 0;
  while (window > kSteps.at(ring) * (kBuckets - 1)) ++ring;
  const std::int64_t bucket = (now - window).time_since_epoch() / kSteps.at(ring);
  const Time from{bucket * kSteps.at(ring)};
  const Sum& start = from > latest_ ? total_ : starts_.at(ring).at(static_cast<std::size_t>(bucket % kBuckets));
  return {{total_.messages - start.messages, total_.bytes - start.bytes}, now - from};
}

void Traffic::count(Flow flow, TopicId topic, GroupId group, std::size_t bytes, Time now) {
  if (now >= next_day_) note_day();
  overall_.at(raw(flow)).add(now, bytes);
  meters_[{flow, topic, group}].add(now, bytes);
}

void Traffic::note_day() {
  using std::chrono::days;
  const auto today = std::chrono::floor<days>(host_.wall_time());
  next_day_ = host_.now() + (today + days(1) - host_.wall_time());
  midnights_.emplace(
      today, std::array{overall_[0].total().messages, overall_[1].total().messages, overall_[2].total().messages});
  std::erase_if(midnights_, [&](const auto& midnight) { return midnight.first < today - days(1); });
  // This forgets the topics and groups that have been deleted.
  erase_if(meters_, [&](const auto& meter) { return meter.second.read(host_.now(), days(1)).messages == 0; });
}

Meter::Reading Traffic::read(Flow flow, TopicId topic, GroupId group, Duration window) const {
  const auto found = meters_.find({flow, topic, group});
  return (found != meters_.end() ? found->second : Meter()).read(host_.now(), window);
}

std::uint64_t Traffic::total_at_midnight(Flow flow, int days_ago) const {
  using std::chrono::days;
  const auto first_since = midnights_.lower_bound(std::chrono::floor<days>(host_.wall_time()) - days(days_ago));
  return first_since != midnights_.end() ? first_since->second.at(raw(flow)) : total(flow).messages;
}

}  // namespace halfmq::broker
