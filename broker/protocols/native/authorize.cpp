#include "broker/protocols/native/authorize.hpp"

#include "broker/core/workflow/rules.hpp"

namespace halfmq::broker {
namespace {

using enum Resource;
using enum Right;
using wire::Request;

class Needs {
 public:
  Needs(const Caller& caller, const State& state) : caller_(caller), state_(state) {}

  void of(const Request& request) const {
    switch (request.kind_case()) {
      case Request::kHello:
        // It would be asked about the group's transactions, and so see their messages.
        if (!request.hello().producer().checkers().empty())
          caller_.require(send, group, request.hello().producer().group());
        return;
      case Request::kSend:
        for (const auto& some : request.send().acknowledge()) to_settle(some);
        return to_store(request.send());
      case Request::kPrepare:
        caller_.require(send, group, request.prepare().group());
        return to_store(request.prepare());
      case Request::kClaim:
        return to_act_as(request.claim().instance(), request.claim().transactional_id());
      case Request::kDecide:
        return to_decide(TxnId::from(request.decide().id()),
                         request.decide().decider() == wire::OPERATOR ? admin : send);
      case Request::kCheckAnswer:
        return to_decide(TxnId::from(request.check_answer().id()), send);
      case Request::kCancel:
        return caller_.require(send, state_, MessageId::from(request.cancel()));

      case Request::kSubscribe:
        for (const auto& source : request.subscribe().sources()) caller_.require(consume, topic, source.topic());
        return caller_.require(consume, group, request.subscribe().group());
      case Request::kAcknowledge:
        return to_settle(request.acknowledge());
      case Request::kFail:
        return to_settle(request.fail().group_id(), std::array{request.fail().address()});
      case Request::kServe:
        return caller_.require(consume, group, request.serve().service());
      case Request::kReportGeneration: {
        const auto& report = request.report_generation();
        return caller_.require(report.role() == wire::GenerationReport::PRODUCER ? send : consume, group,
                               report.group());
      }
      case Request::kReports:
        for (const auto& report : request.reports().items()) to_report(report.task().serial(), report.task().step());
        return;

      // These concern the caller's own connection, or tell no more than whether an id that it has is in use.
      case Request::kHeartbeat:
      case Request::kUnsubscribe:
      case Request::kFilterUndecided:
      case Request::kJudgeBranches:
      case Request::kFilterRemembered:
      case Request::kWorkflow:
        return;
      default:
        return to_operate(request);
    }
  }

  void of(const wire::WorkflowCall& call) const {
    const OpenWorkflow* open = state_.workflows().find(call.id());
    if (open != nullptr) return to_call(open->workflow, call);
    if (const auto finished = state_.workflows().finished(call.id(), state_.log_start()))
      return to_call(*finished, call);
    if (call.has_start()) caller_.require_some(send, "start a workflow");
    for (const auto& step : call.start().steps()) caller_.require(send, group, step.service());
    if (!call.start().outcome_topic().empty()) caller_.require(send, topic, call.start().outcome_topic());
  }

 private:
  void to_call(const wire::Workflow& workflow, const wire::WorkflowCall& call) const {
    if (call.has_join()) {
      to_join(workflow, call.join());
    } else if (const auto* step = call.has_vote() ? rules::step_at(workflow, call.vote().step()) : nullptr) {
      caller_.require(consume, group, step->service());
    } else if (call.has_resolve() || call.has_retry() || call.decide().by_operator()) {
      caller_.require_admin("take over a workflow");
    } else if (workflow.owner().empty()) {
      // It has started before the broker had users.
      caller_.require_some(send, "see or decide a workflow");
    } else if (workflow.owner() != caller_.name()) {
      caller_.require_admin("see or decide another user's workflow");
    }
  }

  // A branch can roll the whole workflow back, so its initiator must have the right to it, as to a saga's step.
  void to_join(const wire::Workflow& workflow, const wire::WorkflowCall::Join& join) const {
    const std::string& service = join.step().service();
    for (const auto& message : join.messages()) caller_.require(send, topic, message.topic());
    if (!service.empty()) caller_.require(consume, group, service);
    if (workflow.owner().empty()) return;
    for (const auto& message : join.messages()) caller_.require_of_initiator(workflow.owner(), topic, message.topic());
    if (!service.empty()) caller_.require_of_initiator(workflow.owner(), group, service);
  }

