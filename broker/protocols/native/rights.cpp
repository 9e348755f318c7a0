#include "broker/protocols/native/rights.hpp"

#include "broker/core/workflow/rules.hpp"

namespace halfmq::broker {

void Rights::to_store(const wire::TransactionId& id, const std::string& transactional_id,
                      const wire::Messages& messages) const {
  if (caller_.is_unrestricted()) return;
  for (const auto& message : messages) caller_.require(Right::send, Resource::topic, message.topic());
  // A producer that the broker has forgotten is told so instead.
  if (state_.transactions().knows(InstanceId{id.instance()})) to_act_as(id.instance(), transactional_id);
}

// Storing under another producer's next id would have that producer's message taken for a repeat.
void Rights::to_act_as(std::uint64_t instance, const std::string& transactional_id) const {
  if (caller_.is_unrestricted()) return;
  if (!caller_.owns(InstanceId{instance})) caller_.require_admin("act as another user's producer");
  if (!transactional_id.empty()) caller_.require(Right::send, Resource::group, transactional_id);
}

void Rights::to_decide(TxnId id, Right right) const {
  if (caller_.is_unrestricted()) return;
  if (const HeldTxn* txn = state_.transactions().held(id))
    return caller_.require(right, guard_of(txn->checker), txn->group);
  caller_.require_some(right, "give that verdict");
  // A decided transaction has no group to check, and its outcome cannot change. But a rollback that arrives before its
  // prepare is recorded, so the caller must own that producer.
  if (state_.transactions().outcome(id).state == TxnState::not_stored) to_act_as(raw(id.instance), "");
}

void Rights::to_settle(std::uint64_t group_id, std::span<const std::uint64_t> addresses) const {
  if (caller_.is_unrestricted()) return;
  if (const Group* group = state_.groups().find(GroupId{group_id}))
    caller_.require(Right::consume, Resource::group, group->broadcast_of.empty() ? group->name : group->broadcast_of);
  for (const std::uint64_t address : addresses) {
    if (const Topic* topic = state_.topics().owner_of(Address{address}))
      caller_.require(Right::consume, Resource::topic, topic->name);
  }
}

void Rights::to_settle(const wire::Acknowledge& acknowledge) const {
  to_settle(acknowledge.group_id(),
            {acknowledge.addresses().data(), static_cast<std::size_t>(acknowledge.addresses_size())});
}

void Rights::to_report(const wire::Task& task) const {
  if (caller_.is_unrestricted()) return;
  const OpenWorkflow* open = state_.workflows().find(Serial{task.serial()});
  if (const auto* step = open != nullptr ? rules::step_at(open->workflow, task.step()) : nullptr)
    caller_.require(Right::consume, Resource::group, step->service());
}

void Rights::to_call(const wire::WorkflowCall& call) const {
  if (caller_.is_unrestricted()) return;
  if (const OpenWorkflow* open = state_.workflows().find(call.id())) return to_call(open->workflow, call);
  if (const auto finished = state_.workflows().finished(call.id(), state_.log_start())) return to_call(*finished, call);
  if (call.has_start()) caller_.require_some(Right::send, "start a workflow");
  for (const auto& step : call.start().steps()) caller_.require(Right::send, Resource::group, step.service());
  if (!call.start().outcome_topic().empty())
    caller_.require(Right::send, Resource::topic, call.start().outcome_topic());
}

void Rights::to_call(const wire::Workflow& workflow, const wire::WorkflowCall& call) const {
  if (call.has_join()) {
    to_join(workflow, call.join());
  } else if (const auto* step = call.has_vote() ? rules::step_at(workflow, call.vote().step()) : nullptr) {
    caller_.require(Right::consume, Resource::group, step->service());
  } else if (call.has_resolve() || call.has_retry() || call.has_pause() || call.decide().by_operator()) {
    caller_.require_admin("take over a workflow");
  } else if (workflow.owner().empty()) {
    // The workflow has started before the broker had users.
    caller_.require_some(Right::send, "see or decide a workflow");
  } else if (workflow.owner() != caller_.name()) {
    caller_.require_admin("see or decide another user's workflow");
  }
}

// A branch can roll the whole workflow back, so the initiator needs the send right on it, as on a saga's step.
void Rights::to_join(const wire::Workflow& workflow, const wire::WorkflowCall::Join& join) const {
  const std::string& service = join.step().service();
  for (const auto& message : join.messages()) caller_.require(Right::send, Resource::topic, message.topic());
  if (!service.empty()) caller_.require(Right::consume, Resource::group, service);
  if (workflow.owner().empty()) return;
  for (const auto& message : join.messages())
    caller_.require_of_initiator(workflow.owner(), Resource::topic, message.topic());
  if (!service.empty()) caller_.require_of_initiator(workflow.owner(), Resource::group, service);
}

}  // namespace halfmq::broker
