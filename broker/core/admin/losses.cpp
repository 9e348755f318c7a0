#include "broker/core/admin/losses.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <ranges>

#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

using wire::Workflow;

constexpr std::size_t kLossesPerPage = 2000;

// Whether the broker's step has come as far as the database's row.
bool has_reached(Workflow::StepState step, Workflow::StepState row) {
  return row == Workflow::DONE ? step != Workflow::WAITING && step != Workflow::ACTING : step == row;
}

}  // namespace

Losses::Losses(const State& state, const Generations& generations, Coordinator& coordinator, Host& host)
    : state_(state), generations_(generations), coordinator_(coordinator), host_(host) {
  if (!state.is_held()) return;
  const std::uint64_t age =
      to_millis(time_at(state.last_restore().restored_at()) - time_at(state.last_restore().as_of()));
  for (const auto& [name, group] : state.groups().all()) {
    for (const auto& [topic, progress] : group.progress) {
      if (progress.terms.dedup_window_ms() == 0 || progress.terms.dedup_window_ms() > age || progress.backlog() == 0)
        continue;
      add(Loss::GROUP, name, "",
          fmt::format("the backup is older than its dedup window, so its backlog in {} may take effect twice",
                      progress.topic->name));
    }
  }
}

void Losses::take(const wire::Evidence& evidence) {
  const auto rows = static_cast<std::size_t>(std::max(evidence.committed_size(), evidence.steps_size()));
  if (rows > wire::kMaxQuestions) refuse_if(wire::too_large("the evidence", rows, wire::kMaxQuestions, "rows"));
  if (!generations_.is_asked(evidence.from())) return;

  note_expired_rows(evidence);
  const Transactions& transactions = state_.transactions();
  for (const auto& committed : evidence.committed()) {
    const TxnId id = TxnId::from(committed);
    // An instance that is unknown and old has been forgotten, with its transactions.
    const auto outcome = transactions.find(id);
    if (transactions.knows(id.instance) ? outcome && outcome->state == TxnState::not_stored
                                        : raw(id.instance) > state_.last_restore().last_known())
      add(Loss::TRANSACTION, id.text(), evidence.from().place(), "it has committed, and its messages are gone");
  }
  for (const auto& row : evidence.steps()) take_step(row, evidence.from().place());
}

// The clients clean up only while they are in step, which is also when they raise the generation.
void Losses::note_expired_rows(const wire::Evidence& evidence) {
  const wire::GenerationReport& from = evidence.from();
  const std::int64_t as_of = state_.last_restore().as_of();
  const auto is_outlived = [&](std::uint64_t retention_ms) {
    return from.written_at() > as_of && std::cmp_greater(from.written_at() - as_of, retention_ms);
  };
  if (is_outlived(evidence.markers_ms()))
    add(Loss::DATABASE, from.database(), from.place(),
        "it was used for longer than it keeps its markers, so more transactions may be lost than are listed");
  if (is_outlived(evidence.steps_ms()) && !state_.workflows().open().empty())
    add(Loss::DATABASE, from.database(), from.place(),
        "it was used for longer than it keeps its steps, so an open workflow may repeat a step");
}

void Losses::take_step(const wire::Evidence::Step& row, const std::string& place) {
  const auto note = [&](std::string_view what) {
    add(Loss::WORKFLOW, row.workflow(), place,
        fmt::format("{}: {}/{} is {}", what, row.service(), row.name(),
                    boost::to_lower_copy(Workflow::StepState_Name(row.state()))));
  };
  if (row.serial() > state_.last_restore().last_known()) return note("it began after the backup");
  const OpenWorkflow* open = state_.workflows().find(Serial{row.serial()});
  if (open == nullptr || open->workflow.id() != row.workflow()) return;

  const Workflow& workflow = open->workflow;
  const auto step = std::ranges::find_if(workflow.steps(), [&](const Workflow::Step& known) {
    return known.service() == row.service() && known.name() == row.name() && known.key() == row.key();
  });
  // A two-phase branch's row is visible only once it has committed.
  const bool has_committed = row.state() == (workflow.mode() == Workflow::TCC ? Workflow::CONFIRMED : Workflow::DONE);
  // A saga needs no decision, since each step that is sent again finds its row.
  const bool is_decided = workflow.mode() != Workflow::SAGA && (has_committed || row.state() == Workflow::UNDONE);
  if (step == workflow.steps().end()) {
    note(is_decided ? "a branch joined after the backup"
                    : "a branch joined after the backup, and must be finished by hand");
  } else if (!has_reached(step->progress().state(), is_decided && has_committed ? Workflow::CONFIRMED : row.state())) {
    note("it went on");
  }
  if (is_decided) coordinator_.follow_databases(workflow, has_committed);
}

void Losses::note_prepared(const wire::Serials& asked) {
  for (const std::uint64_t serial : asked.serials()) {
    if (is_beyond_knowing(state_, Serial{serial}))
      add(Loss::PREPARED_BRANCH, std::to_string(serial), "",
          "its workflow's outcome is lost, so commit it or roll it back by hand");
  }
}

void Losses::add(Loss::Kind kind, const std::string& id, const std::string& place, const std::string& detail) {
  constexpr std::size_t kLongestText = 512;
  if (places_.size() >= kMaxListed) return void(has_more_ = true);
  const std::tuple key{kind, id.substr(0, kLongestText), detail.substr(0, kLongestText)};
  if (!places_.try_emplace(key, place.substr(0, kLongestText)).second) return;
  host_.warn(fmt::format("since the backup, {} {}: {}", boost::to_lower_copy(Loss::Kind_Name(kind)),
                         wire::in_quotes(id), wire::printable(std::get<2>(key))));
}

wire::Losses Losses::list(std::uint64_t first) const {
  wire::Losses page;
  page.set_is_held(state_.is_held());
  page.set_as_of(state_.last_restore().as_of());
  page.set_has_more(has_more_);
  if (first == 0) {
    for (const std::string& place : generations_.unheard()) page.add_unheard(place);
  }
  const auto skipped = static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(first, places_.size()));
  for (const auto& [key, place] : places_ | std::views::drop(skipped) | std::views::take(kLossesPerPage)) {
    Loss& loss = *page.add_items();
    loss.set_kind(std::get<0>(key));
    loss.set_id(std::get<1>(key));
    loss.set_detail(std::get<2>(key));
    loss.set_database(place);
  }
  return page;
}

}  // namespace halfmq::broker
