#include "broker/protocols/http/describe.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/array.hpp>
#include <numeric>

#include "proto/framing.hpp"

namespace halfmq::broker::http {
namespace {

namespace json = boost::json;

std::string word(const std::string& enumerator) { return boost::to_lower_copy(enumerator); }
json::value time_or_null(std::int64_t unix_ms) { return unix_ms == 0 ? json::value() : json::value(unix_ms); }

template <class Range, class Describe>
json::array array_of(const Range& items, Describe describe_one) {
  json::array array;
  for (const auto& item : items) array.emplace_back(describe_one(item));
  return array;
}

// A list is one page, which `next` continues.
template <class Page, class Describe, class Cursor>
json::object list_of(const Page& page, Describe describe_one, Cursor cursor) {
  return {{"items", array_of(page.items(), describe_one)},
          {"next", page.has_more() ? json::value(cursor(*page.items().rbegin())) : json::value()}};
}

json::value trouble_or_null(wire::Trouble trouble) {
  return trouble != wire::NO_TROUBLE ? json::value(word(Trouble_Name(trouble))) : nullptr;
}
json::value text_or_null(const std::string& bytes) { return bytes.empty() ? nullptr : as_text(bytes); }

json::value rest_of(const wire::Rest& rest) {
  return rest.from() == rest.end() ? json::value()
                                   : json::value(std::to_string(rest.from()) + "-" + std::to_string(rest.end()));
}

json::object of_subscription(const wire::Groups::Subscription& of) {
  json::object object{{"topic", of.topic()},
                      {"lag", of.backlog()},
                      {"in_flight", of.in_flight()},
                      {"retrying", of.retrying()},
                      {"blocking", of.blocking()},
                      {"consumers", of.consumers()},
                      {"tags", array_of(of.tags(), as_text)},
                      {"where", array_of(of.selectors(), as_text)},
                      {"filters_differ", of.filters_differ()},
                      {"oldest_at", time_or_null(of.oldest_at())},
                      {"delivered_rate", of.delivered_rate()},
                      {"failed_rate", of.failed_rate()},
                      {"trouble", trouble_or_null(of.trouble())}};
  if (!of.queue_backlogs().empty()) object["queue_lags"] = array_of(of.queue_backlogs(), std::identity());
  return object;
}

json::object of_topic(const wire::Topics::Topic& topic) {
  const auto of_reader = [](const wire::Groups::Group& reader) {
    json::object object = of_subscription(reader.subscriptions(0));
    object["group"] = reader.name();
    return object;
  };
  const std::uint64_t stored = std::reduce(topic.queue_sizes().begin(), topic.queue_sizes().end());
  return {{"name", topic.name()},
          {"queues", topic.queue_sizes_size()},
          {"stored", stored},
          {"kept", topic.has_open_transactions() ? topic.open_transactions() : stored - topic.gone()},
          {"pending", topic.pending()},
          {"bytes", topic.bytes()},
          {"queue_sizes", array_of(topic.queue_sizes(), std::identity())},
          {"max_age_ms", topic.limits().max_age_ms()},
          {"max_bytes", topic.limits().max_bytes()},
          {"stored_rate", topic.stored_rate()},
          {"groups", topic.groups()},
          {"lag", topic.worst_backlog()},
          {"oldest_at", time_or_null(topic.oldest_at())},
          {"trouble", trouble_or_null(topic.trouble())},
          {"severity", static_cast<int>(topic.trouble())},
          {"readers", array_of(topic.readers(), of_reader)}};
}

json::object of_member(const wire::Groups::Member& member) {
  const auto of_held = [](const wire::Groups::Member::Held& held) -> json::object {
    return {{"id", MessageId::from(held.id()).text()}, {"topic", held.topic()}, {"since", held.since()}};
  };
  return {{"name", as_text(member.name())},
          {"address", as_text(member.address())},
          {"user", member.user()},
          {"holds", member.has_holds() ? json::value(member.holds()) : nullptr},
          {"oldest", array_of(member.oldest(), of_held)}};
}

json::object of_group(const wire::Groups::Group& group) {
  std::uint64_t lag = 0;
  std::uint32_t consumers = 0;
  std::int64_t oldest_at = 0;
  for (const auto& of : group.subscriptions()) {
    lag += of.backlog();
    consumers = std::max(consumers, of.consumers());  // A consumer may read several topics.
    if (oldest_at == 0 || (of.oldest_at() != 0 && of.oldest_at() < oldest_at)) oldest_at = of.oldest_at();
  }
  const wire::GroupSettings& settings = group.settings();
  return {{"name", group.name()},
          {"paused", settings.paused()},
          {"dead_letters", group.dead_letters()},
          {"lag", lag},
          {"consumers", consumers},
          {"oldest_at", time_or_null(oldest_at)},
          {"trouble", trouble_or_null(group.trouble())},
          {"severity", static_cast<int>(group.trouble())},
          {"broadcast_of", text_or_null(group.broadcast_of())},
          {"max_attempts", settings.retry().max_attempts()},
          {"queue_order", settings.queue_order()},
          {"dead_letter_blocks", settings.dead_letter_blocks()},
          {"subscriptions", array_of(group.subscriptions(), of_subscription)},
          {"members", array_of(group.members(), of_member)}};
}

json::object of_transaction(const wire::Transactions::Transaction& txn) {
  return {{"id", TxnId::from(txn.id()).text()},
          {"state", word(TransactionState_Name(txn.state()))},
          {"stuck", txn.stuck()},
          {"messages", txn.messages()},
          {"group", as_text(txn.group())},
          {"checker", txn.checker()},
          {"checkers_connected", txn.checkers()},
          {"checks", txn.checks()},
          {"topics", array_of(txn.topics(), as_text)},
          {"prepared_at", time_or_null(txn.prepared_at())},
          {"decided_at", time_or_null(txn.decided_at())},
          {"decided_by", word(Decider_Name(txn.decider()))}};
}

json::object of_content(const std::string& encoded, bool with_body = true) {
  wire::Content content;
  wire::decode(encoded, content);
  json::object object{{"tag", as_text(content.tag())},
                      {"keys", array_of(content.keys(), as_text)},
                      {"ordering_key", as_text(content.ordering_key())},
                      {"body_bytes", content.body().size()}};
  if (!with_body) return object;
  json::object& properties = object["properties"].emplace_object();
  for (const auto& property : content.properties()) properties[property.name()] = as_text(property.value());
  if (wire::is_utf8(content.body())) {
    object["body"] = content.body();
  } else {
    object["body_base64"] = wire::to_base64(content.body());
  }
  return object;
}

json::object of_peeked(const wire::Delivery& delivery) {
  return {{"id", MessageId{TxnId::from(delivery.transaction()), delivery.index()}.text()},
          {"visible_at", delivery.visible_at()},
          {"content", of_content(delivery.content())}};
}

json::object of_trace(const wire::Trace& trace) {
  const auto of_standing = [](const wire::Trace::Group& group) -> json::object {
    return {{"name", group.name()},
            {"standing", word(wire::Trace::Standing_Name(group.standing()))},
            {"failed_attempts", group.failed_attempts()},
            {"retry_at", time_or_null(group.retry_at())},
            {"error", text_or_null(group.error())},
            {"held_by", group.has_held_by() ? json::value(MessageId::from(group.held_by()).text()) : nullptr},
            {"holder_standing",
             group.has_held_by() ? json::value(word(wire::Trace::Standing_Name(group.holder_standing()))) : nullptr}};
  };
  return {{"state", word(wire::Trace::State_Name(trace.state()))},
          {"topic", trace.topic()},
          {"visible_at", time_or_null(trace.visible_at())},
          {"transaction", of_transaction(trace.transaction())},
          {"content", trace.has_content() ? json::value(of_content(trace.content())) : json::value()},
          {"withheld", text_or_null(trace.withheld())},
          {"held_by", trace.has_held_by() ? json::value(TxnId::from(trace.held_by()).text()) : nullptr},
          {"groups", array_of(trace.groups(), of_standing)}};
}

json::object of_workflow(const wire::Workflow& workflow) {
  using wire::Workflow;
  const auto of_step = [](const Workflow::Step& step) -> json::object {
    const auto& progress = step.progress();
    return {{"service", step.service()},
            {"name", step.name()},
            {"key", as_text(step.key())},
            {"state", word(Workflow::StepState_Name(progress.state()))},
            {"since", time_or_null(progress.since())},
            {"failures", progress.failures()},
            {"error", as_text(progress.error())},
            {"retry_at", time_or_null(progress.retry_at())},
            {"by_hand", progress.by_hand()},
            {"unserved", step.is_unserved()},
            {"at_work", step.is_at_work()},
            {"result", as_text(step.result())}};
  };
  const auto& standing = workflow.standing();
  return {{"id", as_text(workflow.id())},
          {"mode", word(Workflow::Mode_Name(workflow.mode()))},
          {"state", word(Workflow::State_Name(standing.state()))},
          {"reason", as_text(standing.reason())},
          {"decided_by", word(Decider_Name(standing.decider()))},
          {"started_at", workflow.started_at()},
          {"deadline", workflow.deadline()},
          {"finished_at", time_or_null(standing.finished_at())},
          {"paused", workflow.paused()},
          {"withheld", text_or_null(workflow.withheld())},
          {"stuck", workflow.has_stuck_step()},
          {"stuck_step", workflow.has_stuck_step() ? json::value(workflow.stuck_step()) : json::value()},
          {"steps", array_of(workflow.steps(), of_step)}};
}

}  // namespace

json::value as_text(std::string_view bytes) {
  // A stack trace that was cut in the middle of a character must keep its lines.
  json::string text;
  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1))
    text.append(wire::utf8_or_printable(bytes.substr(0, end))).push_back('\n');
  text.append(wire::utf8_or_printable(bytes));
  return text;
}

