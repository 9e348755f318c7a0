#include "client/connection/leader_choice.hpp"

namespace halfmq::client {

void KnownNodes::learn(const wire::Welcome& welcome) {
  constexpr std::size_t kMostLearnt = 16;
  // A node that is down may be missing from the list, so the old ones are kept while there is room.
  if (std::exchange(broker_, welcome.broker()) != broker_ || all_.size() >= given_ + kMostLearnt) all_.resize(given_);
  for (const std::string& text : welcome.nodes()) {
    const auto node = wire::parse_endpoint(text);
    if (node && std::ranges::count(all_, *node) == 0) all_.push_back(*node);
  }
}

bool KnownNodes::is_given(const wire::Endpoint& node) const {
  return std::cmp_less(std::ranges::find(all_, node) - all_.begin(), given_);
}

std::optional<Lead> LeaderChoice::answered(const wire::Endpoint& node, const wire::Cluster& answer,
                                           Clock::time_point now) {
  if (nodes_->is_ours(answer)) {
    ours_heard_at_ = now;
  } else if (!nodes_->is_given(node) || now - ours_heard_at_ < kWaitForOurs) {
    return std::nullopt;  // Behind NAT, a learnt address can lead to any other broker.
  }
  if (doubted_ && doubted_->node == node) doubted_heard_at_ = now;
  if (!answer.problem().empty() || answer.term() < newest_term_) return std::nullopt;
  if (doubted_ && answer.term() <= doubted_->term && now - doubted_heard_at_ < kWaitForDoubted) return std::nullopt;

  // A new leader gets its own time to answer.
  if (std::exchange(newest_term_, answer.term()) < answer.term()) first_follower_at_ = now;
  if (!answer.leads() && now - first_follower_at_ < kWaitForLeader) return std::nullopt;
  return Lead{node, answer.term()};
}

}  // namespace halfmq::client
