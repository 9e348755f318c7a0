#include "broker/engine/replica.hpp"

#include <utility>

#include "broker/core/common/journal.hpp"
#include "storage/fs/invariant.hpp"
#include "storage/log/format.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kCongestedBytes = std::size_t{8} << 20U;
constexpr std::size_t kCongestedRows = 32'768;

}  // namespace

Replica::Replica(Disk disk, storage::Workers workers, Host& host, const ReplicaOptions& options)
    : Replica(disk, workers, host, options, recover(disk, host, options.checkpoints)) {}

Replica::Replica(Disk disk, storage::Workers workers, Host& host, const ReplicaOptions& options, Recovered recovered)
    : index_(disk.index),
      workers_(workers),
      options_(options),
      state_(std::move(recovered.state)),
      log_(
          disk.log, recovered.log, workers, [&host] { return host.random(); }, options.log),
      index_gc_(index_, workers.upkeep),
      began_at_(recovered.log.end),
      last_checkpoint_(recovered.checkpoint),
      saved_start_(recovered.saved_start) {}

void Replica::follow(const Batch& batch) {
  storage::LogTail& tail = log_.tail();
  invariant(batch.position == tail.end() && tail.unsealed_bytes() == 0, "a followed batch begins where the log ends");
  tail.open_segment_only_if(batch.opens_segment);
  for (const std::string& record : batch.records) {
    const auto slot = tail.append(record.size());
    std::ranges::copy(record, slot.bytes.begin());
    replay(*state_, slot.position, record);
  }
  write_batch();
}

void Replica::write_batch() {
  log_.write();
  checkpoint();
}

void Replica::collect_garbage(Duration uptime) {
  log_.delete_before(saved_start_);
  index_gc_.advance({saved_start_, std::min(saved_start_, state_->trimmed_by(uptime - options_.outcome_retention))},
                    committed() - saved_start_);
}

void Replica::advance() {
  state_->encode_ahead();
  load_pages();
  checkpoint();
  for (auto* table : state_->cached_tables()) table->trim(options_.checkpoints.cached_pages);
}

bool Replica::congested() const {
  // Rows that pile up behind a slow checkpoint would take unbounded memory, and the next checkpoint would stall the
  // event loop.
  return log_.tail().unsealed_bytes() >= kCongestedBytes ||
         (checkpointing_ && state_->unsaved_rows() >= kCongestedRows);
}

bool Replica::stopped() const {
  return stopping_ && log_.marked() && !log_.writing() && !checkpointing_ && last_checkpoint_ == committed();
}

void Replica::load_pages() {
  for (storage::CachedTable* table : state_->cached_tables()) {
    auto pages = table->take_wanted();
    if (pages.empty()) continue;
    std::vector<storage::RowQuery> queries;
    queries.reserve(pages.size());
    for (const auto& page : pages) queries.push_back(table->query(page));
    const auto rows = std::make_shared<std::vector<std::vector<std::string>>>();
    workers_.reader.run(
        [this, rows, queries = std::move(queries)] {
          for (const auto& query : queries) rows->push_back(storage::read_rows(index_, query));
        },
        [this, table, rows, pages = std::move(pages)] {
          for (std::size_t i = 0; i < pages.size(); ++i) table->fill(pages[i], (*rows)[i]);
          has_progressed_ = true;
        });
  }
}

void Replica::checkpoint() {
  // The state matches a position of the log only while no batch is open.
  const storage::Position position = log_.tail().sealed_end();
  const bool is_last = stopping_ && log_.marked();
  if (!checkpointing_ && log_.tail().unsealed_bytes() == 0 && position != last_checkpoint_ &&
      (checkpoint_is_due(*state_, position - last_checkpoint_, options_.checkpoints) || is_last ||
       state_->log_start() > saved_start_)) {
    invariant(position > last_checkpoint_ && state_->log_start() <= position, "a checkpoint is later than the last");
    // After a clean stop, the closing mark is proof enough that the log is whole.
    const auto in_flux_from = is_last ? storage::Position{raw(position) - sizeof(storage::BatchHeader)} : began_at_;
    pending_ = {position, state_->log_start(),
                take_checkpoint(*state_, {log_.id(), position, last_checkpoint_, in_flux_from})};
    last_checkpoint_ = position;
    checkpointing_ = true;
  }

  if (pending_ && pending_->position <= committed()) {
    workers_.upkeep.run([this, changes = std::move(pending_->changes)] { index_.write(changes); },
                        [this, start = pending_->log_start] {
                          saved_start_ = start;
                          checkpoint_written(*state_);
                          has_progressed_ = has_progressed_ || congested();
                          checkpointing_ = false;
                        });
    pending_.reset();
  }
}

}  // namespace halfmq::broker
