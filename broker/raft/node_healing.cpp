// What a node of a cluster does when its log is too damaged to be opened. It neither votes nor serves meanwhile.
//
// All before the checkpoint is committed, and so is mended from any node. After the checkpoint, the node cannot tell
// what it has promised, so it cuts that part off and joins again under a new id. It gives nothing up until it has heard
// from a leader, since its log may otherwise be the best that is left.
#include "broker/raft/node.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::broker {

void Node::begin_healing(const storage::LogDamaged& damage) {
  const storage::Position checkpoint = checkpoint_position(disk_.index);
  const auto bases = storage::list_segments(disk_.log);
  const auto next = std::ranges::upper_bound(bases, damage.position());
  const bool is_repeat = healing_ && healing_->damage == damage.what();
  healing_ = std::make_unique<Healing>(
      Healing{.damage = damage.what(),
              .from = std::min(next == bases.begin() ? damage.position() : *std::prev(next), checkpoint),
              .until = next == bases.end() ? checkpoint : std::min(*next, checkpoint),
              .checkpoint = checkpoint,
              .is_hopeless = is_repeat || bases.empty() || bases.front() >= checkpoint});
  if (!is_repeat) {
    host_.warn(healing_->damage +
               "; this node gets it from the others, and neither votes nor serves until then. If they are lost for "
               "good, see 'halfmq-broker repair --leave-cluster'");
  }
  restart(Recovered());
}

void Node::continue_healing() {
  Healing& healing = *healing_;
  scrubber_->continue_mending();
  if (scrubber_->is_busy() || !workers_.are_idle() || !file_.is_saved() || is_stopped_ || has_left_) return;

  const bool is_hopeless = healing.is_hopeless || scrubber_->has_failed();
  const bool loses_end = is_hopeless || healing.until == healing.checkpoint;
  if (loses_end && !healing.has_new_id) {
    healing.has_new_id = std::ranges::any_of(peers_.all(), [this](const auto& peer) {
      return peers_.is_reachable(peer.second) && peer.second.presence.role() == wire::Cluster::LEADER;
    });
    return healing.has_new_id ? take_new_id() : retry_mending();
  }
  if (is_hopeless) {
    // The node file must say that a copy is under way before load() erases the log.
    return file_.get().has_copy() ? load() : void(file_.change().mutable_copy());
  }
  if (!healing.has_begun_mending) {
    healing.has_begun_mending =
        std::ranges::any_of(peers_.all(), [this](const auto& peer) { return peers_.is_reachable(peer.second); });
    if (healing.has_begun_mending) scrubber_->begin(healing.from, healing.until);
    return;
  }
  if (loses_end) storage::LogWriter(disk_.log, 0).cut(healing.checkpoint);
  load();
}

// The node that has the bytes may only have been down.
void Node::retry_mending() {
  Healing& healing = *healing_;
  if (!scrubber_->has_failed() || host_.elapsed() < healing.retry_at) return;
  healing.retry_at = host_.elapsed() + options_.scrub.patience;
  scrubber_->begin(healing.from, healing.until);
}

}  // namespace halfmq::broker
