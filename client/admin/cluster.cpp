#include "client/connection/channel.hpp"
#include "client/connection/convert.hpp"
#include "client/connection/node_poll.hpp"
#include "halfmq/admin.hpp"
#include "proto/text.hpp"

namespace halfmq {
namespace {

ClusterInfo cluster_info_of(const wire::Cluster& cluster) {
  ClusterInfo info{.term = cluster.term(),
                   .spare_nodes = cluster.spare_nodes(),
                   .problem = cluster.problem(),
                   .feature_level = cluster.feature_level(),
                   .is_held = cluster.is_held(),
                   .last_backup_at = client::timestamp_if_set(cluster.last_backup_at())};
  for (const auto& election : cluster.elections())
    info.elections.push_back({election.term(), election.leader(), client::timestamp(election.time())});
  for (const auto& node : cluster.nodes()) {
    const auto role = wire::Cluster::Role_IsValid(node.role()) ? node.role() : wire::Cluster::UNREACHABLE;
    info.nodes.push_back({node.peer(), static_cast<ClusterInfo::Role>(role), node.term(), node.lag_bytes(),
                          node.client_address(), node.problem(),
                          node.has_copied_percent() ? std::optional(node.copied_percent()) : std::nullopt});
  }
  return info;
}

}  // namespace

Result<ClusterInfo> cluster_status(const ConnectionOptions& options) try {
  // A node that is cut off answers as quickly as the others, and knows less.
  constexpr std::chrono::milliseconds kWaitForBetter{200};
  const std::vector<wire::Endpoint> nodes = wire::parse_endpoints(options.server);
  if (nodes.empty())
    return Error{ErrorCode::invalid, "the server " + wire::in_quotes(options.server) + " is not HOST:PORT"};
  wire::ClusterQuery query;
  query.set_with_nodes(true);
  query.set_user(options.user);
  query.set_password(options.password);

  const std::string cannot_reach = "cannot reach the broker at " + options.server + ": ";
  Result<ClusterInfo> best = Error{ErrorCode::unavailable, cannot_reach + "it does not respond"};
  auto deadline = client::deadline_after(options.connect_timeout);
  const auto take = [&](const Result<wire::Cluster>& answer) {
    const bool is_final = answer ? answer->problem().empty() : answer.error().code != ErrorCode::unavailable;
    if (answer || is_final)
      deadline = std::min(deadline, client::deadline_after(is_final ? 0 * kWaitForBetter : kWaitForBetter));
    if (answer) {
      best = cluster_info_of(answer.value());
    } else if (!best) {
      best = Error{answer.error().code, (is_final ? "" : cannot_reach) + answer.error().message};
    }
  };

  client::Trust trust(options);
  boost::asio::io_context loop(1);
  std::vector<client::NodePoll> polls;
  polls.reserve(nodes.size());
  for (const wire::Endpoint& node : nodes) polls.push_back(client::poll_node(loop, trust, node, query, take));
  while (client::Clock::now() < deadline) loop.run_one_until(deadline);
  return best;
} catch (const std::runtime_error& error) {
  return Error{ErrorCode::invalid, error.what()};
}

Status Admin::transfer_leadership(const std::string& peer) {
  wire::Request request;
  request.mutable_transfer()->set_name(peer);
  return Status(channel_->call(request, {.kind = client::CallKind::once}));
}

Status Admin::remove_node(const std::string& peer) {
  wire::Request request;
  request.mutable_remove_node()->set_name(peer);
  return Status(channel_->call(request, {.kind = client::CallKind::repeatable}));
}

}  // namespace halfmq
