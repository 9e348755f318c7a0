#include "broker/protocols/rocketmq/remoting/client_calls.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "broker/protocols/rocketmq/codec/compression.hpp"
#include "proto/text.hpp"

namespace halfmq::broker::rocketmq {
namespace {

// The request's fields, without those that would show the other client the caller's signature.
Fields passed_on(const Fields& fields, std::initializer_list<std::string_view> names) {
  Fields kept;
  for (const std::string_view name : names) {
    if (const std::string* value = fields.find(name)) kept.all.emplace_back(name, *value);
  }
  return kept;
}

const Presence& consumer_named_in(const Members& members, const Fields& fields) {
  const std::string& id = fields.text("clientId");
  if (const auto* group = members.of(fields.text("consumerGroup"))) {
    for (const Members::Member& member : *group | std::views::reverse) {
      if (member.client != id) continue;
      if (member.presence->call) return *member.presence;
      throw RemotingError(Status::not_supported, "HalfMQ cannot pass that request on to a gRPC client");
    }
  }
  throw RemotingError(Status::error, fmt::format("the group has no consumer {}", wire::in_quotes(id)));
}

// A table of offsets has objects for keys, so it is cut out of the client's answer rather than parsed.
std::string_view offsets_in(std::string_view body) {
  constexpr std::string_view kName = R"("messageQueueTable":)";
  const std::size_t at = body.find(kName);
  if (at == std::string_view::npos) return "{}";
  body.remove_prefix(at + kName.size());
  return body.substr(0, std::min(body.find(R"(,"consumerTable")"), body.rfind('}')));
}

}  // namespace

void pass_reply(const Clients& clients, Time now, const Call& call) {
  const Fields& sent = call.request.fields;
  PropertyWriter writer;
  Properties properties = parse_properties(sent.text("properties"));
  for (const auto& [name, value] : properties) writer.add(name, value);
  writer.add("PUSH_REPLY_TIME", std::to_string(unix_ms(now)));
  writer.add(property::kRegion, kOurRegion);
  writer.add(property::kTraceOn, "true");

  const std::string& address = properties[std::string(property::kReplyTo)];
  const Presence* requester = clients.find(address);
  if (requester == nullptr)
    throw RemotingError(Status::error, fmt::format("the requester {} is not connected", wire::in_quotes(address)));

  Fields fields = passed_on(sent, {"producerGroup", "topic", "defaultTopic", "defaultTopicQueueNums", "queueId",
                                   "bornTimestamp", "flag", "reconsumeTimes"});
  fields.all.insert(fields.all.end(), {{"sysFlag", "0"},
                                       {"properties", writer.finish()},
                                       {"bornHost", call.client.address.address},
                                       {"storeHost", call.client.replies.broker().address},
                                       {"storeTimestamp", std::to_string(unix_ms(now))}});
  const auto then = [answer = call.client.replies.answer_later(call.request.envelope)](const Response& response) {
    if (response.status != Status::ok)
      return answer({Status::error, "the requester did not take the reply: " + response.remark});
    answer({.fields = {{{"msgId", "0"}, {"queueId", "0"}, {"queueOffset", "0"}}}});
  };
  requester->call({.code = Code::reply_arrived,
                   .fields = std::move(fields),
                   .body = expand(call.request.body, static_cast<std::uint32_t>(sent.number("sysFlag", 0))),
                   .then = then});
}

void ask_running_info(const Members& members, const Call& call) {
  const Fields& fields = call.request.fields;
  consumer_named_in(members, fields)
      .call({.code = Code::running_info,
             .fields = passed_on(fields, {"consumerGroup", "clientId", "jstackEnable"}),
             .then = call.client.replies.answer_later(call.request.envelope)});
}

void consume_directly(const Members& members, Listing message, const Call& call) {
  Fields fields = passed_on(call.request.fields, {"consumerGroup", "clientId", "msgId", "topic"});
  fields.all.emplace_back("brokerName", kOurBroker);
  consumer_named_in(members, call.request.fields)
      .call({.code = Code::consume_directly,
             .fields = std::move(fields),
             .message = std::move(message),
             .then = call.client.replies.answer_later(call.request.envelope)});
}

void ask_offsets(const Members& members, const Call& call) {
  const Fields& fields = call.request.fields;
  const std::string only = fields.text_or_empty("clientAddr");
  std::vector<const Members::Member*> asked;
  if (const auto* group = members.of(fields.text("group"))) {
    for (const Members::Member& member : *group) {
      if (member.presence->call && (only.empty() || only == member.client)) asked.push_back(&member);
    }
  }
  if (asked.empty()) throw RemotingError(Status::error, "the group has no consumer that keeps offsets");

  const auto rows = std::make_shared<std::vector<std::string>>();
  for (const Members::Member* member : asked) {
    const auto then = [rows, count = asked.size(), id = boost::json::serialize(boost::json::string(member->client)),
                       answer = call.client.replies.answer_later(call.request.envelope)](const Response& response) {
      rows->push_back(fmt::format("{}:{}", id, offsets_in(response.body)));
      if (rows->size() == count) answer({.body = fmt::format(R"({{"consumerTable":{{{}}}}})", fmt::join(*rows, ","))});
    };
    member->presence->call({.code = Code::own_offsets, .fields = passed_on(fields, {"topic", "group"}), .then = then});
  }
}

}  // namespace halfmq::broker::rocketmq