json::object describe(const wire::DeadLetters::DeadLetter& letter, bool with_body) {
  wire::Failure failure;
  wire::decode(letter.failure(), failure);
  json::object object{{"id", MessageId::from(letter.id()).text()},
                      {"topic", failure.topic()},
                      {"died_at", letter.died_at()},
                      {"attempts", failure.attempts()},
                      {"blocks", letter.blocks()},
                      {"error", as_text(failure.error())},
                      {"withheld", text_or_null(letter.withheld())}};
  for (const auto& [name, value] : of_content(letter.content(), with_body))
    object[name] = letter.has_content() ? value : nullptr;
  return object;
}

json::object describe(const wire::Response& response) {
  const auto by_name = [](const auto& item) { return item.name(); };
  switch (response.kind_case()) {
    case wire::Response::kTopics:
      return list_of(response.topics(), of_topic, by_name);
    case wire::Response::kGroups:
      return list_of(response.groups(), of_group, by_name);
    case wire::Response::kTransactions:
      return list_of(response.transactions(), of_transaction,
                     [](const auto& txn) { return TxnId::from(txn.id()).text(); });
    case wire::Response::kWorkflows:
      return list_of(response.workflows(), of_workflow, [](const auto& one) { return std::to_string(one.serial()); });
    case wire::Response::kWorkflow:
      return of_workflow(response.workflow());
    case wire::Response::kMessageIds:
      return {
          {"items", array_of(response.message_ids().ids(), [](const auto& id) { return MessageId::from(id).text(); })}};
    case wire::Response::kTrace:
      return of_trace(response.trace());
    case wire::Response::kDeadLetters:
      return {{"items",
               array_of(response.dead_letters().items(), [](const auto& letter) { return describe(letter, false); })},
              {"all", "0-" + std::to_string(response.dead_letters().rest().end())},
              {"next", rest_of(response.dead_letters().rest())}};
    case wire::Response::kPeeked:
      return {{"items", array_of(response.peeked().messages(), of_peeked)},
              {"next", response.peeked().has_rest()
                           ? json::value(wire::to_base64(response.peeked().rest().SerializeAsString()))
                           : nullptr}};
    case wire::Response::kMoved:
      return {{"messages", response.moved().messages()}, {"to", time_or_null(response.moved().time())}};
    case wire::Response::kHandled:
      return {{"done", response.handled().done()},
              {"stranded", response.handled().stranded()},
              {"next", rest_of(response.handled().rest())}};
    default:
      return {};
  }
}

