#include "broker/web/metrics.hpp"

#include <fmt/format.h>

#include "broker/web/census.hpp"

namespace halfmq::broker::web {
namespace {

// Labels hold only names, whose characters need no escaping.
class Exposition {
 public:
  void family(std::string_view name, std::string_view help, std::string_view type = "gauge") {
    name_ = name;
    fmt::format_to(std::back_inserter(text_), "# HELP halfmq_{0} {1}\n# TYPE halfmq_{0} {2}\n", name, help, type);
  }
  template <class Number>
  void sample(std::string_view suffix, Number value) {
    fmt::format_to(std::back_inserter(text_), "halfmq_{}{} {}\n", name_, suffix, value);
  }
  [[nodiscard]] std::string take() { return std::move(text_); }

 private:
  std::string_view name_;
  std::string text_;
};

void add_sync_times(Exposition& out, const storage::SyncTimes& times) {
  out.family("sync_duration_seconds", "The time to write and sync a batch.", "histogram");
  std::uint64_t so_far = 0;
  for (std::size_t bucket = 0; const double bound : storage::SyncTimes::kBounds)
    out.sample(fmt::format(R"(_bucket{{le="{}"}})", bound), so_far += times.buckets.at(bucket++));
  out.sample(R"(_bucket{le="+Inf"})", times.count());
  out.sample("_sum", times.seconds);
  out.sample("_count", times.count());
}

void add_groups(Exposition& out, const State& state) {
  // A broadcast consumer's own group has a new name each time, and would leave a series behind.
  const auto each_group = [&](auto visit) {
    for (const auto& [name, group] : state.groups().all()) {
      if (group.broadcast_of.empty()) visit(group);
    }
  };
  out.family("group_lag_messages", "Messages of a topic that a group has not settled.");
  each_group([&](const Group& group) {
    for (const auto& [id, progress] : group.progress) {
      const Topic& topic = state.topics().at(id);
      out.sample(fmt::format(R"({{group="{}",topic="{}"}})", group.name, topic.name), progress.backlog());
    }
  });
  out.family("group_dead_letters", "A group's dead letters.");
  each_group([&](const Group& group) {
    const Topic* letters = state.topics().find(dead_letter_topic_of(group.name));
    out.sample(fmt::format(R"({{group="{}"}})", group.name), letters != nullptr ? letters->kept() : 0);
  });
}

}  // namespace

std::string render_metrics(Engine& engine, std::size_t connections) {
  Exposition out;
  for (const Figure& figure : take_census(engine, connections)) {
    out.family(figure.name, figure.help, figure.name.ends_with("_total") ? "counter" : "gauge");
    out.sample("", figure.value);
  }
  add_sync_times(out, engine.log().sync_times());
  const State& state = engine.core().state();
  add_groups(out, state);
  out.family("topic_messages_total", "Messages that have become visible in a topic.", "counter");
  for (const auto& [name, topic] : state.topics().all()) out.sample(fmt::format(R"({{topic="{}"}})", name), topic.size);
  return out.take();
}

}  // namespace halfmq::broker::web
