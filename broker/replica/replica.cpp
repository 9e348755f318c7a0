#include "broker/replica/replica.hpp"

#include <fmt/format.h>

#include <utility>

#include "broker/core/common/journal.hpp"

#include "storage/fs/invariant.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kCongestedBytes = std::size_t{8} << 20U;
constexpr std::size_t kCongestedRows = 32'768;
// Then heartbeats and votes have their turn.
constexpr std::size_t kAppliedPerTurn = std::size_t{1} << 20U;

}  // namespace

Replica::Replica(Disk disk, storage::Workers workers, Host& host, const ReplicaOptions& options, Recovered recovered)
    : disk_(disk),
      workers_(workers),
      host_(host),
      options_(options),
      state_(std::move(recovered.state)),
      log_(
          disk.log, recovered.log, recovered.applied, recovered.unapplied, workers, [&host] { return host.random(); },
          options.log),
      index_gc_(disk.index, workers.upkeep),
      committed_(recovered.applied),
      applied_(recovered.applied),
      began_at_(recovered.applied.position),
      last_checkpoint_(recovered.checkpoint),
      saved_start_(recovered.saved_start) {}

State& Replica::state_to_write() {
  invariant(is_current(), "records are written only on top of the whole log");
  return *state_;
}

void Replica::seal(const storage::RaftEntry& entry) {
  const bool was_current = is_current();
  log_.seal(entry);
  if (was_current) applied_ = log_.tail().after(entry.id.index);
  checkpoint();  // Under load, this is the only moment at which no batch is open.
}

void Replica::add(const storage::Batch& batch) {
  if (batch.position < log_.tail().end()) cut(batch.position);
  log_.add(batch);
}

void Replica::drop_open_batch() {
  if (log_.tail().unsealed_bytes() > 0) cut(log_.tail().sealed_end());
}

void Replica::cut(storage::Position position) {
  invariant(position >= committed_.position, "nothing committed is cut from the log");
  const bool was_applied = position < applied_.position || log_.tail().unsealed_bytes() > 0;
  log_.cut(position);
  if (was_applied) reload();
}

void Replica::reload() {
  applied_ = committed_;
  while (applied_.position > log_.synced()) applied_ = log_.tail().after(applied_.last.index - 1);
  if (std::exchange(pending_, std::nullopt)) checkpointing_ = false;
  is_reloading_ = true;
  const auto loaded = std::make_shared<Loaded>();
  workers_.upkeep.run(
      [loaded, disk = disk_, id = log_.id(), until = applied_.position] { *loaded = broker::reload(disk, id, until); },
      [this, loaded] {
        state_.swap(loaded->state);
        last_checkpoint_ = loaded->checkpoint;
        is_reloading_ = false;
        workers_.upkeep.run([loaded] { loaded->state.reset(); }, [] {});  // A large state takes long to free.
      });
}

void Replica::commit(std::uint64_t index) {
  if (index > committed_.last.index) committed_ = log_.tail().after(index);
}

void Replica::write() {
  if (log_.writing()) return;
  log_.write();
  if (log_.writing()) written_at_ = host_.elapsed();
}

void Replica::advance() {
  apply_committed();
  state_->encode_ahead();
  load_pages();
  checkpoint();
  for (auto* table : state_->cached_tables()) table->trim(options_.checkpoints.cached_pages);
  log_.trim(std::min(applied_.position, committed_.position));
}

bool Replica::has_more() const {
  return applied_.position < committed_.position && !is_reloading_ && !waits_for_checkpoint() && !stopping_;
}

void Replica::apply_committed() {
  for (const auto limit = applied_.position + kAppliedPerTurn; has_more() && applied_.position < limit;) {
    const storage::Batch& batch = *log_.tail().at(applied_.last.index + 1);
    if (batch.opens_segment) compare_digest(batch);
    replay(*state_, batch);
    applied_ = {batch.end(), batch.entry.id};
  }
}

void Replica::compare_digest(const storage::Batch& opening) {
  // A state that was built from a copy is whole only once it knows of the compaction that came before the copy.
  if (!state_->has_begun() || state_->log_start() < log_.segments().front()) return;
  record::Record record;
  for_each_record(opening, [&](storage::Position position, std::string_view bytes) {
    if (!record.has_snapshot()) std::ignore = decode_record(position, bytes, record);
  });
  if (record.snapshot().digest() == 0) return;
  if (!std::exchange(has_diverged_, record.snapshot().digest() != state_->digest()) && has_diverged_)
    host_.warn(
        fmt::format("this node's state has diverged from the leader's, before position {}", raw(opening.position)));
}

void Replica::collect_garbage(Duration uptime, std::optional<storage::Position> keep) {
  log_.delete_before(std::min(saved_start_, keep.value_or(saved_start_)));
  if (is_reloading_) return;
  index_gc_.advance({saved_start_, outcomes_expired(uptime)}, committed_.position - saved_start_);
}

// Rows that pile up behind a slow checkpoint would take memory without bound, and the next one a long turn.
bool Replica::waits_for_checkpoint() const { return checkpointing_ && state_->unsaved_rows() >= kCongestedRows; }

bool Replica::congested() const {
  // The followers can commit without this node's disk, which must not fall behind without bound.
  return log_.tail().unsealed_bytes() >= kCongestedBytes || waits_for_checkpoint() ||
         committed_.position > log_.synced() + 4 * kCongestedBytes;
}

std::uint64_t Replica::backlog() const { return log_.tail().sealed_end() - std::min(log_.synced(), applied_.position); }

bool Replica::stopped() const {
  const bool is_saved = !checkpointing_ && last_checkpoint_ == applied_.position;
  return stopping_ && !log_.writing() && (is_saved || is_reloading_ || applied_.position > committed_.position);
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
          for (const auto& query : queries) rows->push_back(storage::read_rows(disk_.index, query));
        },
        [this, state = state_, table, rows, pages = std::move(pages)] {
          for (std::size_t i = 0; i < pages.size(); ++i) table->fill(pages[i], (*rows)[i]);
          has_progressed_ = true;
        });
  }
}

void Replica::checkpoint() {
  // The state matches a position of the log only while no batch is open.
  const storage::Position position = applied_.position;
  if (!checkpointing_ && !is_reloading_ && log_.tail().unsealed_bytes() == 0 && position != last_checkpoint_ &&
      (checkpoint_is_due(*state_, position - last_checkpoint_, options_.checkpoints) || stopping_ ||
       state_->log_start() > saved_start_)) {
    invariant(position > last_checkpoint_ && state_->log_start() <= position, "a checkpoint is later than the last");
    // After a clean stop, the closing mark proves that the log is complete, so the next start verifies only that.
    const bool is_closed = stopping_ && log_.marked() && is_current() && applied_.last.index > 0;
    const auto in_flux_from = is_closed ? storage::Position{raw(position) - sizeof(storage::BatchHeader)} : began_at_;
    pending_ = {position, state_->log_start(),
                take_checkpoint(*state_, {log_.id(), position, last_checkpoint_, in_flux_from, applied_.last})};
    last_checkpoint_ = position;
    checkpointing_ = true;
  }

  if (pending_ && pending_->position <= std::min(committed_.position, log_.synced())) {
    workers_.upkeep.run([this, changes = std::move(pending_->changes)] { disk_.index.write(changes); },
                        [this, state = state_, start = pending_->log_start] {
                          saved_start_ = start;
                          checkpoint_written(*state);
                          has_progressed_ = has_progressed_ || congested();
                          checkpointing_ = false;
                        });
    pending_.reset();
  }
}

}  // namespace halfmq::broker
