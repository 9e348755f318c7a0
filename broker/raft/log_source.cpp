#include "broker/raft/log_source.hpp"

#include <fmt/core.h>

#include "broker/state/base/rows.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::broker {
namespace {

constexpr std::uint64_t kChunkBytes = std::uint64_t{4} << 20U;
constexpr std::size_t kChunkRows = 1024;

// The outcomes of old transactions are the only part of the state that the log may no longer hold.
void read_outcomes(storage::Index& index, const std::string& from, peer::Chunk& chunk) {
  const std::string table = storage::row_key(kOutcomePages);
  for (const std::string& key : index.keys(from.starts_with(table) ? from : table, kChunkRows)) {
    peer::Chunk::Row& row = *chunk.add_outcomes();
    row.set_key(key);
    row.set_value(index.get(key).value_or(""));
  }
}

}  // namespace

void LogSource::serve(Replica& replica, const peer::Frame& request, std::uint64_t term,
                      std::function<void(PeerFrame)> reply) {
  storage::Log& log = replica.log();
  const peer::Fetch& fetch = request.fetch();
  Reader& reader = readers_[request.from()];
  if (reader.is_served) return;
  reader = {std::max(storage::Position{fetch.position()}, log.segments().front()), host_.elapsed(), true};

  const auto frame = std::make_shared<PeerFrame>();
  peer::Chunk& chunk = *frame->head.mutable_chunk();
  chunk.set_serial(fetch.serial());
  chunk.set_term(term);
  chunk.set_log_id(log.id());
  chunk.set_position(raw(reader.position));
  const storage::Position until = std::min({reader.position + kChunkBytes, replica.committed().position, log.synced()});
  chunk.set_is_behind(until < log.tail().start().position);

  const auto damage = std::make_shared<std::string>();
  const auto read = [this, frame, damage, fetch, from = reader.position, until](storage::Directory& directory) {
    if (fetch.has_outcomes_from()) return read_outcomes(index_, fetch.outcomes_from(), *frame->head.mutable_chunk());
    try {
      read_batches(directory, from, until, [&](const storage::Batch& batch) { frame->batches.push_back(batch); });
    } catch (const storage::LogDamaged& found) {
      *damage = found.what();
    }
  };
  log.in_background(read, [this, &log, &reader, frame, damage, address = request.from(), reply = std::move(reply)] {
    reader.is_served = false;
    if (damage->empty()) return reply(std::move(*frame));
    log.count_damage();
    host_.warn(fmt::format("node {} cannot catch up from this one: {}", address, *damage));
  });
}

std::optional<storage::Position> LogSource::needed_from() const {
  std::optional<storage::Position> lowest;
  for (const auto& [address, reader] : readers_) {
    if (host_.elapsed() < reader.asked_at + patience_)
      lowest = std::min(reader.position, lowest.value_or(reader.position));
  }
  return lowest;
}

}  // namespace halfmq::broker
