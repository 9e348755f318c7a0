#include "broker/raft/node.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace halfmq::broker {
namespace {

constexpr int kHeartbeatsPerAnnouncement = 4;
constexpr int kTimeoutsOfPause = 30;

}  // namespace

Node::Node(Disk disk, storage::Workers workers, Host& host, Network* network, const ReplicaOptions& replica,
           ClusterOptions options)
    : disk_(disk),
      workers_(workers),
      host_(host),
      network_(network),
      replica_options_(replica),
      options_(std::move(options)),
      file_(disk.log, workers_.get().writer),
      peers_(options_.address, options_.peers, host, 2 * options_.timing.election_timeout()),
      source_(disk.index, host, 10 * options_.timing.election_timeout()) {
  load();
}

std::uint64_t Node::term_led() const {
  const raft::Status now = status();
  return now.leader == id() && !is_stopped_ && !has_left_ && !is_replacing_log() ? now.term : 0;
}

peer::Frame Node::envelope() const {
  peer::Frame frame;
  frame.set_from(options_.address);
  frame.set_node(is_sure_of_id_ ? id() : 0);
  frame.set_cluster(cluster());
  return frame;
}

peer::Frame Node::presence() const {
  peer::Frame frame = envelope();
  peer::Presence& presence = *frame.mutable_presence();
  presence.set_version(kPeerProtocolVersion);
  auto settings = options_.settings;
  settings[Peers::kListSetting] = fmt::format("{}", fmt::join(options_.peers, ","));
  for (const auto& [name, value] : settings) {
    auto& setting = *presence.add_settings();
    setting.set_name(name);
    setting.set_value(value);
  }
  const raft::Status now = status();
  const auto role = now.is_voter && takes_part() ? wire::Cluster::FOLLOWER : wire::Cluster::LEARNER;
  presence.set_role(term_led() != 0 ? wire::Cluster::LEADER : role);
  presence.set_term(now.term);
  presence.set_client_address(options_.client_address);
  presence.set_synced(raw(replica_->log().synced()));
  presence.set_free_bytes(replica_->log().free_bytes());
  presence.set_wall_time(unix_ms(host_.wall_time()));
  presence.set_is_unfit(is_stopping_ || why_unfit() != nullptr);
  presence.set_feature_level(options_.feature_level);
  *presence.mutable_members() = peers_.members();
  if (!replica_->log().segments().empty()) presence.set_log_start(raw(replica_->log().segments().front()));
  presence.set_trouble(trouble());
  presence.set_is_pausing(term_led() != 0 && is_pausing_);
  presence.set_is_forming(term_led() != 0 && is_forming());
  return frame;
}

std::string Node::trouble() const {
  if (healing_) return "its log cannot be opened, and waits to be mended from the other nodes";
  if (replica_->has_diverged()) return "its state has diverged from the leader's";
  return scrubber_->has_failed() ? "its log has damage that no other node can mend" : "";
}

void Node::send(const std::string& address, PeerFrame frame) {
  frame.head.MergeFrom(envelope());
  network_->send(address, std::move(frame));
}

void Node::receive(PeerFrame frame) {
  const peer::Frame& head = frame.head;
  if (head.has_presence()) {
    if (peers_.hear(head, presence())) next_announcement_ = {};
    // A leader that can send but not receive has stepped down, and nobody need wait for it any longer.
    if (accepts(head) && head.presence().role() != wire::Cluster::LEADER && head.presence().term() == status().term)
      suspect(head.from());
    if (head.cluster() == cluster() && broker::has_left(head.presence().members(), id())) has_left_ = true;
    return check_id();
  }
  if (!accepts(head) || is_stopped_) return;
  if (head.has_chunk() && head.chunk().term() == 0) return take_mending(std::move(frame));
  if (head.has_fetch()) return take_fetch(head);
  if (!takes_part()) return;
  if (head.has_raft()) return take_raft(frame);
  if (head.has_chunk()) return take_chunk(std::move(frame));
}

void Node::lost(const std::string& address) {
  peers_.lost(address);
  suspect(address);
}

void Node::suspect(const std::string& address) {
  if (const std::string* leader = peers_.address_of(status().leader); leader == nullptr || *leader != address) return;
  const auto is_before = [&](const std::string& other) { return other != address && other < options_.address; };
  consensus_->suspect_leader(static_cast<std::size_t>(std::ranges::count_if(options_.peers, is_before)));
}

void Node::tick_if_due() {
  if (options_.peers.empty() || host_.elapsed() < next_tick_) return;
  // Missed ticks are not made up for. After a pause, the frames that have piled up must be read first.
  next_tick_ = host_.elapsed() + options_.timing.tick;
  follow_members();
  if (takes_part() && !is_leader_pausing()) consensus_->tick();
}

bool Node::is_leader_pausing() const {
  const std::string* address = peers_.address_of(status().leader);
  if (address == nullptr) return false;
  const Peers::Peer& leader = peers_.all().at(*address);
  return leader.presence.is_pausing() && leader.heard_at &&
         host_.elapsed() < *leader.heard_at + kTimeoutsOfPause * options_.timing.election_timeout();
}

void Node::advance() {
  found_if_due();
  if (must_reload_ && workers_.are_idle()) load();
  consensus_->advance();
  if (healing_) continue_healing();
  if (file_.get().has_copy()) continue_copy();
  if (!is_replacing_log()) {
    replica_->advance();
    if (term_led() == 0) replica_->collect_garbage(replica_->state().uptime());
    if (!is_stopped_) outcome_copy_->advance();
    if (!is_stopped_) scrubber_->advance(std::min(replica_->committed().position, replica_->log().synced()));
  }
  if (options_.peers.empty() || is_stopped_) return;
  fetch_if_due();
  announce();
}

void Node::announce() {
  const raft::Status now = status();
  const bool has_news =
      std::exchange(announced_, {now.term, now.leader, now.is_voter, is_stopping_, is_forming()}) != announced_;
  if (!has_news && host_.elapsed() < next_announcement_) return;
  const auto ticks = static_cast<Duration::rep>(kHeartbeatsPerAnnouncement * options_.timing.heartbeat_ticks);
  next_announcement_ = host_.elapsed() + ticks * options_.timing.tick;
  for (const auto& [address, objection] : peers_.audience()) {
    PeerFrame frame{presence(), {}};
    frame.head.mutable_presence()->set_objection(objection);
    network_->send(address, std::move(frame));
  }
  // The leader refuses messages while this disk is full, and then no write would notice that space has been freed.
  if (!has_news && !is_replacing_log() && workers_.are_idle()) replica_->log().measure();
}

Duration Node::next_deadline() const {
  if (!is_replacing_log() && replica_->has_more()) return {};
  if (is_stopped_) return kForever;
  return options_.peers.empty() ? scrubber_->next_deadline() : next_tick_;
}

void Node::stop() {
  is_stopped_ = true;
  replica_->stop();
}

}  // namespace halfmq::broker
