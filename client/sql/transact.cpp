#include "client/sql/transact.hpp"

#include <array>
#include <random>
#include <thread>

#include "client/sql/local_transaction.hpp"

namespace halfmq::client {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kDefaultTimeout = 15min;

// The pause is random, so that transactions that conflicted do not meet again.
void pause_after(std::uint32_t attempt) {
  thread_local std::minstd_rand random(std::random_device{}());
  const int longest_us = 500 << std::min(attempt, 8U);
  std::this_thread::sleep_for(std::chrono::microseconds(std::uniform_int_distribution(0, longest_us)(random)));
}

bool asks_for_another_run(const Status& status) {
  return !status && (status.error().code == ErrorCode::conflict || status.error().code == ErrorCode::not_committed);
}

// One run of the work, under a transaction id of its own.
class Attempt {
 public:
  Attempt(const AttachedDatabase& attached, Sender& sender, const TransactOptions& options, Clock::time_point deadline)
      : attached_(attached),
        sender_(sender),
        options_(options),
        deadline_(deadline),
        id_(sender.next_id()),
        local_(attached.database(), Database::Purpose::work) {
    local_.limit(attached.watchdog(), deadline);
  }

  Status run(const Work& work) {
    Effects effects{Outbox({id_})};
    bool involves_broker = false;
    bool begun = false;
    try {
      sql::Statements opening = work.opening;
      if (work.always_mark && marks_first()) opening.insert(opening.begin(), mark());
      const SqlResult opened = local_.begin(options_.isolation, opening);
      begun = true;
      auto closing = work.body(local_.connection(), opened, effects);
      involves_broker = !effects.outbox.messages().empty() || !effects.outbox.cancelled().empty();
      // If the reply to COMMIT is lost, only a marker can tell whether to run the hooks.
      if (work.always_mark || involves_broker || !effects.outbox.hooks().empty()) mark_last(closing, !involves_broker);
      if (!closing.empty()) local_.connection().run_all(closing);
    } catch (const std::exception& error) {
      return begun ? work_failed(error.what()) : failed(ErrorCode::unavailable, error.what());
    } catch (...) {
      return begun ? work_failed("the function threw") : failed(ErrorCode::unavailable, "the adapter threw");
    }

    const Status prepared = involves_broker ? prepare(effects, work.settles_input) : Status();
    // An adapter need not implement interrupt(), so the deadline is tested here too.
    Status outcome = local_.is_overdue() ? overdue() : prepared;
    if (outcome) outcome = commit();
    if (running_ && marker_)
      effects.witnesses.push_back({"transaction " + marker_->transaction, sql::find_marker(*marker_)});
    if (outcome && !effects.witnesses.empty()) attached_.lockstep().witnesses().add(std::move(effects.witnesses));
    // Tell the broker without waiting. If it does not hear, or the outcome is unknown here, its check reads the marker.
    if (running_ && (outcome || outcome.error().refused())) {
      std::ignore = sender_.decide(id_, outcome ? wire::COMMITTED : wire::ROLLED_BACK, std::move(running_), nullptr);
    }
    if (outcome) run_hooks(effects.outbox);
    return outcome;
  }

 private:
  static Error overdue() { return {ErrorCode::timed_out, "the database rolled back: the transaction ran out of time"}; }

  void run_hooks(Outbox& outbox) const {
    for (const Callback<>& hook : outbox.hooks()) {
      try {
        hook();
      } catch (...) {
        sender_.channel().warn("a hook threw after its commit: " + describe_current_exception());
      }
    }
  }

  Error failed(ErrorCode code, const std::string& cause) {
    if (local_.is_overdue()) return overdue();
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
      return !attached_.look_up(sql::find_marker(*marker_), deadline_after(1s)).rows.empty();
    } catch (const SqlError&) {
      return false;  // An outage is no reason to suspect the function.
    }
  }

  Status prepare(Effects& effects, bool settles_input) {
    auto prepared = sender_.channel().await<Result<Sender::Running>>([&](auto done) {
      return sender_.prepare({.id = id_,
                              .messages = effects.outbox.take(),
                              .checker = attached_.checker_name(),
                              .settles_input = settles_input,
                              .dedup_ids = std::move(effects.dedup_ids),
                              .cancels = effects.outbox.cancelled()},
                             {.deadline = std::min(deadline_, deadline_after(options_.prepare_timeout))},
                             std::move(done));
    });
    if (prepared) {
      running_ = std::move(prepared).value();
      return {};
    }
    // Whatever the broker may have stored, the rollback that follows settles it.
    return as_refusal(prepared.error(), "the database rolled back: ");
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
        const bool committed = attached_.committed(*marker_, true, deadline);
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
  Clock::time_point deadline_;
  TransactionId id_;
  std::optional<sql::Marker> marker_;
  Sender::Running running_;
  LocalTransaction local_;
};

}  // namespace

Error as_refusal(const Error& of_prepare, const std::string& prefix) {
  using enum ErrorCode;
  constexpr std::array kAtFault{invalid, too_large, closed, fenced, forbidden, not_committed};
  std::string_view cause = of_prepare.message;
  if (cause.starts_with(kOutcomeUnknownPrefix)) cause.remove_prefix(kOutcomeUnknownPrefix.size());
  return {std::ranges::count(kAtFault, of_prepare.code) > 0 ? of_prepare.code : unavailable,
          prefix + std::string(cause)};
}

void Effects::take_over(Outbox& own) {
  for (Message& message : own.messages()) outbox.publish(std::move(message));
  for (const MessageId& id : own.cancelled()) outbox.cancel(id);
  for (Callback<>& hook : own.hooks()) outbox.after_commit(std::move(hook));
}

void release_after_function(SqlConnection& connection, Dialect dialect, const std::function<bool()>& finds_barrier,
                            const Channel& log) {
  try {
    connection.run(sql::release_savepoint());
  } catch (const SqlError&) {
    if (dialect != Dialect::mysql || connection.met_conflict() || !finds_barrier()) throw;
    log.warn("a function has committed by itself; a crash before it returns would lose the rest of its work");
  }
}

Status transact(const AttachedDatabase& attached, Sender& sender, const Work& work, const TransactOptions& options) {
  if (Status status = sender.channel().may_block(); !status) return status;
  const auto deadline = deadline_after(options.timeout.value_or(kDefaultTimeout));
  if (Status status = sender.await_start({.deadline = std::min(deadline, deadline_after(options.prepare_timeout))});
      !status)
    return status;
  if (Status status = attached.lockstep().standing(); !status) return status;
  for (std::uint32_t attempt = 1;; ++attempt) {
    Status status = Attempt(attached, sender, options, deadline).run(work);
    if (!asks_for_another_run(status) || attempt >= options.max_attempts) return status;
    pause_after(attempt);
  }
}

}  // namespace halfmq::client
