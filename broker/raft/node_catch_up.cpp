// How a follower gets what the leader no longer has in memory. It fetches chunks from the leader's disk, and steps each
// as the append that the leader would have sent. Only if the leader has deleted what comes next does it start again,
// from a copy of the beginning of the leader's log.
#include <fmt/format.h>

#include "broker/raft/node.hpp"

namespace halfmq::broker {
namespace {

using raft::Kind;

// A follower whose disk is this far behind takes no more batches, and fetches them later.
constexpr std::uint64_t kMaxBacklog = 64 * wire::kMiB;
constexpr std::uint64_t kMaxBacklogToFetch = 8 * wire::kMiB;

}  // namespace

void Node::take_raft(const PeerFrame& frame) {
  const peer::Raft& message = frame.head.raft();
  const Kind kind{message.kind()};
  const bool has_log = !replica_->log().segments().empty() && !is_replacing_log();
  if (kind == Kind::append && (!has_log || replica_->backlog() > kMaxBacklog)) return;

  if (const raft::Status now = status();
      kind == Kind::heartbeat && message.to() == id() && message.term() >= now.term) {
    if (message.commit() > now.last && term_led() == 0) return join_again(kHasGoneBack, frame.head.cluster());
    is_behind_ = message.is_behind();
    if (!has_log && !is_replacing_log()) begin_copy(frame.head.cluster(), {});
  }
  consensus_->step(frame.head.node(), message, frame.batches);
}

// A chunk for mending has no term.
void Node::take_fetch(const peer::Frame& frame) {
  const bool is_for_mending = frame.fetch().is_for_mending();
  const std::uint64_t term = is_for_mending ? 0 : term_led();
  if (is_for_mending ? is_replacing_log() || replica_->log().segments().empty() : term == 0) return;
  const std::string reader = fmt::format("{} {} {}", frame.from(), is_for_mending, frame.fetch().has_outcomes_from());
  source_.serve(*replica_, reader, frame.fetch(), [this, term, to = frame.from()](PeerFrame chunk) {
    chunk.head.mutable_chunk()->set_term(term);
    send(to, std::move(chunk));
  });
}

void Node::take_mending(PeerFrame frame) {
  if (is_replacing_log() && !healing_) return;  // The files are about to go.
  outcome_copy_->take(frame.head.chunk());
  scrubber_->take(std::move(frame));
}

void Node::fetch_if_due() {
  const std::string* leader = peers_.address_of(status().leader);
  if (std::exchange(fetching_from_, status().leader) != fetching_from_) fetch_again_at_ = {};
  if (leader == nullptr || !takes_part() || host_.elapsed() < fetch_again_at_) return;
  PeerFrame frame;
  if (is_replacing_log()) {
    if (!copy_ || copy_->source() != status().leader || !workers_.are_idle()) return;
    *frame.head.mutable_fetch() = copy_->next_request();
  } else {
    if (!is_behind_ || replica_->backlog() > kMaxBacklogToFetch) return;
    fetching_after_ = replica_->committed();
    frame.head.mutable_fetch()->set_position(raw(fetching_after_.position));
  }
  frame.head.mutable_fetch()->set_serial(fetch_serial_ = host_.random() | 1U);
  fetch_again_at_ = host_.elapsed() + 6 * options_.timing.election_timeout();
  send(*leader, std::move(frame));
}

void Node::take_chunk(PeerFrame frame) {
  const peer::Chunk& chunk = frame.head.chunk();
  if (fetch_serial_ == 0 || chunk.serial() != fetch_serial_) return;
  fetch_serial_ = 0;
  // The leader needs a moment to mend its log.
  fetch_again_at_ = chunk.damage().empty() ? Duration() : host_.elapsed() + options_.timing.election_timeout();
  if (is_replacing_log()) {
    if (copy_ && copy_->source() == frame.head.node())
      copy_->take(std::move(frame), static_cast<std::uint32_t>(host_.random()));
    return;
  }

  const auto append_after = [&](storage::EntryId previous, const std::vector<storage::Batch>& batches) {
    peer::Raft append;
    append.set_to(id());
    append.set_term(chunk.term());
    append.set_index(previous.index);
    append.set_log_term(previous.term);
    append.set_commit(previous.index + batches.size());
    consensus_->step(frame.head.node(), append, batches);
  };
  is_behind_ = chunk.is_behind();
  if (storage::Position{chunk.position()} == fetching_after_.position)
    return append_after(fetching_after_.last, frame.batches);
  if (frame.batches.empty()) return;

  // This log may reach the leader's first batch without knowing that it is committed. Then it must be kept.
  const storage::EntryId first = frame.batches.front().entry.id;
  append_after(first, {});
  if (const raft::Status now = status(); now.term == chunk.term() && now.commit < first.index)
    begin_copy(frame.head.cluster(), first);
}

// From here on the node votes as if it had that entry, since it may have helped to commit those before it.
void Node::begin_copy(std::uint64_t cluster, storage::EntryId until) {
  host_.warn(until.index > 0 ? "the leader has deleted what this node lacks; replacing this node's log with a copy"
                             : "this node is empty; it copies the leader's log, and votes once it has caught up");
  file_.change().set_cluster(cluster);
  file_.change().mutable_copy()->set_index(until.index);
  file_.change().mutable_copy()->set_term(until.term);
}

void Node::continue_copy() {
  if (!workers_.are_idle() || !file_.is_saved() || !takes_part()) return;
  if (copy_ && copy_->is_done()) {
    file_.change().clear_copy();
    file_.change().set_copied_from(raw(copy_->start()));
    copy_.reset();
    is_behind_ = true;
    return load();
  }
  if (!replica_->log().segments().empty()) return restart(Recovered());
  const std::uint64_t leader = status().leader;
  if (leader == 0 || (copy_ && copy_->source() == leader && !copy_->has_failed())) return;
  copy_ = std::make_unique<LogCopy>(disk_, workers_.get().upkeep, leader, file_.get().copy().index());
  fetch_serial_ = 0;
  fetch_again_at_ = {};
}

}  // namespace halfmq::broker
