#include "broker/protocols/rocketmq/common/send_handler.hpp"

#include <fmt/format.h>

#include "broker/state/message_location.hpp"
#include "proto/text.hpp"

namespace halfmq::broker::rocketmq {

SendHandler::Sent SendHandler::send(Incoming incoming, std::string_view client) {
  refuse_if(wire::check_messages(incoming.messages));  // Checked first, so that a refused send creates no topic.
  const wire::Outgoing& first = incoming.messages[0];
  if (core_.state.topics().find(first.topic()) == nullptr) {
    wire::CreateTopic create;
    create.set_name(first.topic());
    create.set_queues(incoming.queues_if_new);
    core_.catalog.create_topic(create);
  }
  const Topic& topic = core_.catalog.topic_to_send_to(first.topic());
  const bool is_delayed = incoming.messages.size() == 1 && (first.delay_ms() > 0 || first.has_deliver_at());
  const bool finishes = core_.space.is_short() && members_.may_be_handling(client, topic.name, core_.state.groups());
  const Work work = finishes ? Work::finishes : Work::starts;

  const auto& dedup_ids = first.content().dedup_ids();
  const Digest dedup_id = is_delayed && !dedup_ids.empty() ? digest_of(*dedup_ids.rbegin()) : Digest{};

  Sent sent{.client_id = first.content().birth().id()};
  if (incoming.is_half) {
    store_half(incoming, work, sent);
  } else {
    store(incoming, work, sent);
  }
  const QueueNumber queue = queue_of(sent.addresses.front());
  const auto chosen = (std::max<std::uint32_t>(raw(incoming.queue), 1) - 1) % topic.queues.size();
  sent.queue = queue < kFirstUserQueue ? static_cast<std::uint32_t>(chosen) : topic.index_of(queue);
  if (is_delayed) sent.recall_handle = RecallHandle{topic.name, {sent.id, 0}, dedup_id, sent.client_id}.encode();
  return sent;
}

void SendHandler::store(Incoming& incoming, Work work, Sent& sent) {
  wire::Send send;
  sent.id = plain_sends_.next();
  sent.id.copy_to(*send.mutable_id());
  send.mutable_messages()->Swap(&incoming.messages);
  const record::Placement placement = core_.publisher.send(send, incoming.queue, work);
  for (const std::uint64_t address : placement.addresses()) sent.addresses.push_back(Address{address});
}

void SendHandler::store_half(Incoming& incoming, Work work, Sent& sent) {
  const wire::Outgoing& message = incoming.messages[0];
  const Unnumbered unnumbered{alias_of(incoming.group, message), time_at(message.content().birth().time()),
                              incoming.preparer, incoming.checker == kGrpcChecker};
  if (const auto first = core_.publisher.recognise(unnumbered)) {
    sent.id = *first;
  } else {
    wire::Prepare prepare;
    sent.id = core_.publisher.next_addressed_id();
    sent.id.copy_to(*prepare.mutable_id());
    prepare.mutable_messages()->Swap(&incoming.messages);
    prepare.set_group(incoming.group);
    prepare.set_checker(std::string(incoming.checker));
    if (incoming.first_check_after) prepare.set_first_check_after_ms(to_millis(*incoming.first_check_after));
    prepare.set_settles_input(work == Work::finishes);
    core_.publisher.prepare(prepare, incoming.queue, &unnumbered);
  }
  sent.addresses = {core_.state.transactions().outcome(sent.id).first};
}

void SendHandler::end_transaction(std::optional<TxnId> id, const Named& named, std::optional<bool> has_committed,
                                  Decider decider) {
  const auto is_meant = [&](const HeldTxn& txn) {
    const std::string_view client_id = client_id_in(txn.alias);
    return named.checker == txn.checker && named.group == txn.group &&
           (client_id.empty() || named.client_id == client_id);
  };
  const HeldTxn* txn = id ? core_.state.transactions().held(*id) : nullptr;
  if (!id || !core_.state.is_addressed(id->instance) || (txn != nullptr && !is_meant(*txn))) {
    throw Refusal(wire::Refusal::FORGOTTEN, fmt::format("{} has no half message {}", wire::in_quotes(named.group),
                                                        wire::in_quotes(named.client_id)));
  }
  core_.publisher.take_outcome(*id, has_committed, decider);
}

void SendHandler::recall(const RecallHandle& handle) {
  const MessageLocation named = locate(core_.state, handle.id);
  if (named.state != wire::Trace::HALF && (named.topic == nullptr || named.topic->name != handle.topic))
    throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("message {} is no longer in that topic", handle.id.text()));

  // All are found before any is cancelled, since finding one may throw NotLoaded.
  std::vector<MessageId> copies;
  for (const MessageId& id : core_.state.message_index().with_key(handle.dedup_id)) {
    const MessageLocation copy = locate_if_known(core_.state, id);
    if (copy.state == wire::Trace::DELAYED && copy.topic == named.topic) copies.push_back(id);
  }
  core_.releaser.cancel(handle.id);
  for (const MessageId& copy : copies) core_.releaser.cancel(copy);
}

}  // namespace halfmq::broker::rocketmq
