#include "broker/protocols/rocketmq/remoting/send_handler.hpp"

#include <fmt/core.h>

#include "broker/protocols/rocketmq/codec/records.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::int64_t kCommit = 8;
constexpr std::int64_t kRollBack = 12;

// Whether an end-transaction request is meant for this transaction. If the broker's data was wiped, the address in the
// request may have belonged to another.
bool names(const Fields& fields, const HeldTxn& txn) {
  const std::string_view client_id = client_id_in(txn.alias);
  return fields.text("producerGroup") == txn.group && (client_id.empty() || fields.text_or_empty("msgId") == client_id);
}

}  // namespace

Response receipt(const HostAddress& broker, const std::vector<Address>& addresses, std::uint32_t queue) {
  std::string ids;
  for (const Address address : addresses) ids += (ids.empty() ? "" : ",") + offset_id(broker, address);
  return {.fields = {{{"msgId", std::move(ids)},
                      {"queueId", std::to_string(queue)},
                      {"queueOffset", std::to_string(offset_of(addresses.at(0)))}}}};
}

Response SendHandler::send(const Request& request, Incoming incoming, const HostAddress& broker) {
  refuse_if(wire::check_messages(incoming.messages));  // Checked first, so that a refused send creates no topic.
  const Topic& topic = topic_for(request.fields);
  const std::string client_id = incoming.messages[0].content().birth().id();
  const auto addresses = incoming.is_half ? std::vector{store_half(incoming)} : store(incoming);

  const QueueNumber queue = queue_of(addresses.front());
  const auto chosen =
      static_cast<std::uint32_t>((std::max<std::uint32_t>(raw(incoming.queue), 1) - 1) % topic.queues.size());
  Response response = receipt(broker, addresses, queue < kFirstUserQueue ? chosen : topic.index_of(queue));
  if (!client_id.empty()) response.fields.all.emplace_back("transactionId", client_id);
  return response;
}

const Topic& SendHandler::topic_for(const Fields& fields) {
  const std::string& name = fields.text("topic");
  if (core_.state.topics().find(name) == nullptr) {
    // Create as many queues as the producer assumes from the template topic's route.
    const std::int64_t queues = fields.number("defaultTopicQueueNums", kDefaultQueues);
    wire::CreateTopic create;
    create.set_name(name);
    create.set_queues(static_cast<std::uint32_t>(std::clamp<std::int64_t>(queues, 0, kTemplateQueues)));
    core_.catalog.create_topic(create);
  }
  return core_.catalog.topic_to_send_to(name);
}

std::vector<Address> SendHandler::store(Incoming& incoming) {
  wire::Send send;
  plain_sends_.next().copy_to(*send.mutable_id());
  send.mutable_messages()->Swap(&incoming.messages);
  const record::Placement placement = core_.publisher.send(send, incoming.queue, incoming.work);
  std::vector<Address> addresses;
  for (const std::uint64_t address : placement.addresses()) addresses.push_back(Address{address});
  return addresses;
}

Address SendHandler::store_half(Incoming& incoming) {
  const wire::Outgoing& message = incoming.messages[0];
  const Unnumbered unnumbered{alias_of(incoming.group, message), time_at(message.content().birth().time()),
                              incoming.preparer};

  const TxnId id = core_.publisher.next_addressed_id();
  wire::Prepare prepare;
  id.copy_to(*prepare.mutable_id());
  prepare.mutable_messages()->Swap(&incoming.messages);
  prepare.set_group(incoming.group);
  prepare.set_checker(std::string(kCheckerName));
  if (incoming.first_check_after) prepare.set_first_check_after_ms(to_millis(*incoming.first_check_after));
  prepare.set_settles_input(incoming.work == Work::finishes);
  core_.publisher.prepare(prepare, incoming.queue, &unnumbered);
  return core_.state.transactions().outcome(id).first;
}

void SendHandler::end_transaction(const Request& request) {
  const Fields& fields = request.fields;
  const auto id = core_.publisher.addressed_id(Address{static_cast<std::uint64_t>(fields.number("commitLogOffset"))});
  const HeldTxn* txn = id ? core_.state.transactions().held(*id) : nullptr;
  if (!id || (txn != nullptr && !names(fields, *txn))) {
    throw RemotingError(Status::error,
                        fmt::format("group {} has no half message {}", wire::in_quotes(fields.text("producerGroup")),
                                    wire::in_quotes(fields.text_or_empty("msgId"))));
  }

  const std::int64_t verdict = fields.number("commitOrRollback");
  const bool is_known = verdict == kCommit || verdict == kRollBack;
  core_.publisher.take_outcome(*id, is_known ? std::optional(verdict == kCommit) : std::nullopt,
                               fields.is_true("fromTransactionCheck") ? Decider::checker : Decider::producer);
}

}  // namespace halfmq::broker::rocketmq
