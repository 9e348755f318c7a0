#include "workflow/two_phase.hpp"

#include <algorithm>

#include "client/pause.hpp"
#include "workflow/local_steps.hpp"

namespace halfmq::client {
namespace {

constexpr std::chrono::seconds kWatchPeriod{1};
// How long a prepared transaction keeps its connection. Another participant that is sent phase two needs it closed.
constexpr std::chrono::seconds kLongestHold{5};

}  // namespace

Status TwoPhase::open(bool prepares) {
  try {
    branches_.require_support();
    if (!prepares && branches_.list().empty()) return {};
  } catch (const SqlError& error) {
    if (!prepares) return {};
    return Error{ErrorCode::invalid, std::string("the database cannot take part in two-phase commit: ") + error.what()};
  }
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  return {};
}

Xid TwoPhase::xid_of(const wire::Command& command) const {
  return {sender_.broker(), command.task().serial(), command.task().step()};
}

wire::Report TwoPhase::prepare(const wire::Command& command, Isolation isolation) {
  const Xid xid = xid_of(command);
  if (const std::lock_guard lock(mutex_); reports_.contains(xid)) return reports_.at(xid).first;
  Barrier::Passage passage;
  try {
    branches_.prepare(xid, isolation, [&](SqlConnection& connection) {
      Effects effects{Outbox({})};
      sql::Statements owed;
      passage = barrier_.pass(connection, command, effects, owed);
      if (!owed.empty()) connection.run_all(owed);
      if (Outbox& out = effects.outbox; !out.messages().empty() || !out.cancelled().empty() || !out.hooks().empty())
        throw std::logic_error("a two-phase step has no outbox; use Initiator::publish()");
      return passage.took_effect;
    });
    const std::lock_guard lock(mutex_);
    if (passage.took_effect) reports_[xid] = {passage.report, Clock::now()};
    return passage.report;
  } catch (...) {
    return report_on(command, wire::Report::FAILED, describe_current_exception());
  }
}

wire::Report TwoPhase::finish(const wire::Command& command) {
  if (auto fault = misdirected(command, attached_)) return *fault;
  const bool commit = command.task().state() == wire::Workflow::CONFIRMING;
  try {
    if (!branches_.finish(xid_of(command), commit)) {
      // The step's row was committed or rolled back with the work, so it shows how the transaction ended.
      const auto row = barrier_.read(*attached_.database().acquire(Database::Purpose::background), command);
      if (commit && !row) throw SqlError("somebody else has rolled the prepared transaction back");
      if (!commit && row && !row->is_inherited) throw SqlError("somebody else has committed the prepared transaction");
    }
    return report_on(command, wire::Report::DONE);
  } catch (...) {
    return report_on(command, wire::Report::FAILED, describe_current_exception());
  }
}

void TwoPhase::forget_reports(const std::set<Xid>& listed, Clock::time_point listed_at) {
  const std::lock_guard lock(mutex_);
  std::erase_if(reports_,
                [&](const auto& kept) { return kept.second.second < listed_at && !listed.contains(kept.first); });
}

void TwoPhase::watch(const std::stop_token& stop) {
  // Most prepared transactions are finished within moments, so only one that has been listed twice is suspect.
  std::set<Xid> listed;
  do {
    try {
      const auto now = Clock::now();
      branches_.let_go(now - kLongestHold);
      const std::set<Xid> before = std::exchange(listed, branches_.list());
      forget_reports(listed, now);
      std::vector<Xid> suspects;
      std::ranges::copy_if(listed, std::back_inserter(suspects),
                           [&](const Xid& xid) { return xid.broker == sender_.broker() && before.contains(xid); });
      for (std::size_t first = 0; first < suspects.size(); first += wire::kMaxQuestions)
        settle_orphans(std::span(suspects).subspan(first, std::min(suspects.size() - first, wire::kMaxQuestions)));
    } catch (...) {
      sender_.channel().warn("looking for orphaned prepared transactions failed: " + describe_current_exception());
    }
  } while (pause(kWatchPeriod, stop));
}

void TwoPhase::settle_orphans(std::span<const Xid> suspects) {
  wire::Request request;
  for (const Xid& xid : suspects) request.mutable_judge_branches()->add_serials(xid.serial);
  const auto response = sender_.channel()
                            .call(request, {CallKind::query, Channel::WhenFull::admit, deadline_after(kWatchPeriod)})
                            .value();
  // A restored broker would roll back every transaction that it has not heard of.
  attached_.lockstep().confirm(Clock::now()).value();
  const wire::Judgement& judgement = response.judgement();
  for (const Xid& xid : suspects) {
    const bool commit = std::ranges::count(judgement.commit(), xid.serial) > 0;
    // The answer may come from a new broker at the same address, which knows nothing of the transaction.
    if (sender_.broker() != xid.broker || (!commit && std::ranges::count(judgement.roll_back(), xid.serial) == 0))
      continue;
    try {
      if (branches_.finish(xid, commit))
        sender_.channel().warn((commit ? "committed the orphan " : "rolled back the orphan ") + xid.text());
    } catch (const SqlError& error) {
      sender_.channel().warn(error.what());
    }
  }
}

}  // namespace halfmq::client
