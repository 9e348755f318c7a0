// Several SimBrokers, and a network between them that the test controls. It also watches for what Raft must never
// allow.
#pragma once

#include <deque>

#include "tests/support/sim_broker.hpp"

namespace halfmq::test {

class SimCluster final : public SimSurroundings {
 public:
  static constexpr broker::RaftTiming kTiming{20ms, 2, 10};

  // The nodes have the addresses "n0", "n1" and so on. A cluster of one has no peers. `adjust` can give a node other
  // options.
  SimCluster(std::size_t size, const broker::EngineOptions& options, std::uint32_t seed = 1,
             const std::function<void(std::size_t, broker::EngineOptions&)>& adjust = nullptr);

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] SimBroker& operator[](std::size_t node) { return *nodes_.at(node).broker; }
  // The node that serves in the highest term, if any does.
  [[nodiscard]] std::optional<std::size_t> leader() const;
  // Lets time pass until there is one, and every node that is not frozen knows it.
  std::size_t await_leader();
  // Lets time pass until every node is a voter, and knows that of all the others.
  void await_whole();
  [[nodiscard]] bool is_whole() const;
  // Waits until the cluster is whole, and then has that node lead.
  void hand_over(std::size_t to);

  // Runs the nodes and delivers their frames, until nothing is left to do without time passing.
  void settle() override;
  void pass(Duration time);
  void move_clocks(Duration time);
  // For a test that chooses the order of events. The first may throw DiskFailure.
  void step(std::size_t node, std::size_t choice);
  [[nodiscard]] std::size_t frames_in_flight() const { return in_flight_.size(); }
  enum class Fate : std::uint8_t { delivered, repeated, lost };
  void handle_frame(std::size_t which, Fate fate);

  void lose_frames();

  // Frames from the one to the other are lost.
  void cut(std::size_t from, std::size_t to) { cuts_.emplace(from, to); }
  void isolate(std::size_t node);
  // A frozen node does nothing, and the frames for it wait.
  void freeze(std::size_t node, bool is_frozen = true) { nodes_.at(node).is_frozen = is_frozen; }
  // Undoes the last three, and lets paused workers go on.
  void heal();
  // Call it after a node has restarted. The others notice as they would a reset connection.
  void reset_connections(std::size_t node);
  // The node starts again with an empty disk.
  void wipe(std::size_t node);

  // For a test that makes them differ.
  void stop_comparing_states() { compares_states_ = false; }

  [[nodiscard]] SimBroker* pick_leader() override;
  [[nodiscard]] std::uint64_t newest_term() const override { return leaders_.empty() ? 0 : leaders_.rbegin()->first; }
  [[nodiscard]] std::size_t elections() const { return leaders_.size(); }

 private:
  class Port final : public broker::Network {
   public:
    Port(SimCluster& cluster, std::size_t node) : cluster_(cluster), node_(node) {}
    void send(const std::string& address, broker::PeerFrame frame) override;

   private:
    SimCluster& cluster_;
    std::size_t node_;
  };
  struct Node {
    std::unique_ptr<Port> port;
    std::unique_ptr<SimBroker> broker;
    bool is_frozen = false;
    std::uint64_t checked_index = 0;
  };
  struct InFlight {
    std::size_t from;
    std::size_t to;
    std::string bytes;
  };

  void deliver(const InFlight& frame);
  void check(Node& node);
  void require_synced(std::size_t node, const peer::Frame& frame);
  [[nodiscard]] std::string describe() const;
  void await(const std::function<bool()>& is_done, const char* otherwise);

  std::vector<Node> nodes_;
  std::deque<InFlight> in_flight_;
  std::set<std::pair<std::size_t, std::size_t>> cuts_;
  std::size_t picks_ = 0;
  bool compares_states_ = true;
  std::map<std::uint64_t, std::uint64_t> leaders_;                                  // The id of each term's.
  std::map<std::uint64_t, std::pair<std::uint64_t, storage::Position>> committed_;  // By index: a term, and an end.
  std::map<std::uint64_t, std::string> states_;                                     // By index.
};

}  // namespace halfmq::test
