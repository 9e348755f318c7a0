#include "tests/simulator/workflow_audit.hpp"

namespace halfmq::test {
namespace {

void insist(bool holds, const std::string& kind, const std::string& id) {
  if (!holds) throw Violation(kind + ": workflow " + id);
}

}  // namespace

WorkflowAudit::Run& WorkflowAudit::run_of(std::uint64_t serial, const std::string& id, Workflow::Mode mode) {
  Run& run = runs_.try_emplace(serial, Run{id, mode}).first->second;
  insist(run.id == id, "a serial was issued twice", id);
  return run;
}

void WorkflowAudit::decided(Run& run, bool commits) {
  insist(run.commits.value_or(commits) == commits, "a decision has changed", run.id);
  insist(!commits || run.mode == Workflow::SAGA || commits_sent_.contains(run.id), "committed unasked", run.id);
  run.commits = commits;
  for (const std::uint32_t step : run.accepted) {
    const auto row = run.rows.find(step);
    insist(!commits || (row != run.rows.end() && (row->second == Row::done || row->second == Row::confirmed)),
           "committed without a step", run.id);
  }
}

void WorkflowAudit::require_settled(const Run& run, bool commits) {
  const Row kept = run.mode == Workflow::SAGA ? Row::done : Row::confirmed;
  for (const auto& [step, row] : run.rows)
    insist(commits ? row == kept : row == Row::undone || row == Row::refused, "a step is left", run.id);
}

void WorkflowAudit::told(const Workflow& workflow) {
  Run& run = run_of(workflow.serial(), workflow.id(), workflow.mode());
  run.started_at = broker::time_at(workflow.started_at());
  for (const auto& [serial, other] : runs_) {
    if (other.id == run.id && &other != &run && other.started_at)
      insist(std::chrono::abs(*other.started_at - *run.started_at) >= remembered_for_, "started twice", run.id);
  }
  for (std::uint32_t index = 0; const auto& step : workflow.steps()) {
    step.has_halves() ? void(run.has_messages = true) : void(run.accepted.insert(index));
    ++index;
  }
  const auto state = workflow.standing().state();
  if (state == Workflow::RUNNING) return;
  decided(run, state == Workflow::COMMITTING || state == Workflow::COMMITTED);
  // A prepare that its rollback has overtaken is left to the search for orphans.
  if (state == Workflow::COMMITTED || (state == Workflow::ROLLED_BACK && run.mode != Workflow::TWO_PHASE))
    require_settled(run, state == Workflow::COMMITTED);
}

void WorkflowAudit::commanded(const wire::Command& command) {
  Run& run = run_of(command.task().serial(), command.workflow(), command.mode());
  const std::uint32_t step = command.task().step();
  const auto state = command.task().state();
  if (state != Workflow::ACTING) decided(run, state == Workflow::CONFIRMING);
  if (run.mode != Workflow::SAGA) return;

  insist(command.input().starts_with("input of " + run.id), "the input is corrupt", run.id);
  for (std::uint32_t earlier = 0; earlier < step; ++earlier) {
    insist(run.rows.contains(earlier) && run.rows.at(earlier) != Row::refused, "a step was skipped", run.id);
    insist(command.earlier().at(static_cast<int>(earlier)) == "result of " + std::to_string(earlier),
           "a result is lost", run.id);
  }
  for (const auto& [later, row] : run.rows)
    insist(state == Workflow::ACTING || later <= step || row != Row::done, "compensated out of order", run.id);
}

void WorkflowAudit::judged(std::uint64_t serial, bool commit) {
  Run& run = runs_.at(serial);
  for (const auto& [step, row] : run.rows) {
    if (row != Row::done) continue;
    // The answer may be older than the command that has finished the branch since.
    decided(run, commit);
    finish(serial, step, commit);
  }
}

bool WorkflowAudit::act(const wire::Command& command, bool refuses) {
  Run& run = runs_.at(command.task().serial());
  const Row row = run.rows.try_emplace(command.task().step(), refuses ? Row::refused : Row::done).first->second;
  return row == Row::done || row == Row::confirmed;
}

void WorkflowAudit::finish(std::uint64_t serial, std::uint32_t step, bool commit) {
  Run& run = runs_.at(serial);
  const auto row = run.rows.find(step);
  insist(!commit || row != run.rows.end(), "confirmed without a Try", run.id);
  if (row == run.rows.end() && run.mode != Workflow::TWO_PHASE) run.rows[step] = Row::undone;
  if (row != run.rows.end() && row->second == Row::done) row->second = commit ? Row::confirmed : Row::undone;
}

std::vector<std::pair<std::uint64_t, std::uint32_t>> WorkflowAudit::prepared() const {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> found;
  for (const auto& [serial, run] : runs_) {
    for (const auto& [step, row] : run.rows) {
      if (run.mode == Workflow::TWO_PHASE && row == Row::done) found.emplace_back(serial, step);
    }
  }
  return found;
}

void WorkflowAudit::require_complete(const std::vector<wire::Delivery>& deliveries) const {
  std::multimap<std::string, std::pair<broker::Time, bool>> outcomes;
  std::multiset<std::string> branches;
  for (const wire::Delivery& delivery : deliveries) {
    wire::Content content;
    wire::decode(delivery.content(), content);
    if (content.tag().empty()) {
      branches.insert(content.body());
      continue;
    }
    const broker::Time at = broker::time_at(delivery.visible_at());
    for (auto [other, end] = outcomes.equal_range(content.body()); other != end; ++other)
      insist(std::chrono::abs(other->second.first - at) >= remembered_for_, "announced twice", content.body());
    outcomes.emplace(content.body(), std::pair(at, content.tag() == "committed"));
  }

  for (const auto& [serial, run] : runs_) {
    insist(outcomes.contains(run.id), "never announced", run.id);
    // Outcome messages do not distinguish workflows that have had the same id.
    const bool is_only = outcomes.count(run.id) == 1;
    if (!is_only && !run.commits) continue;
    const bool commits = is_only ? outcomes.find(run.id)->second.second : run.commits == true;
    insist(run.commits.value_or(commits) == commits, "the wrong outcome is announced", run.id);
    require_settled(run, commits);
    if (is_only && (run.has_messages || !commits))
      insist(branches.count(run.id) == (commits ? 1 : 0), "its messages are lost, duplicated or aborted", run.id);
  }
}

}  // namespace halfmq::test
