// Which node of a cluster a client should talk to. Nothing here does I/O or reads a clock.
#pragma once

#include <optional>
#include <vector>

#include "client/connection/call_table.hpp"
#include "proto/endpoint.hpp"

namespace halfmq::client {

// The addresses that the user has given, and those that the cluster has told of.
class KnownNodes {
 public:
  explicit KnownNodes(std::vector<wire::Endpoint> given) : all_(std::move(given)), given_(all_.size()) {}

  void learn(const wire::Welcome& welcome);

  [[nodiscard]] const std::vector<wire::Endpoint>& all() const { return all_; }
  [[nodiscard]] bool is_given(const wire::Endpoint& node) const;
  // Whether the answer is from the cluster that the client has last been welcomed by, or from any if there was none.
  [[nodiscard]] bool is_ours(const wire::Cluster& answer) const {
    return answer.has_peers() && (broker_ == 0 || answer.broker() == broker_);
  }

 private:
  std::vector<wire::Endpoint> all_;
  std::size_t given_;
  std::uint64_t broker_ = 0;
};

// A node that leads, or relays to the leader.
struct Lead {
  wire::Endpoint node;
  std::uint64_t term = 0;  // Zero if it is not known.
};

// Weighs the nodes' answers during one search.
class LeaderChoice {
 public:
  // A follower is chosen only if the leader has not answered within this time after it.
  static constexpr std::chrono::milliseconds kWaitForLeader{100};
  // A node that answers nothing for this long is left even if its term has not ended.
  static constexpr std::chrono::milliseconds kWaitForDoubted{1200};

  // Another broker, such as a node that was started without its peers, is chosen only if ours says nothing for this
  // long.
  static constexpr std::chrono::milliseconds kWaitForOurs{1500};

  // `doubted` is the node that the client is connected to, if it is. `nodes` must outlive this.
  LeaderChoice(const KnownNodes& nodes, std::optional<Lead> doubted, Clock::time_point now)
      : nodes_(&nodes), doubted_(std::move(doubted)), doubted_heard_at_(now), ours_heard_at_(now) {}

  // Returns the node to connect to, once there is one.
  [[nodiscard]] std::optional<Lead> answered(const wire::Endpoint& node, const wire::Cluster& answer,
                                             Clock::time_point now);

 private:
  const KnownNodes* nodes_;
  std::optional<Lead> doubted_;
  Clock::time_point doubted_heard_at_;
  Clock::time_point ours_heard_at_;
  Clock::time_point first_follower_at_ = kNoDeadline;
  std::uint64_t newest_term_ = 0;
};

}  // namespace halfmq::client
