#include "broker/protocols/native/cluster_requests.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "broker/engine/cluster_view.hpp"
#include "broker/protocols/native/response_writer.hpp"
#include "broker/state/base/refusal.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

std::string frame_of(const wire::Response& response) {
  std::string frame;
  wire::append_frame(frame, response);
  return frame;
}

void require_node(const Node& node, const std::string& address) {
  if (node.options().peers.empty()) throw Refusal(wire::Refusal::CONFLICT, "this broker is not part of a cluster");
  std::set<std::string> all{node.options().address};
  for (const auto& [other, peer] : node.peers().all()) all.insert(other);
  if (all.contains(address)) return;
  throw Refusal(wire::Refusal::NOT_FOUND,
                fmt::format("{} is not among the peers, which are {}", wire::in_quotes(address), fmt::join(all, ", ")));
}

}  // namespace

std::string answer_cluster_query(const Engine& engine, Caller& caller, const wire::Request& request,
                                 std::string& complaint) {
  const wire::ClusterQuery& query = request.cluster_query();
  wire::Response response;
  response.set_call(request.call());
  try {
    if (query.with_nodes()) {
      caller.sign_in(query.user(), query.password());
      caller.require_monitor();
    }
    *response.mutable_cluster() = describe_cluster(engine);
    if (!query.with_nodes()) {
      response.mutable_cluster()->clear_nodes();
      response.mutable_cluster()->clear_elections();
      response.mutable_cluster()->clear_last_backup_at();
    }
  } catch (const Refusal& refusal) {
    describe(refusal, response);
    complaint = refusal.what();
  } catch (const TooSoon&) {
    describe(Refusal(wire::Refusal::UNAVAILABLE, "too many sign-ins from this address have failed"), response);
  }
  return frame_of(response);
}

std::string no_leader_frame(const Engine& engine) {
  const std::string problem = why_unavailable(engine);
  wire::Response response;
  describe(Refusal(wire::Refusal::UNAVAILABLE, problem.empty() ? "the leader does not answer" : problem), response);
  return frame_of(response);
}

void introduce_cluster(const Engine& engine, const Caller& caller, wire::Welcome& welcome) {
  const Node& node = engine.node();
  if (node.peers().all().empty()) return;
  welcome.set_term(node.status().term);
  welcome.set_is_relayed(caller.origin().is_relayed);
  welcome.add_nodes(node.options().client_address);
  for (const auto& [address, peer] : node.peers().all()) {
    if (peer.problem.empty() && !peer.presence.client_address().empty())
      welcome.add_nodes(peer.presence.client_address());
  }
}

std::string remove_node(Engine& engine, const Caller& caller, const std::string& address) {
  caller.require_admin("remove a node");
  const Node& node = engine.node();
  const record::Members& members = engine.core().state().members();
  if (!node.peers().all().contains(address) &&
      std::ranges::count(members.removed(), address, &ClusterMember::address) > 0 && address != node.options().address)
    return "";
  require_node(node, address);
  if (!allows(members, Feature::removing_nodes))
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("removing a node needs feature level {}; upgrade all the nodes first",
                              raw(Feature::removing_nodes)));
  engine.leader().remove_node(address);
  return "removed the node " + address;
}

std::string transfer_leadership(Engine& engine, const Caller& caller, const std::string& to) {
  caller.require_admin("transfer the leadership");
  if (engine.node().peers().all().empty())
    throw Refusal(wire::Refusal::CONFLICT, "this broker has no peers to hand over to");
  if (!to.empty()) require_node(engine.node(), to);
  if (to == engine.node().options().address) return "";
  if (!engine.resign(to)) {
    throw Refusal(wire::Refusal::CONFLICT,
                  (to.empty() ? "no other node can" : to + " cannot") +
                      std::string(" take over: a successor has to be a follower that is reachable and has caught up"));
  }
  return "asked the leader to hand over";
}

}  // namespace halfmq::broker
