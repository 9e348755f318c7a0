#include "broker/engine/engine.hpp"

#include <utility>

#include "storage/log/format.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kCongestedBytes = std::size_t{8} << 20U;
constexpr std::size_t kCongestedRows = 32'768;

// Long enough that a mark seldom stands in the way of the next request.
constexpr Duration kIdleBeforeMark{200};
constexpr Duration kLongestWrite = std::chrono::seconds(10);

}  // namespace

Engine::Engine(Disk disk, storage::Workers workers, Host& host, const EngineOptions& options)
    : Engine(disk, workers, host, options, recover(disk, host, options.checkpoints)) {}

Engine::Engine(Disk disk, storage::Workers workers, Host& host, const EngineOptions& options, Recovered recovered)
    : index_(disk.index),
      workers_(workers),
      host_(host),
      options_(options.checkpoints),
      state_(std::move(recovered.state)),
      log_(
          disk.log, recovered.log, workers, [&host] { return host.random(); }, options.log),
      budget_(options.buffer_bytes),
      bodies_(log_, budget_.output, host, [this] { has_progressed_ = true; }),
      core_(*state_, log_.tail(), host, options.core),
      compactor_(core_, log_, host, options.core.retention),
      index_gc_(index_, workers.upkeep),
      outcome_retention_(options.core.retention.outcomes),
      began_at_(recovered.log.end),
      last_checkpoint_(recovered.checkpoint),
      saved_start_(recovered.saved_start) {
  mind_space();
}

void Engine::advance() {
  write_log();  // First, so that the disk works while replies go out.
  bodies_.read_wanted();
  resume_waiters();
  // Timers that keep falling due would keep the log from ending.
  if (!stopping_) {
    mind_space();
    core_.advance(congested());
    compactor_.advance(!congested());
    state_->encode_ahead();
  }
  write_log();
  bodies_.read_wanted();
  load_pages();
  checkpoint();
  for (auto* table : state_->cached_tables()) table->trim(options_.cached_pages);
}

Time Engine::next_deadline() const {
  const Time mark = log_.writing() || log_.marked() ? kNever : mark_at_;
  if (stopping_) return mark;
  const Time measure = core_.space.is_short() ? core_.journal.time_of(measure_at_) : kNever;
  return std::min({mark, measure, core_.next_deadline(congested()), compactor_.next_deadline()});
}

bool Engine::congested() const {
  // Rows that pile up behind a slow checkpoint would take memory without bound, and the next one a long turn.
  return log_.tail().unsealed_bytes() >= kCongestedBytes ||
         (checkpointing_ && state_->unsaved_rows() >= kCongestedRows);
}

bool Engine::disk_is_stalled() const { return log_.writing() && host_.elapsed() > written_at_ + kLongestWrite; }

bool Engine::stopped() const {
  return stopping_ && log_.marked() && !log_.writing() && !checkpointing_ && last_checkpoint_ == log_.durable();
}

void Engine::resume_waiters() {
  const bool synced = std::exchange(seen_durable_, log_.durable()) != log_.durable();
  const bool input_freed = budget_.input.take_relief();
  const bool output_freed = budget_.output.take_relief();
  if (std::exchange(has_progressed_, false) || synced || input_freed || output_freed) {
    for (const auto& resume : std::exchange(waiters_, {})) resume();
  }
}

void Engine::write_log() {
  if (log_.writing() || log_.marked()) return;
  const Time now = host_.now();
  if (log_.tail().unsealed_bytes() == 0 && now < mark_at_ && !stopping_) return;
  log_.write();
  written_at_ = host_.elapsed();
  mark_at_ = now + kIdleBeforeMark;
  checkpoint();
}

void Engine::mind_space() {
  log_.delete_before(saved_start_);
  const Duration uptime = core_.journal.uptime();
  index_gc_.advance({saved_start_, std::min(saved_start_, state_->trimmed_by(uptime - outcome_retention_))},
                    log_.durable() - saved_start_);

  core_.space.measured(log_.segments().empty() ? log_.durable() : log_.segments().front(), log_.free_bytes());
  // Somebody else may free some, and nothing is being written that would notice.
  if (core_.space.is_short() && uptime >= measure_at_) {
    measure_at_ = uptime + std::chrono::seconds(1);
    log_.measure();
  }
}

void Engine::load_pages() {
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

void Engine::checkpoint() {
  // The state matches a position of the log only while no batch is open.
  const storage::Position position = log_.tail().sealed_end();
  if (!checkpointing_ && log_.tail().unsealed_bytes() == 0 && position != last_checkpoint_ &&
      (checkpoint_is_due(*state_, position - last_checkpoint_, options_) || (stopping_ && log_.marked()) ||
       state_->log_start() > saved_start_)) {
    // After a clean stop, the closing mark is proof enough that the log is whole.
    const auto in_flux_from =
        stopping_ && log_.marked() ? storage::Position{raw(position) - sizeof(storage::BatchHeader)} : began_at_;
    pending_ = {position, state_->log_start(),
                take_checkpoint(*state_, {log_.id(), position, last_checkpoint_, in_flux_from})};
    last_checkpoint_ = position;
    checkpointing_ = true;
  }

  if (pending_ && pending_->position <= log_.durable()) {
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
