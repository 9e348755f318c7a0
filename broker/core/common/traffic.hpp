// How many messages have been stored, delivered and failed lately, by topic and by group. A new leader starts at zero.
#pragma once

#include <array>
#include <boost/unordered/unordered_map.hpp>
#include <cstdint>
#include <map>

#include "broker/core/common/host.hpp"

namespace halfmq::broker {

// Counts messages over the last minute, hour and day.
class Meter {
 public:
  struct Sum {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
  };
  // What was counted in the `span` up to now.
  struct Reading : Sum {
    Duration span{};

    [[nodiscard]] double per_second(std::uint64_t amount) const {
      return static_cast<double>(amount) / std::chrono::duration<double>(span).count();
    }
  };

  void add(Time now, std::size_t bytes);

  // `window` is 10 s to a day. The span that is read is longer than that by up to 5 s, 5 min or 2 h.
  [[nodiscard]] Reading read(Time now, Duration window) const;
  [[nodiscard]] const Sum& total() const { return total_; }

 private:
  static constexpr std::array<Duration, 3> kSteps{std::chrono::seconds(5), std::chrono::minutes(5),
                                                  std::chrono::hours(2)};
  static constexpr std::int64_t kBuckets = 13;

  // For each step, a ring of the totals at the starts of the latest buckets, up to the one that holds `latest_`.
  std::array<std::array<Sum, kBuckets>, kSteps.size()> starts_{};
  Time latest_;
  Sum total_;
};

class Traffic {
 public:
  enum class Flow : std::uint8_t { stored, delivered, failed };

  explicit Traffic(const Host& host) : host_(host), started_at_(host.wall_time()) {}

  // A message counts as stored when it is committed. It then has no group, and nor has one that a tool reads.
  void count(Flow flow, TopicId topic, GroupId group, std::size_t bytes, Time now);

  [[nodiscard]] Meter::Reading read(Flow flow, TopicId topic, GroupId group, Duration window) const;
  // These are of the whole broker.
  [[nodiscard]] Meter::Reading read(Flow flow, Duration window) const {
    return overall_.at(raw(flow)).read(host_.now(), window);
  }
  [[nodiscard]] const Meter::Sum& total(Flow flow) const { return overall_.at(raw(flow)).total(); }
  // How many messages had been counted when the wall clock's day (in UTC) began, that many days ago.
  [[nodiscard]] std::uint64_t total_at_midnight(Flow flow, int days_ago) const;
  [[nodiscard]] Time started_at() const { return started_at_; }

 private:
  using Meters = std::array<Meter, 3>;  // By flow.

  void note_day();

  const Host& host_;
  Time started_at_;
  Meters overall_;
  boost::unordered_map<std::tuple<Flow, TopicId, GroupId>, Meter> meters_;
  std::map<std::chrono::sys_days, std::array<std::uint64_t, 3>> midnights_;
  Time next_day_;  // By the broker's clock.
};

}  // namespace halfmq::broker
