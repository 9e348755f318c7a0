#include "workflow/barrier.hpp"

#include <set>
#include <utility>
#include <variant>

#include "client/convert.hpp"

namespace halfmq::client {
namespace {

using wire::Report;
using wire::Workflow;

// The states of a row.
constexpr auto kDone = "done";
constexpr auto kRefused = "refused";
constexpr auto kConfirmed = "confirmed";
constexpr auto kUndone = "undone";
constexpr auto kVoided = "voided";

// A function to run, and the state that it leaves.
struct Run {
  StepDefinition::Function StepDefinition::* function;
  const char* state;
};

// Either what to run, or the answer at once.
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

Barrier::Barrier(const Attachment& attachment, const Sender& sender, const std::vector<StepDefinition>& steps)
    : attachment_(attachment), sender_(sender) {
  for (const StepDefinition& step : steps) steps_.emplace(std::pair(step.mode, step.name), step);
}

const StepDefinition* Barrier::find(Workflow::Mode mode, const std::string& name) const {
  const auto found = steps_.find({static_cast<WorkflowMode>(mode), name});
  return found == steps_.end() ? nullptr : &found->second;
}

sql::StepKey Barrier::key_of(const wire::Command& command) const {
  // The first two parts hold no slash. The mode is there because a forgotten id may come back in another.
  return {command.workflow(), sender_.group() + "/" + command.name() + "/" + command.key() + "/" +
                                  std::string(to_string(static_cast<WorkflowMode>(command.mode())))};
}

std::optional<Barrier::Row> Barrier::read(SqlConnection& connection, const wire::Command& command) const {
  const SqlResult found = connection.run(sql::read_step(key_of(command)));
  if (found.rows.empty()) return std::nullopt;
  return Row{found.text(0, 0), found.rows[0][1].value_or(""),
             static_cast<std::uint64_t>(found.number(0, 2)) == sender_.broker() &&
                 static_cast<std::uint64_t>(found.number(0, 3)) != command.task().serial()};
}

Barrier::Passage Barrier::pass(SqlConnection& connection, const wire::Command& command, Outbox& outbox,
                               sql::Statements& owed) const {
  const Dialect dialect = attachment_.database().dialect();
  const sql::StepKey key = key_of(command);
  const bool acts = command.task().state() == Workflow::ACTING;
  sql::Statements opening = std::exchange(owed, {sql::release_savepoint()});
  const std::size_t barrier = opening.size();
  opening.push_back(sql::step_barrier(dialect, key, acts ? kDone : kVoided, static_cast<std::int64_t>(sender_.broker()),
                                      static_cast<std::int64_t>(command.task().serial()),
                                      wall_clock() + attachment_.retention().steps));
  opening.push_back(sql::savepoint());  // After the row is written, so that rolling back to here keeps its lock.
  const bool is_repeat = sql::was_repeat(dialect, connection.run_all(opening).at(barrier));
  const std::optional<Row> row = is_repeat ? read(connection, command) : std::nullopt;
  const auto without_effect = [&](Report report) {
    if (!row) owed.push_back(sql::delete_step(key));
    return Passage{std::move(report)};
  };

  auto planned = plan(command, row);
  const Run* run = std::get_if<Run>(&planned);
  if (run == nullptr) return without_effect(std::get<Report>(std::move(planned)));
  const StepDefinition* step = find(command.mode(), command.name());
  if (step == nullptr) {
    // So that a saga which names a step that does not exist can end.
    if (!acts && !row) return {report_on(command, Report::DONE), true};
    return without_effect(report_on(command, Report::FAILED, "the service has no such step"));
  }

  Outbox published(outbox.next_id());
  std::string result;
  try {
    result = run_function(step->*run->function, connection, command, row ? row->result : "", published);
    // It fails if the function has swallowed an error that ended the transaction, and that must fail this step alone.
    if (!connection.is_surely_in_transaction()) {
      connection.run(sql::release_savepoint());
      owed.clear();
    }
  } catch (...) {
    const bool refused = acts && is_refusal(std::current_exception());
    Report report = report_on(command, refused ? Report::REFUSED : Report::FAILED, describe_current_exception());
    // A conflict is the whole transaction's. So is the error if undoing this one step's work fails.
    if (connection.met_conflict()) throw;
    connection.run(sql::roll_back_to_savepoint());
    if (!refused) return without_effect(std::move(report));
    owed.push_back(sql::update_step(key, kRefused, report.text()));
    return {std::move(report)};
  }
  if (row || !result.empty()) owed.push_back(sql::update_step(key, run->state, row ? row->result : result));
  for (Message& message : published.take()) outbox.publish(std::move(message));
  return {report_on(command, Report::DONE, std::move(result)), true};
}

}  // namespace halfmq::client
