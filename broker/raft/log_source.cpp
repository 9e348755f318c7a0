#include "broker/raft/log_source.hpp"

#include "broker/replica/outcome_rows.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::broker {
namespace {

// Clients wait while the event loop sends a chunk.
constexpr std::uint64_t kChunkBytes = wire::kMiB;
}  // namespace

void LogSource::serve(Replica& replica, const std::string& name, const peer::Fetch& fetch,
                      std::function<void(PeerFrame)> reply) {
  storage::Log& log = replica.log();
  std::erase_if(readers_, [this](const auto& reader) { return !is_active(reader.second); });
  Reader& reader = readers_[name];
  if (reader.is_served) return;
  reader = {std::max(storage::Position{fetch.position()}, log.segments().front()), host_.elapsed(), true};

  const auto frame = std::make_shared<PeerFrame>();
  peer::Chunk& chunk = *frame->head.mutable_chunk();
  chunk.set_serial(fetch.serial());
  chunk.set_log_id(log.id());
  chunk.set_position(raw(reader.position));
  const storage::Position until = std::min({reader.position + kChunkBytes, replica.committed().position, log.synced()});
  chunk.set_is_behind(until < log.tail().start().position);

  const auto read = [this, frame, &chunk, fetch, from = reader.position, until,
                     is_whole = log.segments().front() == storage::Position{}](storage::Directory& directory) {
    if (fetch.has_outcomes_from()) {
      if (is_whole && !fetch.is_for_mending()) return;  // The log that follows has every outcome.
      chunk.set_lacks_outcomes(index_.get(storage::row_key(kLacksOutcomesRow)).has_value());
      chunk.set_checkpoint(raw(checkpoint_position(index_)));
      *chunk.mutable_outcomes() =
          read_outcomes(index_, fetch.outcomes_from(), storage::Position{fetch.outcomes_after()});
    } else {
      const auto keep = [&](const storage::Batch& batch) { frame->batches.push_back(batch); };
      chunk.set_damage(storage::check_batches(directory, from, until, keep).damage);
    }
  };
  log.in_background(read, [&log, &reader, frame, reply = std::move(reply)] {
    reader.is_served = false;
    if (!frame->head.chunk().damage().empty())
      log.suspect(frame->batches.empty() ? reader.position : frame->batches.back().end());
    reply(std::move(*frame));
  });
}

std::optional<storage::Position> LogSource::needed_from() const {
  std::optional<storage::Position> lowest;
  for (const auto& [name, reader] : readers_) {
    if (is_active(reader)) lowest = std::min(reader.position, lowest.value_or(reader.position));
  }
  return lowest;
}

}  // namespace halfmq::broker
