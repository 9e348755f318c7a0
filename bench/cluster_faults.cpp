#include "bench/cluster_faults.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <fstream>
#include <thread>

#include "bench/harness/tally.hpp"

namespace halfmq::bench {

ClusterFaults::ClusterFaults(harness::BrokerCluster& cluster)
    : cluster_(cluster),
      probe_(Producer::connect(
                 {.connection = {.server = cluster.addresses(), .timeout = std::chrono::minutes(1), .log = nullptr},
                  .group = "probe"})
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
  const auto nothing = [](std::size_t) {};
  const auto wipe = [this](std::size_t node) { cluster_.wipe(node); };
  const auto wipe_and_kill = [this](std::size_t node) {
    cluster_.wipe(node);
    std::ignore =
        harness::wait_until([&] { return cluster_[node].process().output().find("it copies") != std::string::npos; });
    std::this_thread::sleep_for(std::chrono::milliseconds(random_() % 20));
    cluster_[node].process().signal(SIGKILL);
  };
  const auto remove = [this](std::size_t node) {
    Admin::connect({cluster_.addresses()})->remove_node(cluster_.peer_address(node)).value();
  };
  const auto add_again = [this](std::size_t node) {
    if (!harness::wait_until([&] { return cluster_.status(node)->problem.find("removed") != std::string::npos; }))
      throw std::runtime_error("a node that was removed has not left");
    cluster_.wipe(node);
  };
  const auto damage = [this](std::size_t) {
    if (!harness::wait_until(flip_bit(random_() % cluster_.size())))
      throw std::runtime_error("damage has not been mended");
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
          {"transfer", true, transfer, nothing},
          {"leader wiped", true, send(SIGKILL), wipe},
          {"bit flipped", false, nothing, damage},
          {"follower killed in a copy", false, nothing,
           [=](std::size_t node) {
             wipe_and_kill(node);
             restart(node);
           }},
          {"leader removed", true, remove, add_again},
          {"follower removed", false, remove, add_again}};
}

std::function<bool()> ClusterFaults::flip_bit(std::size_t node) {
  std::vector<std::filesystem::path> segments;
  for (const auto& entry : std::filesystem::directory_iterator(cluster_[node].data_dir() / "log")) {
    if (entry.path().extension() == ".log") segments.push_back(entry.path());
  }
  std::ranges::sort(segments);
  // The newest segment's first batch was synced before the file got its name, and has at least these bytes.
  const std::filesystem::path path = segments.at(segments.size() - std::min<std::size_t>(segments.size(), 2));
  std::error_code gone;
  const std::uintmax_t size = segments.size() > 1 ? std::filesystem::file_size(path, gone) : 100;
  const auto offset = static_cast<std::streamoff>(random_() % size);
  const auto byte_there = [=] { return std::ifstream(path, std::ios::binary).seekg(offset).get(); };
  const int flipped = byte_there() ^ 1;
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(offset).put(static_cast<char>(flipped));
  const auto times_mended = [this, node] { return cluster_[node].process().output().rfind("mended it"); };
  return [=, before = times_mended()] { return byte_there() != flipped || times_mended() != before; };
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
    const auto at = [&sorted = waits](std::size_t percent) {
      return std::lround(sorted[(sorted.size() - 1) * percent / 100]);
    };
    kinds[name] = {{"count", waits.size()}, {"p50", at(50)}, {"p90", at(90)}, {"max", at(100)}};
  }
}

}  // namespace halfmq::bench
