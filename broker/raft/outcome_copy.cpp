#include "broker/raft/outcome_copy.hpp"

#include "backup/files.hpp"
#include "broker/replica/outcome_rows.hpp"
#include "broker/state/base/rows.hpp"

namespace halfmq::broker {

OutcomeCopy::OutcomeCopy(storage::Index& index, storage::Worker& worker, const Peers& peers, Host& host,
                         Duration patience, Scrubber::Send send)
    : index_(index),
      worker_(worker),
      peers_(peers),
      host_(host),
      patience_(patience),
      send_(std::move(send)),
      is_needed_(!peers.all().empty() && index.get(storage::row_key(kLacksOutcomesRow)).has_value()) {}

// The keys differ from node to node, so the next node begins again.
void OutcomeCopy::advance() {
  if (!is_needed_ || peers_.all().empty() || host_.elapsed() < ask_another_at_) return;
  const auto next = peers_.all().upper_bound(source_);
  source_ = (next != peers_.all().end() ? next : peers_.all().begin())->first;
  if (peers_.is_reachable(source_)) ask("");
}

void OutcomeCopy::ask(const std::string& from) {
  PeerFrame frame;
  peer::Fetch& fetch = *frame.head.mutable_fetch();
  fetch.set_serial(serial_ = host_.random() | 1U);
  fetch.set_position(UINT64_MAX);
  fetch.set_outcomes_from(from);
  fetch.set_is_for_mending(true);
  ask_another_at_ = host_.elapsed() + patience_;
  send_(source_, std::move(frame));
}

void OutcomeCopy::take(const peer::Chunk& chunk) {
  if (serial_ == 0 || chunk.serial() != serial_ || chunk.lacks_outcomes()) return;
  serial_ = 0;
  ask_another_at_ = kForever;
  const bool is_last = chunk.outcomes_size() < backup::kRowsPerPage;
  worker_.run(
      [this, is_last, rows = chunk.outcomes()] {
        import_outcomes(index_, rows);
        if (is_last) index_.write({{storage::row_key(kLacksOutcomesRow), std::nullopt}});
      },
      [this, is_last, next = is_last ? "" : chunk.outcomes().rbegin()->key() + '\0'] {
        is_needed_ = !is_last;
        if (is_needed_) ask(next);
      });
}

}  // namespace halfmq::broker
