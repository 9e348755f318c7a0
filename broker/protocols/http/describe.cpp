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

// A list is one page. `next` continues it, until a page is empty.
template <class Range, class Describe, class Cursor>
json::object list_of(const Range& items, Describe describe_one, Cursor cursor) {
  return {{"items", array_of(items, describe_one)},
          {"next", items.empty() ? json::value() : json::value(cursor(*items.rbegin()))}};
}

json::value rest_of(const wire::Rest& rest) {
  return rest.from() == rest.end() ? json::value()
                                   : json::value(std::to_string(rest.from()) + "-" + std::to_string(rest.end()));
}

json::object of_topic(const wire::Topics::Topic& topic) {
  const std::uint64_t stored = std::reduce(topic.queue_sizes().begin(), topic.queue_sizes().end());
  return {{"name", topic.name()},
          {"queues", topic.queue_sizes_size()},
          {"stored", stored},
          {"kept", topic.has_open_transactions() ? topic.open_transactions() : stored - topic.gone()},
          {"pending", topic.pending()},
          {"bytes", topic.bytes()}};
}

json::object of_group(const wire::Groups::Group& group) {
  const auto of_subscription = [](const wire::Groups::Subscription& of) -> json::object {
    return {{"topic", of.topic()},
            {"lag", of.backlog()},
            {"in_flight", of.in_flight()},
            {"retrying", of.retrying()},
            {"blocking", of.blocking()},
            {"consumers", of.consumers()},
            {"tags", array_of(of.tags(), as_text)},
            {"where", array_of(of.selectors(), as_text)},
            {"filters_differ", of.filters_differ()}};
  };
  return {{"name", group.name()},
          {"paused", group.settings().paused()},
          {"dead_letters", group.dead_letters()},
          {"subscriptions", array_of(group.subscriptions(), of_subscription)}};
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

json::object of_content(const std::string& encoded) {
  wire::Content content;
  wire::decode(encoded, content);
  json::object properties;
  for (const auto& property : content.properties()) properties[property.name()] = as_text(property.value());
  json::object object{{"tag", as_text(content.tag())},
                      {"keys", array_of(content.keys(), as_text)},
                      {"ordering_key", as_text(content.ordering_key())},
                      {"properties", std::move(properties)},
                      {"body_bytes", content.body().size()}};
  wire::is_utf8(content.body()) ? object["body"] = content.body()
                                : object["body_base64"] = wire::to_base64(content.body());
  return object;
}

json::object of_trace(const wire::Trace& trace) {
  const auto of_standing = [](const wire::Trace::Group& group) -> json::object {
    return {{"name", group.name()},
            {"standing", word(wire::Trace::Standing_Name(group.standing()))},
            {"failed_attempts", group.failed_attempts()},
            {"retry_at", time_or_null(group.retry_at())}};
  };
  return {{"state", word(wire::Trace::State_Name(trace.state()))},
          {"topic", trace.topic()},
          {"visible_at", time_or_null(trace.visible_at())},
          {"transaction", of_transaction(trace.transaction())},
          {"content", trace.has_content() ? json::value(of_content(trace.content())) : json::value()},
          {"groups", array_of(trace.groups(), of_standing)}};
}

json::object of_letter(const wire::DeadLetters::DeadLetter& letter) {
  wire::Failure failure;
  wire::decode(letter.failure(), failure);
  return {{"id", MessageId::from(letter.id()).text()},
          {"topic", failure.topic()},
          {"died_at", letter.died_at()},
          {"attempts", failure.attempts()},
          {"blocks", letter.blocks()},
          {"error", as_text(failure.error())}};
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
          {"stuck_step", workflow.has_stuck_step() ? json::value(workflow.stuck_step()) : json::value()},
          {"steps", array_of(workflow.steps(), of_step)}};
}

}  // namespace

json::value as_text(std::string_view bytes) { return json::string(wire::utf8_or_printable(bytes)); }

json::object describe(const wire::Response& response) {
  const auto by_name = [](const auto& item) { return item.name(); };
  switch (response.kind_case()) {
    case wire::Response::kTopics:
      return list_of(response.topics().items(), of_topic, by_name);
    case wire::Response::kGroups:
      return list_of(response.groups().items(), of_group, by_name);
    case wire::Response::kTransactions:
      return list_of(response.transactions().items(), of_transaction,
                     [](const auto& txn) { return TxnId::from(txn.id()).text(); });
    case wire::Response::kWorkflows:
      return list_of(response.workflows().items(), of_workflow,
                     [](const auto& one) { return std::to_string(one.serial()); });
    case wire::Response::kWorkflow:
      return of_workflow(response.workflow());
    case wire::Response::kMessageIds:
      return {
          {"items", array_of(response.message_ids().ids(), [](const auto& id) { return MessageId::from(id).text(); })}};
    case wire::Response::kTrace:
      return of_trace(response.trace());
    case wire::Response::kDeadLetters:
      return {{"items", array_of(response.dead_letters().items(), of_letter)},
              {"next", rest_of(response.dead_letters().rest())}};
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
  return {
      {"term", cluster.term()},    {"spare_nodes", cluster.spare_nodes()}, {"feature_level", cluster.feature_level()},
      {"held", cluster.is_held()}, {"problem", cluster.problem()},         {"nodes", array_of(cluster.nodes(), row)}};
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
