#include "broker/raft/peers.hpp"

#include <fmt/core.h>

#include "proto/text.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMaxStrangers = 64;
constexpr Duration kLargestSkew = std::chrono::seconds(1);

// Empty if the two can be in one cluster.
std::string disagreement(const peer::Frame& theirs, const peer::Frame& own) {
  if (theirs.group() != own.group() || theirs.presence().version() != own.presence().version()) {
    return fmt::format("it speaks version {} of the peer protocol, and this node {}", theirs.presence().version(),
                       own.presence().version());
  }
  for (const auto& setting : own.presence().settings()) {
    const auto& others = theirs.presence().settings();
    const auto other = std::ranges::find(others, setting.name(), &peer::Presence::Setting::name);
    if (other != others.end() && other->value() == setting.value()) continue;
    return fmt::format("its {} is {}, and this node's is {}; they must be the same", setting.name(),
                       other != others.end() ? wire::in_quotes(other->value()) : "missing",
                       wire::in_quotes(setting.value()));
  }
  if (theirs.cluster() != 0 && own.cluster() != 0 && theirs.cluster() != own.cluster()) {
    return fmt::format(
        "it has the data of cluster {:016x}, and this node that of {:016x}; a node can only join with an "
        "empty data directory",
        theirs.cluster(), own.cluster());
  }
  return "";
}

}  // namespace

Peers::Peers(const std::vector<std::string>& others, Host& host, Duration patience) : host_(host), patience_(patience) {
  for (const std::string& address : others) peers_[address];
}

bool Peers::hear(const peer::Frame& frame, const peer::Frame& own) {
  const std::string problem = disagreement(frame, own);
  const auto found = peers_.find(frame.from());
  if (found == peers_.end()) {
    if (strangers_.size() < kMaxStrangers && strangers_.insert(frame.from().substr(0, wire::kKiB)).second) {
      host_.warn(fmt::format("refused the node {}: {}", wire::in_quotes(frame.from()),
                             problem.empty() ? "it is not among the other nodes in --peers" : problem));
    }
    return false;
  }
  Peer& peer = found->second;
  if (!problem.empty() && problem != peer.problem)
    host_.warn(fmt::format("refused the node {}: {}", frame.from(), problem));
  const bool was_heard = is_heard(peer);
  peer = {frame.node(), frame.cluster(), frame.presence(), host_.elapsed(), problem, peer.is_clock_off};
  if (was_heard) check_clock(frame.from(), peer);
  return !was_heard;
}

// A frame that has waited in a buffer would make its sender's clock look slow, so only the slower node warns.
void Peers::check_clock(const std::string& address, Peer& peer) {
  const std::int64_t own = unix_ms(host_.wall_time());
  const Duration ahead{std::max(peer.presence.wall_time(), own) - own};
  if (ahead < kLargestSkew / 2) peer.is_clock_off = false;
  if (ahead < kLargestSkew || std::exchange(peer.is_clock_off, true)) return;
  host_.warn(
      fmt::format("the clock of node {} is {} ms ahead of this one's, so a failover would move delays by as much",
                  address, ahead.count()));
}

void Peers::lost(const std::string& address) {
  if (const auto found = peers_.find(address); found != peers_.end()) found->second.heard_at.reset();
}

bool Peers::accepts(const peer::Frame& frame, std::uint64_t own_cluster) const {
  const auto found = peers_.find(frame.from());
  return found != peers_.end() && found->second.problem.empty() && frame.node() != 0 &&
         found->second.id == frame.node() &&
         (own_cluster == 0 || frame.cluster() == 0 || frame.cluster() == own_cluster);
}

const std::string* Peers::address_of(std::uint64_t id) const {
  const auto found = std::ranges::find_if(
      peers_, [&](const auto& peer) { return id != 0 && peer.second.id == id && peer.second.problem.empty(); });
  return found != peers_.end() ? &found->first : nullptr;
}

}  // namespace halfmq::broker
