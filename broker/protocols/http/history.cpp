#include "broker/protocols/http/history.hpp"

#include <boost/json/array.hpp>

#include "broker/protocols/http/stats.hpp"

namespace halfmq::broker::http {

History::Sample History::sample_now() const {
  Sample sample{.elapsed = engine_.host().elapsed()};
  const std::vector<Figure> figures = take_stats(engine_, {});
  std::ranges::transform(kNames, sample.values.begin(),
                         [&](std::string_view name) { return std::ranges::find(figures, name, &Figure::name)->value; });
  return sample;
}

void History::take_sample() {
  if (engine_.stage() != Engine::Stage::serving) return samples_.clear();
  samples_.push_back(sample_now());
  while (samples_.back().elapsed - samples_.front().elapsed > std::chrono::hours(1)) samples_.pop_front();
}

boost::json::object History::describe() const {
  std::deque<Sample> all = samples_;
  const Sample now = sample_now();
  // A rate over a moment would be mostly noise.
  if (all.size() > 1 && now.elapsed - all.back().elapsed < kStep / 2) all.pop_back();
  all.push_back(now);

  boost::json::object object;
  auto& times = object["time"].emplace_array();
  for (const Sample& sample : all)
    times.emplace_back(unix_ms(engine_.host().wall_time() - (now.elapsed - sample.elapsed)));
  for (std::size_t figure = 0; figure < kNames.size(); ++figure) {
    auto& values = object[kNames.at(figure)].emplace_array();
    for (const Sample& sample : all) values.emplace_back(sample.values.at(figure));
  }
  return object;
}

}  // namespace halfmq::broker::http
