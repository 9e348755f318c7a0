#include "workflow/barrier.hpp"

#include <set>
#include <utility>
#include <variant>

#include "client/connection/convert.hpp"

namespace halfmq::client {
namespace {

using wire::Report;
using wire::Workflow;

using sql::kConfirmed, sql::kDone, sql::kRefused, sql::kUndone, sql::kVoided;

// A function to run, and the state that it leaves.
struct Run {
  StepDefinition::Function StepDefinition::* function;
  const char* state;
};

// Returns the function to run, or the report if none needs to run.
std::variant<Run, Report> plan(const wire::Command& command, const std::optional<Barrier::Row>& row) {
  const std::string state = row ? row->state : "";
  switch (command.task().state()) {
    case Workflow::ACTING:
      if (!row) return Run{&StepDefinition::action, kDone};
      if (state == kDone || state == kConfirmed) return report_on(command, Report::DONE, row->result);
      return report_on(command, Report::REFUSED, state == kRefused ? row->result : "the step has been undone");
    case Workflow::CONFIRMING:
      if (state == kDone) return Run{&StepDefinition::confirm, kConfirmed};
      if (state == kConfirmed) return report_on(command, Report::DONE);
      return report_on(command, Report::FAILED, "cannot confirm: the database has no Try that stands");
    default:
      if (!row) return Run{&StepDefinition::when_empty, kVoided};
      if (row->is_inherited) return report_on(command, Report::DONE);
      if (state == kDone) return Run{&StepDefinition::undo, kUndone};
      if (state == kConfirmed) return report_on(command, Report::FAILED, "cannot cancel: it has been confirmed");
      return report_on(command, Report::DONE);
  }
}

// `earlier` has the checksum of each step that a finished workflow has left under the command's id. The checksum is 0
// in a row of schema version 1.
bool is_other_submission(const wire::Command& command, const std::string& step, std::int64_t checksum,
                         const std::map<std::string, std::int64_t>& earlier) {
  if (const auto own = earlier.find(step); own != earlier.end()) return own->second != 0 && own->second != checksum;
  // A saga's checksum covers all its steps, so the same saga may go on where a broker that was restored has left it.
  return std::ranges::any_of(
      earlier, [&](const auto& other) { return command.mode() != Workflow::SAGA || other.second != checksum; });
}

// Returns the function's result.
std::string run_function(const StepDefinition::Function& function, SqlConnection& connection,
                         const wire::Command& command, const std::string& own_result, Outbox& outbox) {
  if (!function) return "";
  const Step step{command.workflow(),
                  command.name(),
                  command.key(),
                  command.input(),
                  {command.earlier().begin(), command.earlier().end()},
                  own_result,
                  command.attempt()};
  std::string result = function(connection, step, outbox);
  if (result.size() > wire::kMaxStepBytes)
    throw std::length_error(wire::too_large("the result", result.size(), wire::kMaxStepBytes).reason);
  return result;
}

bool is_refusal(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Refuse&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

Report report_on(const wire::Command& command, Report::Ending ending, std::string text) {
  Report report;
  *report.mutable_task() = command.task();
  report.set_ending(ending);
  if (ending != Report::DONE && text.size() > wire::kMaxErrorBytes) text.resize(wire::kMaxErrorBytes);
  report.set_text(std::move(text));
  return report;
}

Status Barrier::check(const std::vector<StepDefinition>& steps) {
  std::set<std::pair<WorkflowMode, std::string>> names;
  for (const StepDefinition& step : steps) {
    if (const auto violation = wire::check_name("step", step.name)) return from_wire(*violation);
    const auto fault = [&](const std::string& what) { return Error{ErrorCode::invalid, "step " + step.name + what}; };
    if (!names.emplace(step.mode, step.name).second) return fault(" is defined twice");
    if (!step.action) return fault(" has no action");
    if ((step.mode != WorkflowMode::two_phase && !step.undo) || (step.mode == WorkflowMode::tcc && !step.confirm))
      return fault(" lacks its compensation, confirm or cancel; if it needs none, give halfmq::nothing_to_do");
  }
  return {};
}

Barrier::Barrier(const AttachedDatabase& attached, const Sender& sender, const std::vector<StepDefinition>& steps)
    : attached_(attached), sender_(sender) {
  for (const StepDefinition& step : steps) steps_.emplace(std::pair(step.mode, step.name), step);
}

const StepDefinition* Barrier::find(Workflow::Mode mode, const std::string& name) const {
  const auto found = steps_.find({static_cast<WorkflowMode>(mode), name});
  return found == steps_.end() ? nullptr : &found->second;
}

sql::StepKey Barrier::key_of(const wire::Command& command) const {
  // The first two parts hold no slash. The mode is there because a forgotten id may be reused in another mode.
  return {command.workflow(), sender_.group() + "/" + command.name() + "/" + command.key() + "/" +
                                  std::string(to_string(static_cast<WorkflowMode>(command.mode())))};
}

sql::StepKey Barrier::own_key_of(const wire::Command& command) const {
  sql::StepKey key = key_of(command);
  key.step += "@" + std::to_string(sender_.broker());
  return key;
}

std::optional<Barrier::Row> Barrier::read(SqlConnection& connection, const wire::Command& command) const {
  const SqlResult found = connection.run(
      sql::read_step(key_of(command), own_key_of(command).step, static_cast<std::int64_t>(sender_.broker())));
  if (found.rows.empty()) return std::nullopt;
  return Row{found.text(0, 0), found.rows[0][1].value_or(""),
             static_cast<std::uint64_t>(found.number(0, 2)) != command.task().serial(), found.number(0, 3)};
}

Barrier::Entry Barrier::enter(SqlConnection& connection, const wire::Command& command, sql::Statements opening) const {
  const Dialect dialect = attached_.database().dialect();
  const bool acts = command.task().state() == Workflow::ACTING;
  const sql::Submission submission{static_cast<std::int64_t>(sender_.broker()),
                                   static_cast<std::int64_t>(command.task().serial()),
                                   static_cast<std::int64_t>(command.checksum() | 1U)};
  Entry entry{key_of(command)};
  const sql::StepKey own_key = own_key_of(command);
  SqlResult others;
  const auto write_row = [&](sql::Statements statements) {
    const std::size_t barrier = statements.size();
    // The savepoint is after the row is written, so that rolling back to it keeps the row's lock.
    statements.insert(statements.end(), {sql::step_barrier(dialect, entry.key, acts ? kDone : kVoided, submission,
                                                           wall_clock() + attached_.retention().steps),
                                         sql::read_other_steps(own_key, submission), sql::savepoint()});
    auto results = connection.run_all(statements);
    others = std::move(results.at(barrier + 1));
    return sql::was_repeat(dialect, results.at(barrier));
  };

  bool is_repeat = write_row(std::move(opening));
  std::map<std::string, std::int64_t> earlier;
  bool needs_own_key = false;
  for (std::size_t other = 0; other < others.rows.size(); ++other) {
    const std::string& step = others.text(other);
    const bool is_ours = others.number(other, 1) == submission.broker;
    needs_own_key = needs_own_key || step == (is_ours ? own_key.step : entry.key.step);
    if (is_ours) earlier[step] = others.number(other, 2);
  }
  if (needs_own_key) {
    sql::Statements leaving{sql::release_savepoint()};
    if (!is_repeat) leaving.push_back(sql::delete_step(entry.key));  // The other broker's row has expired.
    entry.key = own_key;
    is_repeat = write_row(std::move(leaving));
  }
  if (is_repeat) entry.row = read(connection, command);
  entry.reuses_id = acts && (!entry.row || entry.row->is_inherited) &&
                    is_other_submission(command, entry.key.step, submission.checksum, earlier);
  return entry;
}

void Barrier::release(SqlConnection& connection, const wire::Command& command, const Entry& entry) const {
  const auto finds_row = [&] {
    const auto now = read(connection, command);
    return now && now->repeats == (entry.row ? entry.row->repeats : 0);
  };
  release_after_function(connection, attached_.database().dialect(), finds_row, sender_.channel());
}

Barrier::Passage Barrier::pass(SqlConnection& connection, const wire::Command& command, Effects& effects,
                               sql::Statements& owed) const {
  const bool acts = command.task().state() == Workflow::ACTING;
  const Entry entry = enter(connection, command, std::exchange(owed, {sql::release_savepoint()}));
  const auto& [key, row, reuses_id] = entry;
  const auto without_effect = [&](Report report) {
    if (!entry.row) owed.push_back(sql::delete_step(entry.key));
    return Passage{std::move(report)};
  };
  if (reuses_id) {
    Report report = report_on(command, Report::REFUSED, "its id was submitted before, with other steps or inputs");
    report.set_reuses_id(true);
    return without_effect(std::move(report));
  }

  auto planned = plan(command, row);
  const Run* run = std::get_if<Run>(&planned);
  if (run == nullptr) return without_effect(std::get<Report>(std::move(planned)));
  const StepDefinition* step = find(command.mode(), command.name());
  if (step == nullptr) {
    // Undoing an unknown step that never ran succeeds, so that a saga which names such a step can end.
    if (!acts && !row) return {report_on(command, Report::DONE), true};
    return without_effect(report_on(command, Report::FAILED, "the service has no such step"));
  }

  Outbox published(effects.outbox.next_id());
  std::string result;
  try {
    result = run_function(step->*run->function, connection, command, row ? row->result : "", published);
    // The release fails if the function swallowed an error that ended the transaction. Only this step must fail then.
    if (!connection.is_surely_in_transaction()) {
      release(connection, command, entry);
      owed.clear();
    }
  } catch (...) {
    const bool refused = acts && is_refusal(std::current_exception());
    Report report = report_on(command, refused ? Report::REFUSED : Report::FAILED, describe_current_exception());
    // A conflict fails the whole transaction. So does an error in undoing this one step's work.
    if (connection.met_conflict()) throw;
    connection.run(sql::roll_back_to_savepoint());
    if (!refused) return without_effect(std::move(report));
    owed.push_back(sql::update_step(key, kRefused, report.text()));
    return {std::move(report)};
  }
  if (row || !result.empty()) owed.push_back(sql::update_step(key, run->state, row ? row->result : result));
  effects.take_over(published);
  // An action's witness accepts any state, because later commands change the row.
  effects.witnesses.push_back(sql::step_witness(key, acts ? "" : run->state));
  return {report_on(command, Report::DONE, std::move(result)), true};
}

}  // namespace halfmq::client
