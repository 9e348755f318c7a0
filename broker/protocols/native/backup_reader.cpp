#include "broker/protocols/native/backup_reader.hpp"

#include <fmt/format.h>

#include "backup/batch_fields.hpp"

namespace halfmq::broker {
namespace {

// A batch can be larger than a frame.
constexpr std::size_t kMaxRecordBytes = 8 * wire::kMiB;

}  // namespace

void BackupReader::begin(const wire::BackupRequest& request) {
  Replica& replica = engine_.replica();
  reading_ = std::make_shared<Reading>();
  wire::BackupPart& part = reading_->part;
  part.set_log_id(replica.log().id());
  part.set_restored_at(replica.state().last_restore().restored_at());
  part.set_term(engine_.node().status().term);
  part.set_start(raw(replica.log().segments().front()));
  part.set_end(raw(std::min(replica.committed().position, replica.log().synced())));
  part.set_outcomes_expired(raw(replica.outcomes_expired(engine_.core().journal().uptime())));

  peer::Fetch fetch;
  fetch.set_position(request.position());
  if (request.has_outcomes_from()) fetch.set_outcomes_from(request.outcomes_from());
  fetch.set_outcomes_after(request.outcomes_after());
  if (name_.empty()) {
    name_ = fmt::format("backup {:x}", engine_.host().random());
  }
  // The connection may be gone when the disk has answered, and then so is the reading.
  engine_.node().source().serve(replica, name_, fetch, [this, weak = std::weak_ptr(reading_)](PeerFrame chunk) {
    if (const auto reading = weak.lock()) {
      reading->chunk = std::move(chunk);
      changed_();
    }
  });
}

bool BackupReader::serve(const wire::BackupRequest& request, wire::BackupPart& part) {
  if (!reading_) begin(request);
  if (!reading_->chunk) return false;
  PeerFrame frame = std::move(*reading_->chunk);
  part = std::move(std::exchange(reading_, nullptr)->part);

  peer::Chunk& chunk = *frame.head.mutable_chunk();
  part.mutable_outcomes()->Swap(chunk.mutable_outcomes());
  part.set_checkpoint(chunk.checkpoint());
  if (frame.batches.empty()) part.set_damage(chunk.damage());
  std::string& records = *part.mutable_records();
  for (std::uint64_t skip = request.skip(); const storage::Batch& batch : frame.batches) {
    if (records.size() >= kMaxRecordBytes) break;
    backup::describe(batch, *part.add_batches());
    records.append(*batch.records, std::min(std::exchange(skip, 0), batch.records->size()),
                   kMaxRecordBytes - records.size());
  }
  return true;
}

}  // namespace halfmq::broker
