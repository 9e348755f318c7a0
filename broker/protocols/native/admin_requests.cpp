#include "broker/protocols/native/admin_requests.hpp"

#include <fmt/format.h>

#include "broker/core/admin/peek.hpp"

namespace halfmq::broker {
namespace {

using enum Resource;
using enum Right;
using wire::in_quotes;
using wire::Request;

template <class Answer>
void answer_with(Described<Answer> described, Answer& answer, Call& call) {
  answer = std::move(described.answer);
  call.contents = std::move(described.contents);
}

std::string letters_line(std::string_view done, const wire::Letters& letters, const wire::Handled& handled) {
  const std::string which = letters.has_message() ? " for message " + MessageId::from(letters.message()).text() : "";
  return fmt::format("{} {} dead letter(s) of group {}{}", done, handled.done(), in_quotes(letters.group()), which);
}

std::string limits_line(const Topic& limited) {
  const auto limit = [](std::uint64_t amount, std::string_view unit) {
    return amount > 0 ? fmt::format("{} {}", amount, unit) : "none";
  };
  return fmt::format("set the limits of topic {}: age {}, size {}", in_quotes(limited.name),
                     limit(limited.limits.max_age_ms(), "ms"), limit(limited.limits.max_bytes(), "bytes"));
}

std::string update_line(const wire::ConfigureGroup& update) {
  wire::GroupSettings rest = update.settings();
  rest.clear_paused();
  if (rest.retry().ByteSizeLong() == 0) rest.clear_retry();
  std::string done = rest.ByteSizeLong() > 0 || !update.settings().has_paused() ? "changed the settings of" : "";
  if (update.settings().has_paused())
    done += fmt::format("{}{}", done.empty() ? "" : " and ", update.settings().paused() ? "paused" : "resumed");
  return done + " group " + in_quotes(update.name());
}

void show_topic(const Health& health, Call& call) {
  call.caller.require(look, topic, call.request.show_topic().name());
  auto& shown = *call.response.mutable_topics()->add_items() = health.show_topic(call.request.show_topic().name());
  const auto hidden = std::ranges::remove_if(
      *shown.mutable_readers(), [&](const auto& reader) { return !call.caller.may(look, group, reader.name()); });
  shown.mutable_readers()->erase(hidden.begin(), hidden.end());
}

void show_group(const Health& health, Call& call) {
  const std::string& name = call.request.show_group().name();
  call.caller.require(look, group, name);
  auto& shown = *call.response.mutable_groups()->add_items() = health.show_group(name);
  if (!call.caller.is_monitor() && !call.caller.may(admin, group, name)) shown.clear_members();
}

void send_by_hand(ProduceFace& core, Call& call) {
  call.caller.require(send, topic, call.request.send_by_hand().topic());
  // A typo, or a page that is out of date, must not create a topic.
  std::ignore = core.catalog.existing_topic(call.request.send_by_hand().topic());
  const MessageId id{core.ids_by_hand.next()};
  wire::Send one;
  id.transaction.copy_to(*one.mutable_id());
  *one.add_messages() = call.request.send_by_hand();
  core.publisher.send(one);
  id.copy_to(*call.response.mutable_message_ids()->add_ids());
  call.audit_line = fmt::format("sent message {} to topic {}", id.text(), in_quotes(one.messages(0).topic()));
}

void list_dead_letters(const DeadLetters& letters, Call& call) {
  const wire::Letters& asked = call.request.list_dead_letters();
  call.caller.require(consume, group, asked.group());
  const std::string own = dead_letter_topic_of(asked.group());
  const auto withhold = [&](const Topic* origin) {
    if (call.caller.may(consume, topic, own)) return std::string();
    return call.caller.lacking(consume, topic, origin != nullptr ? origin->name : own);
  };
  answer_with(letters.list(asked, withhold), *call.response.mutable_dead_letters(), call);
}

void show_message(AdminFace& core, Call& call) {
  const MessageId id = MessageId::from(call.request.show_message());
  const std::string withheld = call.caller.lacking_as_monitor([&] { call.caller.require(consume, core.state, id); });
  wire::Trace& trace = *call.response.mutable_trace();
  answer_with(core.tracer.trace(id), trace, call);
  if (!withheld.empty()) {
    trace.set_withheld(withheld);
    trace.clear_content();
    call.contents.clear();
  }
  // Any user may ask about a discarded message.
  if (!call.caller.may(look, topic, trace.topic())) trace.clear_topic();
  // An error may quote the message, and so needs the same right as a dead letter's.
  for (auto& reader : *trace.mutable_groups()) {
    if (!call.caller.may(consume, group, reader.name())) reader.clear_error();
  }
}

// Each of the following returns false for a request that is not its own.

bool serve_topic_admin(AdminFace& core, Call& call) {
  const Request& request = call.request;
  switch (request.kind_case()) {
    case Request::kCreateTopic:
      // Sending would create a topic with the default number of queues too.
      call.caller.require(request.create_topic().queues() == 0 ? send : admin, topic, request.create_topic().name());
      if (core.state.topics().find(request.create_topic().name()) == nullptr)
        call.audit_line = "created topic " + in_quotes(request.create_topic().name());
      core.catalog.create_topic(request.create_topic());
      return true;
    case Request::kWidenTopic:
      call.caller.require(admin, topic, request.widen_topic().name());
      core.catalog.widen_topic(core.catalog.existing_topic(request.widen_topic().name()),
                               request.widen_topic().queues());
      call.audit_line = fmt::format("widened topic {} to {} queues", in_quotes(request.widen_topic().name()),
                                    request.widen_topic().queues());
      return true;
    case Request::kLimitTopic:
      call.caller.require(admin, topic, request.limit_topic().name());
      core.catalog.limit_topic(request.limit_topic());
      call.audit_line = limits_line(core.catalog.existing_topic(request.limit_topic().name()));
      return true;
    case Request::kDeleteTopic:
      call.caller.require(admin, topic, request.delete_topic().name());
      core.admin.delete_topic(request.delete_topic().name());
      call.audit_line = "deleted topic " + in_quotes(request.delete_topic().name());
      return true;
    case Request::kShowTopic:
      show_topic(core.health, call);
      return true;
    case Request::kListTopics:
      call.caller.require_monitor();
      *call.response.mutable_topics() = core.health.list_topics(request.list_topics().name());
      return true;
    case Request::kPeek: {
      call.caller.require(consume, topic, request.peek().topic());
      const Topic& peeked = core.catalog.existing_topic(request.peek().topic());
      answer_with(peek(core.state.topics(), core.time_index, peeked, request.peek()), *call.response.mutable_peeked(),
                  call);
      return true;
    }
    default:
      return false;
  }
}

bool serve_group_admin(AdminFace& core, Time now, Call& call) {
  const Request& request = call.request;
  wire::Response& response = call.response;
  switch (request.kind_case()) {
    case Request::kCreateGroup:
      call.caller.require(admin, group, request.create_group().name());
      if (core.state.groups().find(request.create_group().name()) == nullptr)
        call.audit_line = "created group " + in_quotes(request.create_group().name());
      core.catalog.create_group(request.create_group());
      return true;
    case Request::kUpdateGroup:
      call.caller.require(admin, group, request.update_group().name());
      core.group_admin.update(request.update_group());
      call.audit_line = update_line(request.update_group());
      return true;
    case Request::kSeek:
      call.caller.require(admin, group, request.seek().group());
      response.mutable_moved()->set_messages(core.group_admin.seek(request.seek()));
      call.audit_line = fmt::format("{} {} message(s) of group {}", request.seek().rewind() ? "rewound" : "skipped",
                                    response.moved().messages(), in_quotes(request.seek().group()));
      return true;
    case Request::kCountSeek:
      call.caller.require(admin, group, request.count_seek().group());
      *response.mutable_moved() = core.group_admin.count_seek(request.count_seek());
      return true;
    case Request::kSetFilter:
      call.caller.require(admin, group, request.set_filter().group());
      core.group_admin.set_filter(request.set_filter());
      call.audit_line = "changed the filter of group " + in_quotes(request.set_filter().group());
      return true;
    case Request::kLeaveTopic:
      call.caller.require(admin, group, request.leave_topic().group());
      core.group_admin.leave_topic(request.leave_topic());
      call.audit_line = fmt::format("took group {} off topic {}", in_quotes(request.leave_topic().group()),
                                    in_quotes(request.leave_topic().topic()));
      return true;
    case Request::kDeleteGroup:
      call.caller.require(admin, group, request.delete_group().name());
      core.admin.delete_group(request.delete_group().name());
      call.audit_line = "deleted group " + in_quotes(request.delete_group().name());
      return true;
    case Request::kShowGroup:
      show_group(core.health, call);
      return true;
    case Request::kListGroups:
      call.caller.require_monitor();
      *response.mutable_groups() = core.health.list_groups(request.list_groups().name());
      return true;
    case Request::kFindOldestUnsettled:
      call.caller.require(look, group, request.find_oldest_unsettled().name());
      response.mutable_oldest_unsettled()->set_visible_at(
          unix_ms(std::min(core.admin.oldest_unsettled(request.find_oldest_unsettled().name()), now)));
      return true;

    case Request::kListDeadLetters:
      list_dead_letters(core.dead_letters, call);
      return true;
    case Request::kRedriveDeadLetters:
      call.caller.require(admin, group, request.redrive_dead_letters().group());
      *response.mutable_handled() = core.dead_letters.redrive(request.redrive_dead_letters());
      call.audit_line = letters_line("redrove", request.redrive_dead_letters(), response.handled());
      return true;
    case Request::kPurgeDeadLetters:
      call.caller.require(admin, group, request.purge_dead_letters().group());
      *response.mutable_handled() = core.dead_letters.purge(request.purge_dead_letters());
      call.audit_line = letters_line("purged", request.purge_dead_letters(), response.handled());
      return true;
    default:
      return false;
  }
}

bool serve_lookup(AdminFace& core, Call& call) {
  const Request& request = call.request;
  wire::Response& response = call.response;
  switch (request.kind_case()) {
    case Request::kShowTransaction: {
      const TxnId id = TxnId::from(request.show_transaction());
      if (const HeldTxn* txn = core.state.transactions().held(id))
        call.caller.require(look, guard_of(txn->checker), txn->group);
      *response.mutable_transactions()->add_items() = core.admin.show_transaction(id);
      return true;
    }
    case Request::kListOpenTransactions:
      call.caller.require_monitor();
      *response.mutable_transactions() =
          core.admin.list_open_transactions(TxnId::from(request.list_open_transactions()));
      return true;
    case Request::kFilterUndecided:  // It needs no right, since the caller has the ids already.
      *response.mutable_undecided() = core.admin.filter_undecided(request.filter_undecided());
      return true;
    case Request::kFindKey:
      call.caller.require_monitor();
      *response.mutable_message_ids() = core.tracer.find_key(request.find_key().name());
      return true;
    case Request::kShowMessage:
      show_message(core, call);
      return true;
    default:
      return false;
  }
}

}  // namespace

bool serve_operator(Core& core, Call& call) {
  if (call.request.has_send_by_hand()) {
    send_by_hand(core.produce(), call);
    return true;
  }
  return serve_topic_admin(core.admin(), call) || serve_group_admin(core.admin(), core.pull().host.wall_time(), call) ||
         serve_lookup(core.admin(), call);
}

}  // namespace halfmq::broker
