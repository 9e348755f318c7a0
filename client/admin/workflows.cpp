#include "client/workflow_calls.hpp"
#include "halfmq/admin.hpp"

namespace halfmq {

Result<WorkflowInfo> Admin::workflow(const std::string& id) { return client::show_workflow(*channel_, id); }

Result<std::vector<WorkflowInfo>> Admin::open_workflows(bool only_stuck) {
  std::vector<WorkflowInfo> all;
  wire::Request request;
  request.mutable_list_workflows()->set_only_stuck(only_stuck);
  while (true) {
    const auto response = channel_->call(request, {.kind = client::CallKind::query});
    if (!response) return response.error();
    if (response->workflows().items().empty()) return all;
    for (const auto& item : response->workflows().items()) {
      all.push_back(client::from_wire(item));
      request.mutable_list_workflows()->set_after(item.serial());
    }
  }
}

Status Admin::retry_workflow(const std::string& id) {
  auto request = client::workflow_request(id);
  request.mutable_workflow()->mutable_retry();
  return Status(client::call_workflow(*channel_, request));
}

Status Admin::pause_workflow(const std::string& id, bool paused) {
  auto request = client::workflow_request(id);
  request.mutable_workflow()->set_pause(paused);
  return Status(client::call_workflow(*channel_, request));
}

Status Admin::resolve_step(const std::string& id, std::size_t step) {
  auto request = client::workflow_request(id);
  request.mutable_workflow()->mutable_resolve()->set_step(static_cast<std::uint32_t>(std::min(step, wire::kMaxSteps)));
  return Status(client::call_workflow(*channel_, request));
}

Status Admin::abort_workflow(const std::string& id, std::string_view reason) {
  return client::roll_back_workflow(*channel_, id, reason, true);
}

}  // namespace halfmq
