#pragma once

#include "tests/simulator/actors.hpp"
#include "tests/support/sim_cluster.hpp"

namespace halfmq::test {

// Runs the brokers in a random order, and does to them what machines and networks do.
class Faults {
 public:
  Faults(SimCluster& cluster, Luck& luck) : cluster_(cluster), luck_(luck) {}

  // Lets a node or the network do a little.
  void run();
  // Does one bad thing, or undoes some.
  void strike();
  void crash(std::size_t node);
  // Crashes every node, and leaves nothing else broken.
  void end();

  // Empties the nodes that have been removed, so that they join again.
  void bring_back();

  [[nodiscard]] bool has_damaged() const { return has_damaged_; }
  [[nodiscard]] std::size_t crashes() const { return crashes_; }
  [[nodiscard]] std::size_t wipes() const { return wipes_; }

 private:
  void run_network();
  void strike_disk(std::size_t node);
  void strike_cluster(std::size_t node);
  void replace_leader_unawares();
  // A second loss before the first has been made good is beyond the promise.
  [[nodiscard]] bool can_afford_loss();
  void damage(SimBroker& node);
  void remove(std::size_t node);

  SimCluster& cluster_;
  Luck& luck_;
  std::size_t crashes_ = 0;
  std::size_t wipes_ = 0;
  bool has_damaged_ = false;
};

}  // namespace halfmq::test
