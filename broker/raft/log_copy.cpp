#include "broker/raft/log_copy.hpp"

#include "broker/replica/outcome_rows.hpp"

namespace halfmq::broker {

LogCopy::LogCopy(Disk disk, storage::Worker& worker, std::uint64_t source, std::uint64_t until_index)
    : disk_(disk), worker_(worker), source_(source), until_index_(std::max<std::uint64_t>(until_index, 1)) {
  worker_.run([disk] { erase(disk); }, [] {});
}

peer::Fetch LogCopy::next_request() const {
  peer::Fetch fetch;
  fetch.set_position(raw(next_));
  if (outcomes_from_) fetch.set_outcomes_from(*outcomes_from_);
  return fetch;
}

void LogCopy::take(PeerFrame frame, std::uint32_t salt) {
  const peer::Chunk& chunk = frame.head.chunk();
  if (!start_) start_ = next_ = storage::Position{chunk.position()};
  has_failed_ = storage::Position{chunk.position()} != next_;
  if (has_failed_) return;
  if (outcomes_from_) return take_outcomes(chunk);
  if (frame.batches.empty()) return;

  const storage::Batch& first = frame.batches.front();
  has_failed_ = first.position != next_ || (next_ == start_ && !first.opens_segment);
  if (has_failed_) return;
  next_ = frame.batches.back().end();
  is_done_ = frame.batches.back().entry.id.index >= until_index_;
  worker_.run(
      [this, id = chunk.log_id(), batches = std::move(frame.batches), salt] {
        if (!writer_) writer_ = std::make_unique<storage::LogWriter>(disk_.log, id);
        writer_->write(batches, salt);
      },
      [] {});
}

void LogCopy::take_outcomes(const peer::Chunk& chunk) {
  outcomes_from_.reset();
  if (!chunk.outcomes().empty()) outcomes_from_ = chunk.outcomes().rbegin()->key() + '\0';
  worker_.run(
      [this, chunk] {
        if (chunk.lacks_outcomes()) disk_.index.write({{storage::row_key(kLacksOutcomesRow), ""}});
        import_outcomes(disk_.index, chunk.outcomes());
      },
      [] {});
}

}  // namespace halfmq::broker
