#include "tests/simulator/faults.hpp"

#include "storage/log/segment_reader.hpp"

namespace halfmq::test {

void Faults::run() {
  if (cluster_.size() > 1 && luck_.one_in(4)) return run_network();
  const std::size_t node = luck_.one_in(3) ? cluster_.leader().value_or(0) : luck_.below(cluster_.size());
  try {
    const storage::Position synced = cluster_[node].engine().log().synced();
    cluster_.step(node, luck_.below(2000));
    // Cuts are too rare for a failure to meet one by chance.
    if (cluster_[node].engine().log().synced() < synced && luck_.one_in(2))
      cluster_[node].disk.fail_after(static_cast<int>(luck_.below(12)));
  } catch (const DiskFailure&) {
    crash(node);
  }
}

// Frames mostly arrive in their order. Those that are passed over are overtaken.
void Faults::run_network() {
  for (std::size_t next = 0; next < cluster_.frames_in_flight();) {
    const std::size_t before = cluster_.frames_in_flight();
    const std::uint32_t roll = luck_.below(100);
    if (roll < 85) cluster_.handle_frame(next, SimCluster::Fate::delivered);
    if (roll == 85) cluster_.handle_frame(next, SimCluster::Fate::repeated);
    if (roll == 86) cluster_.handle_frame(next, SimCluster::Fate::lost);
    if (cluster_.frames_in_flight() == before) ++next;
  }
}

void Faults::strike() {
  const std::size_t node = luck_.one_in(2) ? cluster_.leader().value_or(0) : luck_.below(cluster_.size());
  if (cluster_.size() > 1 && !luck_.one_in(3)) return strike_cluster(node);
  strike_disk(node);
}

void Faults::strike_disk(std::size_t node) {
  SimDisk& disk = cluster_[node].disk;
  const std::uint32_t roll = luck_.below(7);
  if (roll < 3) {
    // Somebody else fills the disk, or frees it.
    disk.capacity = disk.used_bytes() + (luck_.one_in(3) ? luck_.below(12'000) : 10'000'000);
  } else if (roll < 5) {
    disk.fail_after(static_cast<int>(luck_.below(8)));
  } else if (roll == 5 || cluster_.size() > 1) {
    crash(node);
  } else {
    cluster_[node].replace_leader();
  }
}

void Faults::strike_cluster(std::size_t node) {
  if (!luck_.one_in(3)) cluster_.heal();
  SimBroker& broker = cluster_[node];
  if (luck_.one_in(2)) bring_back();
  switch (luck_.below(16)) {
    case 0:
    case 1:
      return cluster_.isolate(node);
    case 2:
      for (int count = 0; count < 2; ++count) cluster_.cut(node, luck_.below(cluster_.size()));
      return;
    case 3:
      for (int count = 0; count < 2; ++count) cluster_.cut(luck_.below(cluster_.size()), node);
      return;
    case 4:
      return cluster_.freeze(node);
    case 5:
      return (luck_.one_in(3) ? broker.upkeep : broker.writer).pause();
    case 6:
      broker.engine().resign();
      return;
    case 7:
      if (!can_afford_loss()) return;
      ++wipes_;
      broker.disk.heal();
      return cluster_.wipe(node);
    case 8:
    case 9:
      return replace_leader_unawares();
    case 10:
    case 11:
    case 12:
      if (!can_afford_loss()) return;
      damage(broker);
      if (luck_.one_in(2)) crash(node);
      return;
    case 13:
      return remove(node);
    default:
      // A node that has been away may be about to cut its log, or to copy the leader's.
      for (std::size_t other = 0; other < cluster_.size(); ++other) {
        if (other != cluster_.leader() && luck_.one_in(3))
          cluster_[other].disk.fail_after(static_cast<int>(luck_.below(14)));
      }
  }
}

bool Faults::can_afford_loss() {
  for (std::size_t node = 0; node < cluster_.size(); ++node) {
    if (!cluster_[node].has_intact_log()) return false;
  }
  return cluster_.is_whole();
}

// Damage to the last write cannot be told from a power loss, so this stays before it.
void Faults::damage(SimBroker& node) {
  const storage::Log& log = node.engine().log();
  const storage::Position base = log.segments()[luck_.below(log.segments().size())];
  const auto next = log.closed_segment_after(base);
  const std::string name = storage::segment_name(base);
  if (base >= log.synced()) return;
  const std::size_t offset = luck_.below((next.value_or(log.synced()) - base) / (next ? 1 : 2));
  if (!next && storage::SegmentReader(node.disk, base)
                       .find_batch(base + storage::padded(offset + 1))
                       .value_or(storage::StoredBatch{})
                       .durable_to <= base + offset)
    return;
  has_damaged_ = true;
  if (luck_.one_in(5)) return node.disk.lose(name);
  if (next && luck_.one_in(5)) return node.disk.overwrite(name, node.disk.contents(name).substr(0, offset));
  node.disk.flip_bit(name, luck_.one_in(8) ? offset % sizeof(storage::SegmentHeader) : offset);
}

void Faults::remove(std::size_t node) {
  if (!can_afford_loss()) return;
  try {
    cluster_[cluster_.leader().value_or(0)].engine().leader().remove_node("n" + std::to_string(node));
  } catch (const broker::Refusal&) {
    return;  // Another node is out of reach.
  }
}

void Faults::bring_back() {
  for (std::size_t node = 0; node < cluster_.size(); ++node) {
    if (!cluster_[node].engine().node().has_left()) continue;
    cluster_[node].options().cluster.peers = cluster_[cluster_.size() - 1].options().cluster.peers;
    cluster_[node].disk.heal();
    cluster_.wipe(node);
  }
}

// The old leader wakes up with nothing left to commit, and is asked a question before it has heard from anybody.
void Faults::replace_leader_unawares() {
  cluster_.heal();
  for (std::size_t node = 0; node < cluster_.size(); ++node) {
    cluster_[node].disk.heal();
    cluster_[node].disk.capacity = UINT32_MAX;
  }
  const std::size_t old = cluster_.await_leader();
  SimConnection client(cluster_[old]);
  client.post(hello());
  cluster_.settle();
  cluster_.isolate(old);
  cluster_.freeze(old);
  cluster_.pass(2 * SimCluster::kTiming.election_timeout());

  wire::Request question;
  question.mutable_judge_branches()->add_serials(1);
  client.post(question);
  cluster_.freeze(old, false);
  cluster_.settle();
}

void Faults::crash(std::size_t node) {
  SimBroker& broker = cluster_[node];
  broker.disk.capacity = UINT32_MAX;
  for (;; ++crashes_) {
    if (luck_.one_in(4)) {
      broker.disk.heal();
    } else {
      broker.disk.lose_power(&luck_.engine());
    }
    if (luck_.one_in(3)) broker.disk.clear();
    if (luck_.one_in(4)) broker.disk.fail_after(static_cast<int>(luck_.below(6)));
    try {
      broker.kill_and_restart();
      break;
    } catch (const DiskFailure&) {
      continue;
    }
  }
  ++crashes_;
  broker.disk.heal();
  if (luck_.one_in(2)) cluster_.reset_connections(node);
}

void Faults::end() {
  for (std::size_t node = 0; node < cluster_.size(); ++node) crash(node);
  cluster_.heal();
}

}  // namespace halfmq::test
