#include "broker/protocols/native/requests.hpp"

#include <fmt/format.h>

#include <ranges>

#include "broker/protocols/native/admin_requests.hpp"
#include "broker/protocols/native/rights.hpp"

namespace halfmq::broker {
namespace {

using enum Resource;
using enum Right;
using wire::in_quotes;
using wire::Request;

Verdict verdict_of(const wire::Decide& decide) {
  if (decide.state() == wire::COMMITTED) return Verdict::commit;
  if (decide.state() == wire::ROLLED_BACK) return Verdict::roll_back;
  throw Refusal(wire::Refusal::INVALID, "a verdict is COMMITTED or ROLLED_BACK");
}

void decide(ProduceFace& core, const Rights& rights, Call& call) {
  const wire::Decide& asked = call.request.decide();
  const TxnId id = TxnId::from(asked.id());
  const bool by_operator = asked.decider() == wire::OPERATOR;
  rights.to_decide(id, by_operator ? admin : send);
  if (by_operator && core.state.transactions().outcome(id).state != static_cast<TxnState>(asked.state()))
    call.audit_line =
        (asked.state() == wire::COMMITTED ? "committed transaction " : "rolled back transaction ") + id.text();
  core.publisher.decide(id, verdict_of(asked), by_operator ? Decider::human : Decider::producer);
}

void take_check_answer(ProduceFace& core, const Rights& rights, Call& call) {
  const TxnId id = TxnId::from(call.request.check_answer().id());
  const auto answer = call.request.check_answer().answer();
  rights.to_decide(id, send);
  if (answer == wire::CheckAnswer::COMMIT) core.publisher.decide(id, Verdict::commit, Decider::checker);
  if (answer == wire::CheckAnswer::ROLL_BACK) core.publisher.decide(id, Verdict::guess_roll_back, Decider::checker);
  if (answer == wire::CheckAnswer::FIRM_ROLL_BACK) core.publisher.decide(id, Verdict::roll_back, Decider::checker);
  core.check_back.answered(call.checker, id, answer == wire::CheckAnswer::STILL_RUNNING);
}

// Each of the following returns false for a request that is not its own.

// It goes on where an earlier try was waiting for a page, since all the pages may not fit into the cache together.
void find_timers(const State& state, Call& call) {
  const wire::Prepare& prepare = call.request.prepare();
  for (const auto& id :
       prepare.cancels() | std::views::take(wire::kMaxCancels) | std::views::drop(call.timers.size())) {
    call.caller.require(send, state, MessageId::from(id));
    call.timers.push_back(find_timer(state, TxnId::from(prepare.id()), MessageId::from(id)));
  }
}

bool serve_producer(ProduceFace& core, const Rights& rights, Call& call) {
  const Request& request = call.request;
  switch (request.kind_case()) {
    case Request::kSend:
      for (const auto& some : request.send().acknowledge()) rights.to_settle(some);
      rights.to_store(request.send().id(), request.send().transactional_id(), request.send().messages());
      core.publisher.send(request.send());
      return true;
    case Request::kPrepare:
      call.caller.require(send, group, request.prepare().group());
      rights.to_store(request.prepare().id(), request.prepare().transactional_id(), request.prepare().messages());
      find_timers(core.state, call);
      core.publisher.prepare(request.prepare(), {}, nullptr, call.timers);
      // An older broker would ignore the cancellations, and the client tells by this answer.
      if (!request.prepare().cancels().empty()) call.response.mutable_handled();
      return true;
    case Request::kDecide:
      decide(core, rights, call);
      return true;
    case Request::kCheckAnswer:
      take_check_answer(core, rights, call);
      return true;
    case Request::kClaim:
      rights.to_act_as(request.claim().instance(), request.claim().transactional_id());
      core.publisher.claim(InstanceId{request.claim().instance()}, request.claim().transactional_id());
      return true;
    case Request::kCancel:
      call.caller.require(send, core.state, MessageId::from(request.cancel()));
      core.releaser.cancel(MessageId::from(request.cancel()));
      call.audit_line = "cancelled message " + MessageId::from(request.cancel()).text();
      return true;
    default:
      return false;
  }
}

bool serve_consumer(Dispatcher& dispatcher, WorkflowFace& workflows, const Rights& rights, Call& call) {
  const Request& request = call.request;
  switch (request.kind_case()) {
    case Request::kSubscribe:
      for (const auto& source : request.subscribe().sources()) call.caller.require(consume, topic, source.topic());
      call.caller.require(consume, group, request.subscribe().group());
      call.response.mutable_subscribed()->set_group_id(raw(dispatcher.join(call.recipient, request.subscribe())));
      call.response.mutable_subscribed()->set_knows_selectors(true);
      call.caller.roles.consumes = {request.subscribe().group()};
      return true;
    case Request::kAcknowledge: {
      rights.to_settle(request.acknowledge());
      auto& lost = *call.response.mutable_acknowledged()->mutable_lost();
      for (const Address address : dispatcher.acknowledge(call.recipient, request.acknowledge()))
        lost.Add(raw(address));
      return true;
    }
    case Request::kFail:
      rights.to_settle(request.fail().group_id(), std::array{request.fail().address()});
      dispatcher.fail(call.recipient, request.fail());
      return true;

    // These need no right, since they concern only the caller's own connection.
    case Request::kHeartbeat:
      workflows.task_dispatcher.renew(call.participant);
      dispatcher.renew(call.recipient);
      return true;
    case Request::kSetCredit:
      dispatcher.set_credit(call.recipient, request.set_credit());
      return true;
    case Request::kUnsubscribe:
      workflows.coordinator.dismiss(call.participant, false);
      dispatcher.leave(call.recipient, Dispatcher::Parting::for_good);
      return true;
    default:
      return false;
  }
}

bool serve_participant(WorkflowFace& core, AdminFace& operating, const Rights& rights, Call& call) {
  const Request& request = call.request;
  switch (request.kind_case()) {
    case Request::kServe:
      call.caller.require(consume, group, request.serve().service());
      core.task_dispatcher.attach(call.participant, request.serve());
      if (!request.serve().reports_generations()) operating.generations.presume_in_step(request.serve().database());
      call.caller.roles.serves = {request.serve().service()};
      return true;
    case Request::kReports:
      for (const auto& report : request.reports().items()) rights.to_report(report.task());
      for (const auto& report : request.reports().items())
        core.coordinator.take_report(call.participant, report, request.reports().database());
      return true;
    case Request::kListWorkflows:
      call.caller.require_monitor();
      *call.response.mutable_workflows() = core.queries.list(request.list_workflows());
      return true;

    // These need no right, since they tell no more than whether an id that the caller has is in use.
    case Request::kJudgeBranches:
      *call.response.mutable_judgement() = core.queries.judge(request.judge_branches());
      operating.losses.note_prepared(request.judge_branches());
      return true;
    case Request::kFilterRemembered:
      *call.response.mutable_remembered() = core.queries.filter_remembered(request.filter_remembered());
      return true;
    default:
      return false;
  }
}

bool serve_databases(AdminFace& core, std::uint64_t broker, Call& call) {
  const Request& request = call.request;
  Generations& generations = core.generations;
  const auto admit = [&](const wire::GenerationReport& report) {
    call.caller.require(report.role() == wire::GenerationReport::PRODUCER ? send : consume, group, report.group());
    if (report.broker() != broker)
      throw Refusal(wire::Refusal::UNAVAILABLE, "another broker has taken this one's address");
  };
  switch (request.kind_case()) {
    case Request::kReportGeneration:
      admit(request.report_generation());
      *call.response.mutable_generation() = generations.judge(request.report_generation());
      return true;
    case Request::kEvidence:
      admit(request.evidence().from());
      core.losses.take(request.evidence());
      return true;
    case Request::kListLosses:
      call.caller.require_monitor();
      *call.response.mutable_losses() = core.losses.list(request.list_losses());
      return true;
    case Request::kListDatabases:
      call.caller.require_monitor();
      *call.response.mutable_databases() = generations.list(request.list_databases().name());
      return true;
    case Request::kAdoptDatabase:
      call.caller.require_admin("adopt a database");
      generations.adopt(request.adopt_database().name());
      call.audit_line = "adopted the database with ticket " + in_quotes(request.adopt_database().name());
      return true;
    case Request::kUnbind:
      call.caller.require(admin, group, request.unbind().name());
      generations.unbind(request.unbind().name());
      call.audit_line = "unbound " + in_quotes(request.unbind().name()) + " from its database";
      return true;
    case Request::kNoteBackup:
      call.caller.require_admin("take a backup");
      core.admin.note_backup();
      return true;
    case Request::kResume:
      call.caller.require_admin("resume the broker");
      if (core.state.is_held()) call.audit_line = "ended the hold after a restore";
      call.response.mutable_handled()->set_done(generations.resume());
      if (call.response.handled().done() > 0 && call.audit_line.empty())
        call.audit_line = "resumed after the broker had gone back";
      return true;
    default:
      return false;
  }
}

}  // namespace

void serve(Core& core, std::uint64_t broker, Call& call) {
  const Rights rights(call.caller, core.state());
  AdminFace& operating = core.admin();
  if (serve_producer(core.produce(), rights, call) ||
      serve_consumer(core.dispatcher(), core.workflows(), rights, call) ||
      serve_participant(core.workflows(), operating, rights, call) || serve_operator(core, call) ||
      serve_databases(operating, broker, call))
    return;
  call.caller.require_admin("make that request");
  if (call.request.has_skip_ms()) return core.skip(millis(call.request.skip_ms()));
  throw Refusal(wire::Refusal::INVALID, "this broker does not know the request");
}

}  // namespace halfmq::broker