json::object describe(const wire::Cluster& cluster) {
  const auto row = [](const wire::Cluster::Node& node) {
    return json::object{{"peer", as_text(node.peer())},
                        {"role", boost::to_lower_copy(wire::Cluster::Role_Name(node.role()))},
                        {"term", node.term()},
                        {"lag_bytes", node.lag_bytes()},
                        {"copied_percent", node.has_copied_percent() ? json::value(node.copied_percent()) : nullptr},
                        {"client_address", as_text(node.client_address())},
                        {"problem", as_text(node.problem())}};
  };
  const auto of_election = [](const wire::Cluster::Election& election) {
    return json::object{{"term", election.term()}, {"leader", election.leader()}, {"time", election.time()}};
  };
  return {{"term", cluster.term()},
          {"spare_nodes", cluster.spare_nodes()},
          {"feature_level", cluster.feature_level()},
          {"held", cluster.is_held()},
          {"problem", cluster.problem()},
          {"nodes", array_of(cluster.nodes(), row)},
          {"elections", array_of(cluster.elections(), of_election)},
          {"last_backup_at", time_or_null(cluster.last_backup_at())}};
}

json::object describe(const Caller& caller) {
  return {{"name", caller.client_name},
          {"address", caller.origin().address},
          {"protocol", caller.origin().protocol},
          {"tls", caller.origin().encrypted},
          {"user", caller.name()},
          {"produces", array_of(caller.roles.produces, as_text)},
          {"consumes", array_of(caller.roles.consumes, as_text)},
          {"serves", array_of(caller.roles.serves, as_text)}};
}

}  // namespace halfmq::broker::http
