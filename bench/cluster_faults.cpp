#include "bench/cluster_faults.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "bench/harness/tally.hpp"

namespace halfmq::bench {

ClusterFaults::ClusterFaults(harness::BrokerCluster& cluster)
    : cluster_(cluster),
      probe_(Producer::connect(
                 {.connection = {.server = cluster.addresses(), .timeout = std::chrono::minutes(1)}, .group = "probe"})
                 .value()) {}

void ClusterFaults::cut(std::size_t node, bool sending, bool receiving) {
  for (std::size_t other = 0; other < cluster_.size(); ++other) {
    if (sending) cluster_.cut(node, other);
    if (receiving) cluster_.cut(other, node);
  }
}

std::vector<ClusterFaults::Fault> ClusterFaults::all_faults() {
  const auto send = [this](int signal) {
    return [this, signal](std::size_t node) { cluster_[node].process().signal(signal); };
  };
  const auto restart = [this](std::size_t node) {
    const int status = cluster_[node].process().wait();
    if (status != 0 && status != 128 + SIGKILL)
      throw std::runtime_error("a node has failed: " + cluster_[node].process().errors());
    cluster_[node].start();
  };
  const auto partition = [this](bool sending, bool receiving) {
    return [=, this](std::size_t node) { cut(node, sending, receiving); };
  };
  const auto heal = [this](std::size_t) { cluster_.heal(); };
  const auto transfer = [this](std::size_t node) {
    Admin::connect({cluster_[node].address()})->transfer_leadership().value();
  };
  return {{"leader killed", true, send(SIGKILL), restart},
          {"leader frozen", true, send(SIGSTOP), send(SIGCONT)},
          {"leader cut off", true, partition(true, true), heal},
          {"follower killed", false, send(SIGKILL), restart},
          {"leader stopped", true, send(SIGTERM), restart},
          {"leader cannot send", true, partition(true, false), heal},
          {"follower frozen", false, send(SIGSTOP), send(SIGCONT)},
          {"leader cannot receive", true, partition(false, true), heal},
          {"follower cannot receive", false, partition(false, true), heal},
          {"transfer", true, transfer, [](std::size_t) {}}};
}

void ClusterFaults::strike(const std::function<void()>& await_moment) {
  const Fault& fault = faults_[next_++ % faults_.size()];
  const auto commit = [this] { probe_.prepare({{.topic = "probe"}})->commit().value(); };
  const std::size_t leader = cluster_.await_whole();
  const std::size_t follower = (leader + 1 + random_() % (cluster_.size() - 1)) % cluster_.size();
  const std::uint64_t term = cluster_.status(leader)->term;
  commit();
  await_moment();

  // A few commits can still get through after the fault, so what counts is the longest wait for one.
  auto since = Clock::now();
  const auto at_least_until = since + std::chrono::milliseconds(fault.hits_leader ? 0 : random_() % 1500);
  fault.cause(fault.hits_leader ? leader : follower);
  Clock::duration longest{};
  for (bool is_over = false; !is_over; since = Clock::now()) {
    if (since > at_least_until + std::chrono::minutes(1))
      throw std::runtime_error(std::string("no other node has taken over: ") + fault.name);
    is_over = fault.hits_leader ? cluster_.status(follower)->term > term : since >= at_least_until;
    commit();
    longest = std::max(longest, Clock::now() - since);
  }
  waits_[fault.name].push_back(std::chrono::duration<double, std::milli>(longest).count());
  fault.undo(fault.hits_leader ? leader : follower);
}

void ClusterFaults::report(boost::json::object& result) const {
  auto& kinds = result["failover_ms"].emplace_object();
  for (auto [name, waits] : waits_) {
    std::ranges::sort(waits);
    const auto at = [&waits = waits](std::size_t percent) {
      return std::lround(waits[(waits.size() - 1) * percent / 100]);
    };
    kinds[name] = {{"count", waits.size()}, {"p50", at(50)}, {"p90", at(90)}, {"max", at(100)}};
  }
}

}  // namespace halfmq::bench
