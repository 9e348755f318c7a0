#pragma once

#include <boost/asio/io_context.hpp>

#include "client/connection/leader_choice.hpp"
#include "client/connection/node_poll.hpp"

namespace halfmq::client {

// Asks all known nodes side by side, again and again, until one of them leads or can relay. Destroying it ends the
// search, which the callbacks may do.
class LeaderSearch {
 public:
  struct Callbacks {
    std::function<void(const Lead&)> found;
    std::function<void(const Error&)> failed;  // Why nothing has been found so far.
  };

  LeaderSearch(boost::asio::io_context& loop, Trust& trust, const KnownNodes& nodes, LeaderChoice choice,
               Callbacks callbacks)
      : nodes_(nodes), choice_(std::move(choice)), callbacks_(std::move(callbacks)) {
    for (const wire::Endpoint& node : nodes.all())
      polls_.push_back(poll_node(loop, trust, node, {}, std::bind_front(&LeaderSearch::take, this, node)));
  }

 private:
  void take(const wire::Endpoint& node, const Result<wire::Cluster>& answer) {
    const Callbacks callbacks = callbacks_;
    if (!answer) {
      // What a node says of the cluster tells more than that another node is down.
      if (nodes_.is_given(node) && !has_reason_) callbacks.failed(answer.error());
    } else if (const auto lead = choice_.answered(node, answer.value(), Clock::now())) {
      callbacks.found(*lead);
    } else if (!answer->problem().empty() && (nodes_.is_given(node) || nodes_.is_ours(answer.value()))) {
      has_reason_ = true;
      callbacks.failed({ErrorCode::unavailable, answer->problem()});
    }
  }

  const KnownNodes& nodes_;
  LeaderChoice choice_;
  Callbacks callbacks_;
  std::vector<NodePoll> polls_;
  bool has_reason_ = false;
};

}  // namespace halfmq::client
