#include "client/sql/transact.hpp"

#include <random>
#include <thread>

#include "client/sql/local_transaction.hpp"

namespace halfmq::client {
namespace {

using namespace std::chrono_literals;

// The pause is random, so that transactions that conflicted do not meet again.
void pause_after(std::uint32_t attempt) {
  thread_local std::minstd_rand random(std::random_device{}());
  const int longest_us = 500 << std::min(attempt, 8U);
  std::this_thread::sleep_for(std::chrono::microseconds(std::uniform_int_distribution(0, longest_us)(random)));
}

// One run of the work, under a transaction id of its own. A conflict error asks for another.
class Attempt {
 public:
  Attempt(const AttachedDatabase& attached, Sender& sender, const TransactOptions& options)
      : attached_(attached),
        sender_(sender),
        options_(options),
        id_(sender.next_id()),
        local_(attached.database(), Database::Purpose::work) {}

  Status run(const Work& work) {
    Effects effects{Outbox({id_})};
    std::vector<Message> messages;
    bool begun = false;
    try {
      sql::Statements opening = work.opening;
      if (work.always_mark && marks_first()) opening.insert(opening.begin(), mark());
      const SqlResult opened = local_.begin(options_.isolation, opening);
      begun = true;
      auto closing = work.body(local_.connection(), opened, effects);
      messages = effects.outbox.take();
      if (work.always_mark || !messages.empty()) mark_last(closing, messages.empty());
      if (!closing.empty()) local_.connection().run_all(closing);
    } catch (const std::exception& error) {
      return begun ? work_failed(error.what()) : failed(ErrorCode::unavailable, error.what());
    } catch (...) {
      return begun ? work_failed("the function threw") : failed(ErrorCode::unavailable, "the adapter threw");
    }

    if (!messages.empty()) {
      if (Status prepared = prepare(std::move(messages), std::move(effects.dedup_ids), work.settles_input); !prepared)
        return prepared;
    }
    Status outcome = commit();
    if (running_ && marker_)
      effects.witnesses.push_back({"transaction " + marker_->transaction, sql::find_marker(*marker_)});
    if (outcome && !effects.witnesses.empty()) attached_.lockstep().witnesses().add(std::move(effects.witnesses));
    // Tell the broker without waiting. If it does not hear, or the outcome is unknown here, its check reads the marker.
    if (running_ && (outcome || outcome.error().refused())) {
      std::ignore = sender_.decide(id_, outcome ? wire::COMMITTED : wire::ROLLED_BACK, std::move(running_), nullptr);
    }
    return outcome;
  }

 private:
  Error failed(ErrorCode code, const std::string& cause) {
    return {local_.met_conflict() ? ErrorCode::conflict : code, "the database rolled back: " + cause};
  }

  SqlStatement mark(bool is_empty = false) {
    return sql::insert_marker(marker_.emplace(attached_.marker(id_, sender_.broker())), is_empty);
  }

  void mark_last(sql::Statements& closing, bool is_empty) {
    if (!marker_) return closing.push_back(mark(is_empty));
    if (is_empty) closing.push_back(sql::mark_empty(*marker_));
  }

  [[nodiscard]] bool marks_first() const { return attached_.database().dialect() == Dialect::mysql; }

  Error work_failed(const std::string& cause) {
    Error failure = failed(ErrorCode::database, cause);
    const bool has_escaped = local_.connection().may_have_committed();
    local_.roll_back();
    if (!has_escaped && !finds_early_marker()) return failure;
    return {ErrorCode::outcome_unknown, std::string(kOutcomeUnknownPrefix) + kCommittedByItself + ": " + cause};
  }

  bool finds_early_marker() {
    if (!marker_ || !marks_first()) return false;
    try {
      return !attached_.database().acquire(Database::Purpose::work)->run(sql::find_marker(*marker_)).rows.empty();
    } catch (const SqlError&) {
      return false;  // An outage is no reason to suspect the function.
    }
  }

