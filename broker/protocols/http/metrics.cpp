#include "broker/protocols/http/metrics.hpp"

#include <fmt/format.h>

#include "broker/engine/cluster_view.hpp"

namespace halfmq::broker::http {
namespace {

constexpr int kSeriesPerStep = 1024;

std::string family(std::string_view name, std::string_view help, std::string_view type = "gauge") {
  return fmt::format("# HELP halfmq_{0} {1}\n# TYPE halfmq_{0} {2}\n", name, help, type);
}

std::string histogram_of(const storage::SyncTimes& times) {
  std::string text = family("sync_duration_seconds", "The time to write and sync a batch.", "histogram");
  const auto add = [&](std::string_view suffix, auto value) {
    text += fmt::format("halfmq_sync_duration_seconds_{} {}\n", suffix, value);
  };
  std::uint64_t so_far = 0;
  for (std::size_t bucket = 0; const double bound : storage::SyncTimes::kBounds)
    add(fmt::format(R"(bucket{{le="{}"}})", bound), so_far += times.buckets.at(bucket++));
  add(R"(bucket{le="+Inf"})", times.count());
  add("sum", times.seconds);
  add("count", times.count());
  return text;
}

// The characters of a peer's address need no escaping.
std::string series_of_peers(const wire::Cluster& cluster) {
  std::string up = family("cluster_peer_up", "1 if this node can reach that one.");
  std::string lags = family("cluster_peer_lag_bytes", "How far that node's log is behind the furthest.");
  for (const auto& node : cluster.nodes()) {
    if (node.peer().empty()) continue;
    up += fmt::format("halfmq_cluster_peer_up{{peer=\"{}\"}} {:d}\n", node.peer(),
                      node.role() != wire::Cluster::UNREACHABLE);
    lags += fmt::format("halfmq_cluster_peer_lag_bytes{{peer=\"{}\"}} {}\n", node.peer(), node.lag_bytes());
  }
  return up + lags;
}

}  // namespace

Scrape::Scrape(Engine& engine, const ServerFacts& facts) {
  if (engine.stage() == Engine::Stage::serving) {
    core_ = &engine.core();
    lags_ = family("group_lag_messages", "Messages of a topic that a group has not settled.");
    ages_ = family("group_oldest_unacknowledged_seconds", "The age of the oldest of those messages, or 0.");
    letters_ = family("group_dead_letters", "A group's dead letters.");
    topics_ = family("topic_messages_total", "Messages that have become visible in a topic.", "counter");
  }
  for (const Figure& figure : (core_ != nullptr ? take_stats : take_node_stats)(engine, facts)) {
    totals_ += family(figure.name, figure.help, figure.name.ends_with("_total") ? "counter" : "gauge");
    totals_ += fmt::format("halfmq_{} {}\n", figure.name, figure.value);
  }
  totals_ += histogram_of(engine.log().sync_times()) + series_of_peers(describe_cluster(engine));
}

// Labels hold only names, whose characters need no escaping.
bool Scrape::advance() {
  if (core_ == nullptr) return true;
  require_ages_loaded();
  int done = 0;
  const auto& groups = core_->state().groups().all();
  for (auto next = groups.upper_bound(last_group_); next != groups.end() && done < kSeriesPerStep; ++next, ++done) {
    last_group_ = next->first;
    add_group(next->second);
  }
  const auto& topics = core_->state().topics().all();
  for (auto next = topics.upper_bound(last_topic_); next != topics.end() && done < kSeriesPerStep; ++next, ++done) {
    last_topic_ = next->first;
    topics_ += fmt::format("halfmq_topic_messages_total{{topic=\"{}\"}} {}\n", next->first, next->second.size);
  }
  return done < kSeriesPerStep;
}

// This asks for all the index pages that the next step needs, so that they load side by side.
void Scrape::require_ages_loaded() const {
  const auto& groups = core_->state().groups().all();
  bool is_loading = false;
  auto next = groups.upper_bound(last_group_);
  for (int done = 0; next != groups.end() && done < kSeriesPerStep; ++next, ++done) {
    for (const auto& [id, progress] : next->second.progress)
      is_loading = !core_->admin().health.oldest_unacknowledged(progress) || is_loading;
  }
  if (is_loading) throw NotLoaded();
}

void Scrape::add_group(const Group& group) {
  // A broadcast consumer's own group has a new name each time, and would leave a series behind.
  if (!group.broadcast_of.empty()) return;
  const Time now = core_->pull().host.wall_time();
  for (const auto& [id, progress] : group.progress) {
    const std::string labels = fmt::format(R"({{group="{}",topic="{}"}})", group.name, progress.topic->name);
    lags_ += fmt::format("halfmq_group_lag_messages{} {}\n", labels, progress.backlog());
    if (const auto oldest = core_->admin().health.oldest_unacknowledged(progress)) {
      const std::chrono::duration<double> age = now - std::min(*oldest, now);
      ages_ += fmt::format("halfmq_group_oldest_unacknowledged_seconds{} {}\n", labels, age.count());
    }
  }
  const Topic* letters = core_->state().topics().find(dead_letter_topic_of(group.name));
  letters_ += fmt::format("halfmq_group_dead_letters{{group=\"{}\"}} {}\n", group.name,
                          letters != nullptr ? letters->kept() : 0);
}

}  // namespace halfmq::broker::http
