#include "broker/protocols/native/operator_requests.hpp"
#include "broker/core/admin/peek.hpp"

namespace halfmq::broker {

std::vector<storage::Extent> answer_operator(Core& core, Time now, const wire::Request& request,
                                             wire::Response& response) {
  Admin& admin = core.admin;
  switch (request.kind_case()) {
    case wire::Request::kCreateTopic:
      core.catalog.create_topic(request.create_topic());
      break;
    case wire::Request::kLimitTopic:
      core.catalog.limit_topic(request.limit_topic());
      break;
    case wire::Request::kDeleteTopic:
      admin.delete_topic(request.delete_topic().name());
      break;
    case wire::Request::kShowTopic:
      *response.mutable_topics()->add_items() = admin.show_topic(request.show_topic().name());
      break;
    case wire::Request::kListTopics:
      *response.mutable_topics() = admin.list_topics(request.list_topics().name());
      break;

    case wire::Request::kCreateGroup:
      core.catalog.create_group(request.create_group());
      break;
    case wire::Request::kUpdateGroup:
      core.group_admin.update(request.update_group());
      break;
    case wire::Request::kSeek:
      response.mutable_moved()->set_messages(core.group_admin.seek(request.seek()));
      break;
    case wire::Request::kSetFilter:
      core.group_admin.set_filter(request.set_filter());
      break;
    case wire::Request::kLeaveTopic:
      core.group_admin.leave_topic(request.leave_topic());
      break;
    case wire::Request::kDeleteGroup:
      admin.delete_group(request.delete_group().name());
      break;
    case wire::Request::kShowGroup:
      *response.mutable_groups()->add_items() = admin.show_group(request.show_group().name());
      break;
    case wire::Request::kListGroups:
      *response.mutable_groups() = admin.list_groups(request.list_groups().name());
      break;
    case wire::Request::kFindOldestUnsettled:
      response.mutable_oldest_unsettled()->set_visible_at(
          unix_ms(std::min(admin.oldest_unsettled(request.find_oldest_unsettled().name()), now)));
      break;

    case wire::Request::kShowTransaction:
      *response.mutable_transactions()->add_items() = admin.show_transaction(TxnId::from(request.show_transaction()));
      break;
    case wire::Request::kListOpenTransactions:
      *response.mutable_transactions() = admin.list_open_transactions(TxnId::from(request.list_open_transactions()));
      break;
    case wire::Request::kFilterUndecided:
      *response.mutable_undecided() = admin.filter_undecided(request.filter_undecided());
      break;

    case wire::Request::kListWorkflows:
      *response.mutable_workflows() = core.queries.list(request.list_workflows());
      break;
    case wire::Request::kJudgeBranches:
      *response.mutable_judgement() = core.queries.judge(request.judge_branches());
      break;
    case wire::Request::kFilterRemembered:
      *response.mutable_remembered() = core.queries.filter_remembered(request.filter_remembered());
      break;

    case wire::Request::kListDatabases:
      *response.mutable_databases() = core.generations.list(request.list_databases().name());
      break;
    case wire::Request::kAdoptDatabase:
      core.generations.adopt(request.adopt_database().name());
      break;
    case wire::Request::kUnbind:
      core.generations.unbind(request.unbind().name());
      break;
    case wire::Request::kResume:
      response.mutable_handled()->set_done(core.generations.resume());
      break;

    case wire::Request::kFindKey:
      *response.mutable_message_ids() = core.tracer.find_key(request.find_key().name());
      break;
    case wire::Request::kShowMessage: {
      auto traced = core.tracer.trace(MessageId::from(request.show_message()));
      *response.mutable_trace() = std::move(traced.answer);
      return std::move(traced.contents);
    }
    case wire::Request::kPeek: {
      auto page = peek(core.state().topics(), core.time_index, core.catalog.existing_topic(request.peek().topic()),
                       request.peek());
      *response.mutable_peeked() = std::move(page.answer);
      return std::move(page.contents);
    }
    case wire::Request::kListDeadLetters: {
      auto listed = core.dead_letters.list(request.list_dead_letters());
      *response.mutable_dead_letters() = std::move(listed.answer);
      return std::move(listed.contents);
    }
    case wire::Request::kRedriveDeadLetters:
      *response.mutable_handled() = core.dead_letters.redrive(request.redrive_dead_letters());
      break;
    case wire::Request::kPurgeDeadLetters:
      *response.mutable_handled() = core.dead_letters.purge(request.purge_dead_letters());
      break;
    default:
      throw Refusal(wire::Refusal::INVALID, "this broker does not know the request");
  }
  return {};
}

}  // namespace halfmq::broker
