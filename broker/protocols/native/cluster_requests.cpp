#include "broker/protocols/native/cluster_requests.hpp"

#include <fmt/format.h>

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
    if (!query.with_nodes()) response.mutable_cluster()->clear_nodes();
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

std::string transfer_leadership(Engine& engine, const Caller& caller, const std::string& to) {
  caller.require_admin("transfer the leadership");
  const ClusterOptions& options = engine.node().options();
  if (options.peers.size() < 2) throw Refusal(wire::Refusal::CONFLICT, "this broker has no peers to hand over to");
  if (!to.empty() && std::ranges::count(options.peers, to) == 0) {
    throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("{} is not among the peers, which are {}", wire::in_quotes(to),
                                                        fmt::join(options.peers, ", ")));
  }
  if (to == options.address) return "";
  if (!engine.resign(to)) {
    throw Refusal(wire::Refusal::CONFLICT,
                  (to.empty() ? "no other node can" : to + " cannot") +
                      std::string(" take over: a successor has to be a follower that is reachable and has caught up"));
  }
  return "asked the leader to hand over";
}

}  // namespace halfmq::broker
