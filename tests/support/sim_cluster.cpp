#include "tests/support/sim_cluster.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "broker/engine/cluster_view.hpp"

namespace halfmq::test {
namespace {

std::string address_of_node(std::size_t node) { return "n" + std::to_string(node); }

void require_of_cluster(bool holds, const char* otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

// Whether a message that is gone also counts as settled depends on when the state was last loaded.
std::string comparable(const broker::State& state) {
  record::Snapshot snapshot;
  wire::decode(state.snapshot(), snapshot);
  for (auto& group : *snapshot.mutable_groups()) {
    for (auto& progress : *group.mutable_progress()) {
      for (auto* ranges : {progress.mutable_settled(), progress.mutable_skipped()}) {
        broker::AddressSet all(*ranges);
        for (const auto& [first, end] : state.topics().find(broker::TopicId{progress.topic_id()})->gone.ranges())
          all.insert(first, end);
        ranges->Clear();
        all.copy_to(*ranges);
      }
    }
  }
  std::set<storage::Position> halves;
  for (const auto& [id, txn] : state.transactions().open()) halves.insert(txn.messages.front().content.position);
  std::string text = snapshot.SerializeAsString();
  for (const storage::Position half : halves) text += " " + std::to_string(raw(half));
  return text;
}

}  // namespace

SimCluster::SimCluster(std::size_t size, const broker::EngineOptions& options, std::uint32_t seed,
                       const std::function<void(std::size_t, broker::EngineOptions&)>& adjust)
    : nodes_(size) {
  for (std::size_t node = 0; node < size; ++node) {
    broker::EngineOptions own = options;
    own.cluster.timing = kTiming;
    for (std::size_t peer = 0; size > 1 && peer < size; ++peer) own.cluster.peers.push_back(address_of_node(peer));
    if (size > 1) own.cluster.address = address_of_node(node);
    if (adjust) adjust(node, own);
    nodes_[node].port = std::make_unique<Port>(*this, node);
    nodes_[node].broker = std::make_unique<SimBroker>(
        own, SimBroker::InCluster{this, nodes_[node].port.get(), std::uint64_t{seed} << 8U | node});
  }
}

void SimCluster::Port::send(const std::string& address, broker::PeerFrame frame) {
  const std::size_t to = std::stoul(address.substr(1));
  if (frame.head.has_raft()) cluster_.require_synced(node_, frame.head);
  std::string bytes;
  for (const auto& part : encode(std::move(frame))) bytes += *part;
  if (!cluster_.cuts_.contains({node_, to})) cluster_.in_flight_.push_back({node_, to, std::move(bytes)});
}

// A vote or an acknowledgement that a power loss could take back would seldom show by itself.
void SimCluster::require_synced(std::size_t node, const peer::Frame& frame) {
  const peer::Raft& message = frame.raft();
  const raft::Kind kind{message.kind()};
  if (kind == raft::Kind::vote || (kind == raft::Kind::vote_response && !message.reject())) {
    const peer::NodeFile stored = broker::read_node_file((*this)[node].disk);
    const std::uint64_t candidate = kind == raft::Kind::vote ? frame.node() : message.to();
    require_of_cluster(
        stored.term() > message.term() || (stored.term() == message.term() && stored.vote() == candidate),
        "a vote was sent before it was synced");
  }
  const storage::Log& log = (*this)[node].engine().log();
  if (const storage::Batch* batch = log.tail().at(message.index());
      kind == raft::Kind::append_response && batch != nullptr)
    require_of_cluster(message.reject() || batch->end() <= log.synced() || batch->entry.id.term > message.term() ||
                           (*this)[node].engine().node().status().term > message.term(),
                       "an entry was acknowledged before it was synced");
}

void SimCluster::check(Node& node) {
  broker::Engine& engine = node.broker->engine();
  if (const std::uint64_t term = engine.node().term_led(); term != 0 && size() > 1 && !engine.node().status().is_alone)
    require_of_cluster(leaders_.emplace(term, engine.node().id()).first->second == engine.node().id(),
                       "two leaders in a term");

  const broker::Replica& replica = engine.replica();
  const auto& [position, last] = replica.committed();
  if (size() == 1 || replica.log().segments().empty() || std::exchange(node.checked_index, last.index) == last.index)
    return;
  const std::pair entry{last.term, position};
  require_of_cluster(committed_.emplace(last.index, entry).first->second == entry,
                     "two entries are committed at an index");
  // A state that was built from a copy is whole only once it knows of the compaction that came before the copy.
  if (!compares_states_ || !replica.is_current() || position != replica.log().tail().end() ||
      replica.state().log_start() < replica.log().segments().front())
    return;
  const std::string state = comparable(replica.state());
  require_of_cluster(states_.emplace(last.index, state).first->second == state, "two states differ at an index");
}

std::optional<std::size_t> SimCluster::leader() const {
  std::optional<std::size_t> found;
  for (std::size_t node = 0; node < size(); ++node) {
    const broker::Engine& engine = nodes_[node].broker->engine();
    if (engine.stage() == broker::Engine::Stage::serving && engine.node().term_led() >= newest_term()) found = node;
  }
  return found;
}

SimBroker* SimCluster::pick_leader() {
  for (std::size_t tried = 0; tried < size(); ++tried) {
    SimBroker& node = (*this)[picks_++ % size()];
    if (node.engine().stage() == broker::Engine::Stage::serving) return &node;
  }
  return nullptr;
}

std::string SimCluster::describe() const {
  std::string text;
  for (const Node& node : nodes_) {
    const broker::Engine& engine = node.broker->engine();
    text += fmt::format("\n{}, id {:x}, term {}: {}\n", engine.node().options().address, engine.node().id(),
                        engine.node().status().term, broker::why_unavailable(engine));
    for (const auto& member : engine.node().replica().state().members().all())
      text += fmt::format("member {} {:x}{}\n", member.address(), member.id(), member.is_voter() ? "" : ", learner");
    text += node.broker->log_text();
  }
  return text;
}

void SimCluster::await(const std::function<bool()>& is_done, const char* otherwise) {
  settle();
  for (int ticks = 0; !is_done(); ++ticks) {
    if (ticks == 2000) throw std::logic_error(otherwise + describe());
    pass(kTiming.tick);
  }
}

std::size_t SimCluster::await_leader() {
  const auto is_served = [this] {
    const auto node = leader();
    return node && !nodes_[*node].is_frozen && std::ranges::any_of(nodes_, [&](const Node& other) {
             return nodes_[*node].broker->engine().node().peers().all().empty() ||
                    (broker::leader_address(other.broker->engine()) != nullptr &&
                     !cuts_.contains({*node, (*node + 1) % size()}));
           });
  };
  await(is_served, "no leader is elected");
  return leader().value_or(0);
}

bool SimCluster::is_whole() const {
  const auto knows_all = [this](const Node& node) {
    const broker::Replica& replica = node.broker->engine().replica();
    const auto is_voter = [&](const Node& other) {
      const auto* member = broker::find_member(replica.state().members(), other.broker->engine().node().id());
      return member != nullptr && member->is_voter() && !broker::is_removed(replica.state().members(), member->id());
    };
    // The checkpoint or a later entry must say so too, or a restart would forget it.
    return std::ranges::all_of(nodes_, is_voter) && replica.state().members().all_size() == static_cast<int>(size()) &&
           std::ranges::none_of(replica.log().tail().sealed(),
                                [](const auto& batch) { return batch.entry.change != 0; }) &&
           replica.log().synced() == replica.log().tail().sealed_end() &&
           (replica.log().marked() || !replica.log().tail().sealed().empty());
  };
  return leader() && std::ranges::all_of(nodes_, knows_all);
}

void SimCluster::await_whole() {
  await([this] { return is_whole(); }, "a node does not become a voter");
}

void SimCluster::hand_over(std::size_t to) {
  await_whole();
  pass(500ms);
  if (const std::size_t now = await_leader(); now != to) REQUIRE((*this)[now].engine().resign(address_of_node(to)));
  pass(100ms);
  REQUIRE(leader() == to);
}

void SimCluster::deliver(const InFlight& frame) {
  (*this)[frame.to].engine().node().receive(broker::decode_peer_frame(std::string_view(frame.bytes).substr(4)));
}

void SimCluster::handle_frame(std::size_t which, Fate fate) {
  const auto at = in_flight_.begin() + static_cast<std::ptrdiff_t>(which);
  if (fate != Fate::lost && nodes_[at->to].is_frozen) return;
  if (fate != Fate::lost) deliver(*at);
  if (fate != Fate::repeated) in_flight_.erase(in_flight_.begin() + static_cast<std::ptrdiff_t>(which));
}

void SimCluster::step(std::size_t node, std::size_t choice) {
  if (nodes_[node].is_frozen) return;
  if (size() > 1 && choice % 2 == 0) {
    (*this)[node].turn();
  } else {
    (*this)[node].step(choice / 2);
  }
  check(nodes_[node]);
}

void SimCluster::settle() {
  for (bool active = true; active;) {
    active = false;
    for (Node& node : nodes_) {
      if (node.is_frozen) continue;
      active |= node.broker->turn();
      check(node);
    }
    for (InFlight& frame : std::exchange(in_flight_, {})) {
      if (nodes_[frame.to].is_frozen) {
        in_flight_.push_back(std::move(frame));
      } else {
        deliver(frame);
        active = true;
      }
    }
  }
}

void SimCluster::move_clocks(Duration time) {
  for (Node& node : nodes_) node.broker->move_clock(time);
}

void SimCluster::pass(Duration time) {
  if (size() == 1) return (*this)[0].pass(time);
  for (settle(); time > 0ms; time -= kTiming.tick) {
    move_clocks(std::min(time, kTiming.tick));
    settle();
  }
}

void SimCluster::isolate(std::size_t node) {
  for (std::size_t other = 0; other < size(); ++other) {
    cut(node, other);
    cut(other, node);
  }
}

void SimCluster::heal() {
  cuts_.clear();
  for (Node& node : nodes_) {
    node.is_frozen = false;
    for (SimWorker* worker : {&node.broker->writer, &node.broker->reader, &node.broker->upkeep}) worker->pause(false);
  }
}

void SimCluster::reset_connections(std::size_t node) {
  for (std::size_t other = 0; other < size(); ++other) {
    if (other != node && !cuts_.contains({node, other})) (*this)[other].engine().node().lost(address_of_node(node));
  }
}

void SimCluster::lose_frames() { in_flight_.clear(); }

void SimCluster::wipe(std::size_t node) {
  (*this)[node].disk.take_over(SimDisk());
  (*this)[node].lose_power_and_restart();
  reset_connections(node);
}

}  // namespace halfmq::test
