// Who a node is, and which cluster it belongs to. A node may vote under an id only while it has all that was ever
// stored under that id, so one that has lost data, or is a copy of another, takes a new id and joins again.

#include <fmt/format.h>

#include "broker/core/common/journal.hpp"
#include "broker/raft/node.hpp"

namespace halfmq::broker {
namespace {

bool has_had_peers(const record::Members& members) {
  return members.all_size() > 0 && !members.all(0).address().empty();
}

}  // namespace

void Node::load() {
  if (file_.get().has_copy()) erase(disk_);
  if (file_.get().has_copy() && file_.get().cluster() == 0) file_.change().clear_copy();
  const bool has_joined = file_.get().cluster() != 0;
  Recovered recovered;
  try {
    recovered = recover(disk_, file_.get(), host_, replica_options_.checkpoints);
  } catch (const storage::LogDamaged& damage) {
    if (!has_joined || options_.peers.size() < 2) throw;
    return begin_healing(damage);
  }
  healing_.reset();
  const record::Members& members = recovered.state->members();
  if (feature_level_of(members) > options_.feature_level) {
    throw std::runtime_error(fmt::format("the data directory is at feature level {}, and this broker supports only {}",
                                         feature_level_of(members), options_.feature_level));
  }

  if (options_.peers.empty() && (has_joined || members.all_size() > 1)) {
    throw std::runtime_error("the data directory belongs to a node of a cluster; start it with that cluster's --peers");
  }
  // A broker that was started once without --peers, as packages do, has a log with nothing in it.
  if (!options_.peers.empty() && !has_joined && !has_had_peers(members) && !recovered.log.segments.empty() &&
      recovered.state->is_blank() && !recovered.state->is_held()) {
    file_.change().Clear();
    file_.change().mutable_copy();
    write_node_file(disk_.log, file_.get());
    erase(disk_);
    file_.change().clear_copy();
    return restart(recover(disk_, file_.get(), host_, replica_options_.checkpoints));
  }
  if (!has_joined && members.all_size() == 1 && id() != members.all(0).id()) file_.change().set_id(members.all(0).id());
  restart(std::move(recovered));
}

void Node::restart(Recovered recovered) {
  if (id() == 0) take_new_id();
  const peer::NodeFile::Copy& copy = file_.get().copy();
  if (file_.get().has_copy()) recovered.applied.last = {copy.index(), copy.term()};
  consensus_.reset();
  replica_ = std::make_unique<Replica>(disk_, workers_.get(), host_, replica_options_, std::move(recovered));
  scrubber_ =
      std::make_unique<Scrubber>(replica_->log(), peers_, host_, options_.scrub, std::bind_front(&Node::send, this));
  must_reload_ = false;
  const record::Members& members = replica_->state().members();
  peers_.follow(members);
  has_left_ = broker::has_left(members, id());
  outcome_copy_ = std::make_unique<OutcomeCopy>(disk_.index, workers_.get().upkeep, peers_, host_,
                                                options_.scrub.patience, std::bind_front(&Node::send, this));
  const bool is_only_voter = has_had_peers(members) && is_sole_voter(members, id());
  is_sure_of_id_ = !healing_ && former_address() == nullptr && (!is_only_voter || peers_.all().empty());
  restart_consensus();
}

void Node::restart_consensus() {
  consensus_ = std::make_unique<Consensus>(*replica_, file_, host_, options_.timing, [this](auto to, PeerFrame frame) {
    if (const std::string* address = peers_.address_of(to)) send(*address, std::move(frame));
  });
  if (takes_part() && status().is_alone) consensus_->campaign();
}

void Node::take_new_id() {
  file_.change().set_id(host_.random() | 1U);
  file_.change().clear_vote();
}

std::uint64_t Node::cluster() const {
  if (file_.get().cluster() != 0 || replica_->log().segments().empty()) return file_.get().cluster();
  const std::uint64_t recorded = replica_->state().members().cluster();
  return recorded != 0 ? recorded : replica_->log().id();
}

bool Node::is_founded() const {
  const record::Members& members = replica_->state().members();
  return file_.get().cluster() != 0 || has_had_peers(members) || (options_.peers.empty() && members.all_size() > 0);
}

bool Node::takes_part() const {
  return is_sure_of_id_ && !must_reload_ && !is_stopped_ && !has_left_ && (is_founded() || cluster() == 0);
}

const std::string* Node::former_address() const {
  const ClusterMember* own = find_member(replica_->state().members(), id());
  return own != nullptr && peers_.all().contains(own->address()) ? &own->address() : nullptr;
}

void Node::check_id() {
  if (is_sure_of_id_ || must_reload_ || healing_) return;
  // The directory has either moved here from that address, or been copied.
  if (const std::string* address = former_address()) {
    const Peers::Peer& other = peers_.all().at(*address);
    // A node that has moved is not waited for at its old address for ever.
    const bool is_awaited = std::ranges::count(options_.peers, *address) > 0 || !has_listened_for_a_while();
    if (!peers_.is_heard(other) && is_awaited) return;
    if (other.id == id()) return join_again("the data directory is a copy of node " + *address + "'s", cluster());
  }
  // The only voter could elect itself, so it first makes sure that the cluster has not gone on without it.
  if (is_sole_voter(replica_->state().members(), id())) {
    const auto is_voter = [&](const auto& peer) {
      return peers_.is_reachable(peer.second) && peer.second.presence.role() != wire::Cluster::LEARNER;
    };
    if (std::ranges::any_of(peers_.all(), is_voter)) return join_again(kHasGoneBack, cluster());
    if (!std::ranges::all_of(peers_.all(), [&](const auto& peer) { return peers_.is_reachable(peer.second); })) return;
  }
  is_sure_of_id_ = true;
}

void Node::join_again(const std::string& reason, std::uint64_t cluster) {
  host_.warn(reason + "; this node joins the cluster under a new id");
  file_.change().set_cluster(cluster);
  take_new_id();
  must_reload_ = true;
}

// A leader's state runs ahead, and a node that is being removed may still be needed to commit that.
void Node::follow_members() {
  const storage::LogTail& tail = replica_->log().tail();
  bool is_settled = replica_->is_current() || term_led() == 0;
  for (std::uint64_t index = replica_->committed().last.index + 1; index <= tail.last().index; ++index)
    is_settled = is_settled && tail.at(index)->entry.change == 0;
  peers_.follow(is_settled ? replica_->state().members() : peers_.members());
  if (broker::has_left(peers_.members(), id())) has_left_ = true;
  // A node whose log cannot be read must still know that it is not new.
  if (file_.get().cluster() == 0 && peers_.members().all_size() > 1) file_.change().set_cluster(cluster());
}

// One node founds the cluster alone, and the others join it. It has to hear from all of them that they are empty, or
// two empty nodes could found a cluster beside the one that has the data.
void Node::found_if_due() {
  if (is_founded() || is_stopped_) return;
  const auto is_empty = [&](const auto& peer) { return peers_.is_reachable(peer.second) && peer.second.cluster == 0; };
  if (!std::ranges::all_of(peers_.all(), is_empty)) return;
  if (cluster() == 0 && !options_.peers.empty() && options_.peers.front() != options_.address) return;

  // A node that lists only itself may be the wiped founder of a cluster that has grown since.
  if (cluster() == 0 && options_.peers.size() == 1 && !has_listened_for_a_while()) return;

  std::uint32_t level = options_.feature_level;
  for (const auto& [address, peer] : peers_.all()) level = std::min(level, feature_level_of(peer.presence));
  record::Record record;
  record.mutable_members_changed()->set_cluster(host_.random() | 1U);
  record.mutable_members_changed()->set_feature_level(std::max(level, replica_->state().members().feature_level()));
  ClusterMember& own = *record.mutable_members_changed()->add_all();
  own.set_id(id());
  own.set_address(options_.address);
  own.set_is_voter(true);
  Journal(replica_->state_to_write(), replica_->log().tail(), host_).write(record);
  restart_consensus();
}

}  // namespace halfmq::broker