  Status prepare(std::vector<Message> messages, std::vector<DedupIds> dedup_ids, bool settles_input) {
    auto prepared = sender_.channel().await<Result<Sender::Running>>([&](auto done) {
      return sender_.prepare({.id = id_,
                              .messages = std::move(messages),
                              .checker = attached_.checker_name(),
                              .settles_input = settles_input,
                              .dedup_ids = std::move(dedup_ids)},
                             {.deadline = deadline_after(options_.prepare_timeout)}, std::move(done));
    });
    if (prepared) {
      running_ = std::move(prepared).value();
      return {};
    }
    // Whatever the broker may have stored, the rollback that follows settles it.
    const ErrorCode code = prepared.error().code;
    const bool at_fault = code == ErrorCode::invalid || code == ErrorCode::too_large || code == ErrorCode::closed ||
                          code == ErrorCode::fenced || code == ErrorCode::forbidden;
    std::string_view cause = prepared.error().message;
    if (cause.starts_with(kOutcomeUnknownPrefix)) cause.remove_prefix(kOutcomeUnknownPrefix.size());
    return Error{at_fault ? code : ErrorCode::unavailable, "the database rolled back: " + std::string(cause)};
  }

  Status commit() {
    try {
      local_.commit();
      return {};
    } catch (const SqlError& error) {
      Error failure = failed(ErrorCode::database, error.what());
      // A conflict proves nothing here: it may be an earlier one that the function recovered from.
      if (failure.code == ErrorCode::conflict && !marker_) return failure;
      local_.roll_back();
      const auto committed = ask_marker();
      if (!committed) {
        return Error{ErrorCode::outcome_unknown, std::string(kOutcomeUnknownPrefix) + "COMMIT failed: " + error.what(),
                     running_ ? std::optional(id_) : std::nullopt};
      }
      return *committed ? Status() : failure;
    }
  }

  // Finds the outcome of a COMMIT that failed, since only its reply may have been lost. Returns nothing if it cannot.
  std::optional<bool> ask_marker() {
    if (!marker_) return std::nullopt;
    // After this time, a missing marker may have been cleaned up. Half the retention is a margin for other clocks.
    const Timestamp trusted_until = marker_->expires_at - attached_.retention().markers / 2;
    const auto deadline = deadline_after(sender_.channel().options().timeout);
    while (wall_clock() < trusted_until && Clock::now() < deadline) {
      try {
        const bool committed = attached_.committed(*marker_);
        if (wall_clock() < trusted_until) return committed;
      } catch (const SqlError&) {
        std::this_thread::sleep_for(50ms);
      }
    }
    return std::nullopt;
  }

  const AttachedDatabase& attached_;
  Sender& sender_;
  const TransactOptions& options_;
  TransactionId id_;
  std::optional<sql::Marker> marker_;
  Sender::Running running_;
  LocalTransaction local_;
};

}  // namespace

void Effects::publish(std::vector<Message> published, const DedupIds& cause) {
  std::ranges::move(dedup_ids_of(cause, published), std::back_inserter(dedup_ids));
  for (Message& message : published) outbox.publish(std::move(message));
}

void release_after_function(SqlConnection& connection, Dialect dialect, const std::function<bool()>& finds_barrier,
                            const Channel& log) {
  try {
    connection.run(sql::release_savepoint());
  } catch (const SqlError&) {
    if (dialect != Dialect::mysql || connection.met_conflict() || !finds_barrier()) throw;
    log.log("a function has committed by itself; a crash before it returns would lose the rest of its work");
  }
}

Status transact(const AttachedDatabase& attached, Sender& sender, const Work& work, const TransactOptions& options) {
  if (Status status = sender.channel().may_block(); !status) return status;
  if (Status status = attached.lockstep().standing(); !status) return status;
  for (std::uint32_t attempt = 1;; ++attempt) {
    Status status = Attempt(attached, sender, options).run(work);
    if (status || status.error().code != ErrorCode::conflict || attempt >= options.max_attempts) return status;
    pause_after(attempt);
  }
}

}  // namespace halfmq::client
