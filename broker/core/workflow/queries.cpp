#include "broker/core/workflow/queries.hpp"

#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kWorkflowPageBytes = 256 * wire::kKiB;

void require_few(int questions) {
  const auto count = static_cast<std::size_t>(questions);
  if (count > wire::kMaxQuestions) refuse_if(wire::too_large("the request", count, wire::kMaxQuestions, "workflows"));
}

}  // namespace

void drop_inputs(wire::Workflow& workflow) {
  workflow.clear_input();
  for (auto& step : *workflow.mutable_steps()) step.clear_input();
}

bool is_beyond_knowing(const State& state, Serial serial) {
  const record::Restore& restore = state.last_restore();
  return raw(serial) >= restore.first_open() && (state.is_held() || raw(serial) < restore.first_new()) &&
         state.workflows().find(serial) == nullptr;
}

void to_wall_time(wire::Workflow& workflow, Duration skew) {
  if (skew == Duration::zero()) return;
  const auto shifted = [skew](std::int64_t time) { return time == 0 ? 0 : time - skew.count(); };
  workflow.set_started_at(shifted(workflow.started_at()));
  workflow.set_deadline(shifted(workflow.deadline()));
  auto& standing = *workflow.mutable_standing();
  standing.set_decided_at(shifted(standing.decided_at()));
  standing.set_finished_at(shifted(standing.finished_at()));
  for (auto& step : *workflow.mutable_steps()) {
    step.mutable_progress()->set_since(shifted(step.progress().since()));
    step.mutable_progress()->set_retry_at(shifted(step.progress().retry_at()));
  }
}

wire::Workflow WorkflowQueries::describe(Serial open) const {
  wire::Workflow workflow = state_.workflows().open().at(open).workflow;
  if (const auto stuck = task_dispatcher_.stuck().find(open); stuck != task_dispatcher_.stuck().end())
    workflow.set_stuck_step(*stuck->second.begin());
  for (rules::StepIndex index = 0; auto& step : *workflow.mutable_steps()) {
    if (workflow.paused()) step.set_is_at_work(task_dispatcher_.is_at_work(step.service(), open, index++));
    if (!rules::awaits_command(workflow, step) || task_dispatcher_.is_served(step.service())) continue;
    step.set_is_unserved(true);
    const std::string& error = step.progress().error();
    step.mutable_progress()->set_error("no participant of service " + step.service() + " is connected" +
                                       (error.empty() ? "" : "; before that: " + error));
  }
  return workflow;
}

wire::Workflows WorkflowQueries::list(const wire::ListWorkflows& request) const {
  wire::Workflows page;
  const auto fill_from = [&](const auto& all) {
    auto open = all.upper_bound(Serial{request.after()});
    for (std::size_t bytes = 0; open != all.end() && bytes < kWorkflowPageBytes; ++open) {
      auto& item = *page.add_items() = describe(open->first);
      drop_inputs(item);
      to_wall_time(item, state_.clock_skew());
      for (auto& step : *item.mutable_steps()) step.clear_result();
      bytes += state_.workflows().open().at(open->first).bytes;
    }
    page.set_has_more(open != all.end());
  };
  request.only_stuck() ? fill_from(task_dispatcher_.stuck()) : fill_from(state_.workflows().open());
  return page;
}

wire::Judgement WorkflowQueries::judge(const wire::Serials& asked) const {
  require_few(asked.serials_size());
  wire::Judgement judgement;
  for (const std::uint64_t serial : asked.serials()) {
    const OpenWorkflow* open = state_.workflows().find(Serial{serial});
    if (open != nullptr && open->workflow.standing().state() == wire::Workflow::RUNNING) continue;
    if (state_.is_held() || is_beyond_knowing(state_, Serial{serial})) continue;
    const bool commits = open != nullptr ? open->workflow.standing().state() == wire::Workflow::COMMITTING
                                         : state_.workflows().was_committed_by_hand(Serial{serial});
    commits ? judgement.add_commit(serial) : judgement.add_roll_back(serial);
  }
  return judgement;
}

wire::WorkflowIds WorkflowQueries::filter_remembered(const wire::WorkflowIds& asked) const {
  require_few(asked.ids_size());
  const Workflows& workflows = state_.workflows();
  for (const std::string& id : asked.ids()) {
    if (id.size() > wire::kMaxNameBytes) refuse_if(wire::too_large("a workflow's id", id.size(), wire::kMaxNameBytes));
    workflows.is_loading(id);
  }
  wire::WorkflowIds remembered;
  for (const std::string& id : asked.ids()) {
    if (state_.is_held() || workflows.find(id) != nullptr || workflows.finished(id, state_.log_start()))
      remembered.add_ids(id);
  }
  return remembered;
}

}  // namespace halfmq::broker