  void to_operate(const Request& request) const {
    switch (request.kind_case()) {
      case Request::kCreateTopic:
        // Sending would create it too.
        if (request.create_topic().queues() == 0) return caller_.require(send, topic, request.create_topic().name());
        return caller_.require(admin, topic, request.create_topic().name());
      case Request::kLimitTopic:
        return caller_.require(admin, topic, request.limit_topic().name());
      case Request::kDeleteTopic:
        return caller_.require(admin, topic, request.delete_topic().name());
      case Request::kShowTopic:
        return caller_.require(look, topic, request.show_topic().name());

      case Request::kPeek:
        return caller_.require(consume, topic, request.peek().topic());
      case Request::kCreateGroup:
        return caller_.require(admin, group, request.create_group().name());
      case Request::kUpdateGroup:
        return caller_.require(admin, group, request.update_group().name());
      case Request::kDeleteGroup:
        return caller_.require(admin, group, request.delete_group().name());
      case Request::kSeek:
        return caller_.require(admin, group, request.seek().group());
      case Request::kSetFilter:
        return caller_.require(admin, group, request.set_filter().group());
      case Request::kLeaveTopic:
        return caller_.require(admin, group, request.leave_topic().group());
      case Request::kRedriveDeadLetters:
        return caller_.require(admin, group, request.redrive_dead_letters().group());
      case Request::kPurgeDeadLetters:
        return caller_.require(admin, group, request.purge_dead_letters().group());
      case Request::kListDeadLetters:
        return caller_.require(consume, group, request.list_dead_letters().group());
      case Request::kShowGroup:
        return caller_.require(look, group, request.show_group().name());
      case Request::kFindOldestUnsettled:
        return caller_.require(look, group, request.find_oldest_unsettled().name());

      case Request::kShowTransaction:
        if (const HeldTxn* txn = state_.transactions().held(TxnId::from(request.show_transaction())))
          caller_.require(look, group, txn->group);
        return;
      case Request::kShowMessage:
        return caller_.require(consume, state_, MessageId::from(request.show_message()));
      case Request::kUnbind:
        return caller_.require(admin, group, request.unbind().name());
      case Request::kListDatabases:
      case Request::kListTopics:
      case Request::kListGroups:
      case Request::kListOpenTransactions:
      case Request::kListWorkflows:
      case Request::kFindKey:
        return caller_.require_monitor();
      default:
        return caller_.require_admin("make that request");
    }
  }

  // Storing under another's next id would have that one's message taken for a repeat.
  void to_act_as(std::uint64_t instance, const std::string& transactional_id) const {
    if (!caller_.owns(InstanceId{instance})) caller_.require_admin("act as another user's producer");
    if (!transactional_id.empty()) caller_.require(send, group, transactional_id);
  }

  template <class SendOrPrepare>
  void to_store(const SendOrPrepare& request) const {
    for (const auto& message : request.messages()) caller_.require(send, topic, message.topic());
    // One that the broker has forgotten is told so.
    if (state_.transactions().knows(InstanceId{request.id().instance()}))
      to_act_as(request.id().instance(), request.transactional_id());
  }

  void to_decide(TxnId id, Right right) const {
    if (const HeldTxn* txn = state_.transactions().held(id)) return caller_.require(right, group, txn->group);
    caller_.require_some(right, "give that verdict");
    // A final outcome has no group any more, and cannot change. But a rollback that comes first is recorded.
    if (state_.transactions().outcome(id).state == TxnState::not_stored) to_act_as(raw(id.instance), "");
  }

  void to_settle(std::uint64_t group_id, std::span<const std::uint64_t> addresses) const {
    if (const Group* found = state_.groups().find(GroupId{group_id}))
      caller_.require(consume, group, found->broadcast_of.empty() ? found->name : found->broadcast_of);
    for (const std::uint64_t address : addresses) {
      if (const Topic* owner = state_.topics().owner_of(Address{address})) caller_.require(consume, topic, owner->name);
    }
  }
  void to_settle(const wire::Acknowledge& some) const {
    to_settle(some.group_id(), {some.addresses().data(), static_cast<std::size_t>(some.addresses_size())});
  }

  void to_report(std::uint64_t serial, std::uint32_t index) const {
    const OpenWorkflow* open = state_.workflows().find(Serial{serial});
    if (const auto* step = open != nullptr ? rules::step_at(open->workflow, index) : nullptr)
      caller_.require(consume, group, step->service());
  }

  const Caller& caller_;
  const State& state_;
};

}  // namespace

void authorize(const Caller& caller, const State& state, const Request& request) {
  if (!caller.is_unrestricted()) Needs(caller, state).of(request);
}

void authorize(const Caller& caller, const State& state, const wire::WorkflowCall& call) {
  if (!caller.is_unrestricted()) Needs(caller, state).of(call);
}

}  // namespace halfmq::broker
