#include "broker/protocols/http/api.hpp"

namespace halfmq::broker::http {
namespace {

using In = const Parameters&;
using Out = wire::Request&;
using Endpoints = std::map<std::string_view, void (*)(In, Out)>;

void read_letters(In in, wire::Letters& out) {
  out.set_group(in.text("group"));
  if (in.has("id")) in.id().copy_to(*out.mutable_message());
  if (!in.has("after")) return;
  const std::string_view range = in.text("after");
  out.set_from(Parameters::to_number<std::uint64_t>("after", range.substr(0, range.find('-'))));
  out.set_end(Parameters::to_number<std::uint64_t>("after", range.substr(range.find('-') + 1)));
}

void read_letters_to_change(In in, wire::Letters& out) {
  if (in.has("id") == in.is_set("all")) throw Refusal(wire::Refusal::INVALID, "give either the parameter id or all");
  read_letters(in, out);
}

void list_letters(In in, Out out) {
  read_letters(in, *out.mutable_list_dead_letters());
  out.mutable_list_dead_letters()->set_with_content(true);
  out.mutable_list_dead_letters()->set_limit(in.number_or("limit", 0U));
}

void read_verdict(In in, wire::Decide& out, wire::TransactionState state) {
  in.id().transaction.copy_to(*out.mutable_id());
  out.set_state(state);
  out.set_decider(wire::OPERATOR);
}

wire::WorkflowCall& workflow_call(In in, Out out) {
  out.mutable_workflow()->set_id(in.text("id"));
  return *out.mutable_workflow();
}

void read_seek(In in, wire::Seek& out, bool rewind) {
  out.set_group(in.text("name"));
  out.set_topic(in.text_or("topic"));
  out.set_time(in.number<std::int64_t>("to"));
  out.set_rewind(rewind);
  out.set_force(rewind && in.is_set("force"));
}

void pause_group(In in, Out out, bool paused) {
  out.mutable_update_group()->set_name(in.text("name"));
  out.mutable_update_group()->mutable_settings()->set_paused(paused);
}

void limit_topic(In in, Out out) {
  wire::LimitTopic& limit = *out.mutable_limit_topic();
  limit.set_name(in.text("name"));
  limit.set_keeps_age(!in.has("max_age_ms"));
  limit.set_keeps_bytes(!in.has("max_bytes"));
  if (limit.keeps_age() && limit.keeps_bytes()) Parameters::refuse("max_age_ms or max_bytes", "is missing");
  limit.mutable_limits()->set_max_age_ms(in.number_or<std::uint64_t>("max_age_ms", 0));
  limit.mutable_limits()->set_max_bytes(in.number_or<std::uint64_t>("max_bytes", 0));
}

void browse_topic(In in, Out out) {
  wire::Peek& peek = *out.mutable_peek();
  const std::uint32_t limit = std::max(in.number_or("limit", 20U), 1U);
  peek.set_from(in.number_or<std::int64_t>("from", 0));
  peek.set_last(in.has("from") ? 0 : limit);
  if (in.has("after") && (!peek.ParseFromString(wire::from_base64(in.text("after"))) || peek.places().empty()))
    Parameters::refuse("after", "is not the next of an earlier answer");
  peek.set_topic(in.text("name"));
  peek.set_limit(limit);
}

void send_to_topic(In in, Out out) {
  out.mutable_send_by_hand()->set_topic(in.text("name"));
  wire::Content& content = *out.mutable_send_by_hand()->mutable_content();
  content.set_tag(in.text_or("tag"));
  content.set_ordering_key(in.text_or("ordering_key"));
  if (!in.text_or("key").empty()) content.add_keys(in.text("key"));
}

Endpoints topic_endpoints() {
  return {
      {"GET /api/topics", [](In in, Out out) { out.mutable_list_topics()->set_name(in.text_or("after")); }},
      {"GET /api/topic", [](In in, Out out) { out.mutable_show_topic()->set_name(in.text("name")); }},
      {"GET /api/topic/messages", browse_topic},
      {"POST /api/topic/send", send_to_topic},
      {"POST /api/topic/limit", limit_topic},
      {"POST /api/topic/delete", [](In in, Out out) { out.mutable_delete_topic()->set_name(in.text("name")); }},
      {"POST /api/topic/create",
       [](In in, Out out) {
         out.mutable_create_topic()->set_name(in.text("name"));
         out.mutable_create_topic()->set_queues(in.number_or("queues", 0U));
       }},
      {"POST /api/topic/widen",
       [](In in, Out out) {
         out.mutable_widen_topic()->set_name(in.text("name"));
         out.mutable_widen_topic()->set_queues(in.number<std::uint32_t>("queues"));
       }},
  };
}

Endpoints group_endpoints() {
  return {
      {"GET /api/groups", [](In in, Out out) { out.mutable_list_groups()->set_name(in.text_or("after")); }},
      {"GET /api/group", [](In in, Out out) { out.mutable_show_group()->set_name(in.text("name")); }},
      {"POST /api/group/create", [](In in, Out out) { out.mutable_create_group()->set_name(in.text("name")); }},
      {"POST /api/group/delete", [](In in, Out out) { out.mutable_delete_group()->set_name(in.text("name")); }},
      {"POST /api/group/pause", [](In in, Out out) { pause_group(in, out, true); }},
      {"POST /api/group/resume", [](In in, Out out) { pause_group(in, out, false); }},
      {"GET /api/group/plan-skip", [](In in, Out out) { read_seek(in, *out.mutable_count_seek(), false); }},
      {"GET /api/group/plan-rewind", [](In in, Out out) { read_seek(in, *out.mutable_count_seek(), true); }},
      {"POST /api/group/skip", [](In in, Out out) { read_seek(in, *out.mutable_seek(), false); }},
      {"POST /api/group/rewind", [](In in, Out out) { read_seek(in, *out.mutable_seek(), true); }},
      {"GET /api/dead-letters", list_letters},
      {"GET /api/dead-letters/export", list_letters},
      {"POST /api/dead-letters/redrive",
       [](In in, Out out) { read_letters_to_change(in, *out.mutable_redrive_dead_letters()); }},
      {"POST /api/dead-letters/purge",
       [](In in, Out out) { read_letters_to_change(in, *out.mutable_purge_dead_letters()); }},
  };
}

Endpoints message_endpoints() {
  return {
      {"GET /api/transactions",
       [](In in, Out out) {
         (in.has("after") ? in.id("after").transaction : TxnId{}).copy_to(*out.mutable_list_open_transactions());
       }},
      {"GET /api/transaction", [](In in, Out out) { in.id().transaction.copy_to(*out.mutable_show_transaction()); }},
      {"POST /api/transaction/commit",
       [](In in, Out out) { read_verdict(in, *out.mutable_decide(), wire::COMMITTED); }},
      {"POST /api/transaction/rollback",
       [](In in, Out out) { read_verdict(in, *out.mutable_decide(), wire::ROLLED_BACK); }},
      {"GET /api/messages", [](In in, Out out) { out.mutable_find_key()->set_name(in.text("key")); }},
      {"GET /api/message", [](In in, Out out) { in.id().copy_to(*out.mutable_show_message()); }},
  };
}

Endpoints workflow_endpoints() {
  return {
      {"GET /api/workflows",
       [](In in, Out out) {
         out.mutable_list_workflows()->set_after(in.number_or<std::uint64_t>("after", 0));
         out.mutable_list_workflows()->set_only_stuck(in.is_set("stuck"));
       }},
      {"GET /api/workflow", [](In in, Out out) { workflow_call(in, out).mutable_query(); }},
      {"POST /api/workflow/retry", [](In in, Out out) { workflow_call(in, out).mutable_retry(); }},
      {"POST /api/workflow/pause", [](In in, Out out) { workflow_call(in, out).set_pause(true); }},
      {"POST /api/workflow/resume", [](In in, Out out) { workflow_call(in, out).set_pause(false); }},
      {"POST /api/workflow/resolve",
       [](In in, Out out) { workflow_call(in, out).mutable_resolve()->set_step(in.number<std::uint32_t>("step")); }},
      {"POST /api/workflow/abort",
       [](In in, Out out) {
         auto& decide = *workflow_call(in, out).mutable_decide();
         decide.set_reason(in.text_or("reason", "an operator has aborted it"));
         decide.set_by_operator(true);
       }},
  };
}

}  // namespace

wire::Request translate(std::string_view endpoint, const Parameters& parameters, std::string_view body) {
  static const Endpoints endpoints = [] {
    // The reply to a heartbeat waits for the disk and the other nodes as any other does, and so shows a hang.
    Endpoints all{{"GET /api/session", [](In, Out out) { out.mutable_heartbeat(); }}};
    for (const auto part : {topic_endpoints, group_endpoints, message_endpoints, workflow_endpoints}) all.merge(part());
    return all;
  }();
  const auto found = endpoints.find(endpoint);
  if (found == endpoints.end()) throw Refusal(wire::Refusal::NOT_FOUND, "there is no " + wire::in_quotes(endpoint));
  wire::Request request;
  if (!body.empty() && found->second != send_to_topic)
    throw Refusal(wire::Refusal::INVALID, "parameters go in the address, and not in a body");
  found->second(parameters, request);
  parameters.refuse_the_rest();
  if (!body.empty()) request.mutable_send_by_hand()->mutable_content()->set_body(std::string(body));
  return request;
}

}  // namespace halfmq::broker::http
