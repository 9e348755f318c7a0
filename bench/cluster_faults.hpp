#pragma once

#include <boost/json/object.hpp>
#include <map>
#include <random>

#include "bench/harness/broker_cluster.hpp"
#include "halfmq/producer.hpp"

namespace halfmq::bench {

// Breaks a cluster in each way in turn, and times how long a client of its own then waits for a commit.
class ClusterFaults {
 public:
  explicit ClusterFaults(harness::BrokerCluster& cluster);

  // Waits until the cluster is whole, and calls `await_moment`. Then it causes the next fault, and undoes it
  // afterwards.
  void strike(const std::function<void()>& await_moment);

  // Adds "failover_ms", with the count, the median, the 90th percentile and the maximum for each kind of fault.
  void report(boost::json::object& result) const;

 private:
  struct Fault {
    const char* name;
    bool hits_leader;
    std::function<void(std::size_t node)> cause;
    std::function<void(std::size_t node)> undo;
  };

  [[nodiscard]] std::vector<Fault> all_faults();
  void cut(std::size_t node, bool sending, bool receiving);
  // Damages a byte of the node's log that every node has synced, and returns a condition that holds once it is mended
  // or deleted.
  [[nodiscard]] std::function<bool()> flip_bit(std::size_t node);

  harness::BrokerCluster& cluster_;
  Producer probe_;
  std::vector<Fault> faults_ = all_faults();
  std::size_t next_ = 0;
  std::minstd_rand random_{std::random_device{}()};
  std::map<std::string, std::vector<double>> waits_;
};

}  // namespace halfmq::bench
