#include "broker/raft/peers.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <set>

#include "broker/raft/membership.hpp"
#include "proto/endpoint.hpp"
#include "proto/text.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMaxStrangers = 64;
constexpr Duration kLargestSkew = std::chrono::seconds(1);

bool has_address(const google::protobuf::RepeatedPtrField<ClusterMember>& members, const std::string& address) {
  return std::ranges::count(members, address, &ClusterMember::address) > 0;
}

std::string setting_of(const peer::Presence& presence, const std::string& name) {
  const auto& settings = presence.settings();
  const auto found = std::ranges::find(settings, name, &peer::Presence::Setting::name);
  return found != settings.end() ? found->value() : "";
}

std::set<std::string> list_of(const peer::Presence& presence) {
  std::set<std::string> addresses;
  return boost::split(addresses, setting_of(presence, Peers::kListSetting), boost::is_any_of(","));
}

// While a cluster grows or shrinks, and until each node has been restarted, some lists are longer than others.
bool lists_agree(const peer::Presence& one, const peer::Presence& other, const record::Members& members) {
  std::array lists{list_of(one), list_of(other)};
  for (const record::Members* view : {&one.members(), &other.members(), &members}) {
    for (const ClusterMember& removed : view->removed()) {
      for (auto& list : lists) list.erase(removed.address());
    }
  }
  return std::ranges::includes(lists[0], lists[1]) || std::ranges::includes(lists[1], lists[0]);
}

// Empty if the two can be in one cluster.
std::string disagreement(const peer::Frame& theirs, const peer::Frame& own) {
  if (theirs.group() != own.group() || theirs.presence().version() != own.presence().version()) {
    return fmt::format("it speaks version {} of the peer protocol, and this node {}", theirs.presence().version(),
                       own.presence().version());
  }
  for (const auto& setting : own.presence().settings()) {
    const std::string value = setting_of(theirs.presence(), setting.name());
    const bool is_list = setting.name() == Peers::kListSetting;
    const bool may_grow = is_list && (theirs.cluster() != 0 || own.cluster() != 0);
    if (value == setting.value() || (may_grow && lists_agree(theirs.presence(), own.presence(), {}))) continue;
    return fmt::format(
        "its {} is {}, and this node's is {}; {}", setting.name(), wire::in_quotes(value),
        wire::in_quotes(setting.value()),
        is_list ? "they must be the same, except that a cluster grows by a longer list" : "they must be the same");
  }
  if (theirs.cluster() != 0 && own.cluster() != 0 && theirs.cluster() != own.cluster()) {
    return fmt::format(
        "it has the data of cluster {:016x}, and this node that of {:016x}; a node can only join with an "
        "empty data directory",
        theirs.cluster(), own.cluster());
  }
  for (const auto& [old, other] : {std::pair(&theirs, &own), std::pair(&own, &theirs)}) {
    const std::uint32_t level = feature_level_of(other->presence().members());
    if (level <= feature_level_of(old->presence())) continue;
    return fmt::format("the cluster is at feature level {}, and {} supports only {}; upgrade it", level,
                       old == &own ? "this node" : "that node", feature_level_of(old->presence()));
  }
  if (has_left(own.presence().members(), theirs.node())) return "it has been removed from the cluster";
  return "";
}

}  // namespace

bool has_left(const record::Members& members, std::uint64_t id) {
  return is_removed(members, id) && find_member(members, id) == nullptr;
}

Peers::Peers(std::string own_address, std::vector<std::string> listed, Host& host, Duration patience)
    : own_address_(std::move(own_address)), listed_(std::move(listed)), host_(host), patience_(patience) {
  follow({});
}

bool Peers::is_expected(const std::string& address) const {
  return address != own_address_ && !address.empty() && !listed_.empty() &&
         (has_address(members_.all(), address) ||
          (std::ranges::count(listed_, address) > 0 && !has_address(members_.removed(), address)));
}

void Peers::follow(const record::Members& members) {
  members_ = members;
  std::erase_if(strangers_, [this](const auto& stranger) { return !is_heard(stranger.second); });
  std::erase_if(peers_, [this](const auto& peer) {
    return !is_expected(peer.first) && (!is_reachable(peer.second) || has_left(members_, peer.second.id));
  });
  const auto expect = [this](const std::string& address) {
    if (is_expected(address)) peers_[address];
  };
  for (const std::string& address : listed_) expect(address);
  for (const ClusterMember& member : members_.all()) expect(member.address());
}

std::string Peers::objection_to(const peer::Frame& stranger) const {
  if (peers_.size() + 1 >= kMaxNodes) return fmt::format("a cluster has at most {} nodes", kMaxNodes);
  if (stranger.cluster() != 0) return "";  // It has joined while this node was away.
  const std::set<std::string> list = list_of(stranger.presence());
  for (const auto& [address, peer] : peers_) {
    if (!list.contains(address)) return "its --peers lacks " + address + "; a new node must list all the nodes";
    if (is_reachable(peer) && !lists_agree(stranger.presence(), peer.presence, members_)) {
      return fmt::format("its --peers disagrees with that of node {}, which is {}", address,
                         wire::in_quotes(setting_of(peer.presence, kListSetting)));
    }
  }
  return "";
}

std::map<std::string, std::string> Peers::audience() const {
  std::map<std::string, std::string> problems;
  for (const auto* nodes : {&peers_, &strangers_}) {
    for (const auto& [address, node] : *nodes) problems.emplace(address, is_heard(node) ? node.problem : "");
  }
  return problems;
}

bool Peers::hear(const peer::Frame& frame, const peer::Frame& own) {
  const std::string& address = frame.from();
  std::string problem = disagreement(frame, own);
  // Two nodes must never vote under one id.
  if (const ClusterMember* member = find_member(members_, frame.node());
      member != nullptr && member->address() != address) {
    const std::string& home = member->address();
    if (home == own_address_ ? own.node() == frame.node() : is_reachable(home) && peers_.at(home).id == frame.node())
      problem = "its data directory is a copy of node " + home + "'s; empty it";
  }
  if (!peers_.contains(address)) {
    if (address == own_address_ || !wire::is_peer_address(address)) return false;
    if (problem.empty()) problem = objection_to(frame);
    if (!problem.empty() && strangers_.size() >= kMaxStrangers) return false;
  }
  Peer& peer = (problem.empty() || peers_.contains(address) ? peers_ : strangers_)[address];
  if (!problem.empty() && problem != peer.problem) host_.warn(fmt::format("refused the node {}: {}", address, problem));
  if (const std::string& objection = frame.presence().objection();
      problem.empty() && !objection.empty() && objection != peer.presence.objection())
    host_.warn(fmt::format("node {} refuses this one: {}", address, wire::printable(objection)));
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
  return found != peers_.end() && found->second.problem.empty() && found->second.id == frame.node() &&
         (frame.node() != 0 || frame.fetch().is_for_mending()) &&
         (own_cluster == 0 || frame.cluster() == 0 || frame.cluster() == own_cluster);
}

const std::string* Peers::address_of(std::uint64_t id) const {
  const auto found = std::ranges::find_if(
      peers_, [&](const auto& peer) { return id != 0 && peer.second.id == id && peer.second.problem.empty(); });
  return found != peers_.end() ? &found->first : nullptr;
}

}  // namespace halfmq::broker
