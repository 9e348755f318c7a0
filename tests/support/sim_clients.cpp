#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

void fill(wire::Messages& out, const std::vector<Outgoing>& messages) {
  for (const Outgoing& message : messages) {
    auto& added = *out.Add();
    added.set_topic(message.topic);
    added.mutable_content()->set_body(message.body);
    added.mutable_content()->set_ordering_key(message.ordering_key);
    added.mutable_content()->set_tag(message.tag);
    for (const auto& key : message.keys) added.mutable_content()->add_keys(key);
    for (const auto& [name, value] : message.properties) {
      auto& property = *added.mutable_content()->add_properties();
      property.set_name(name);
      property.set_value(value);
    }
    added.set_delay_ms(broker::to_millis(message.delay));
  }
}

}  // namespace

wire::Request hello() {
  wire::Request request;
  request.mutable_hello()->set_protocol_version(wire::kProtocolVersion);
  return request;
}

std::string body_of(const std::string& content) {
  wire::Content decoded;
  wire::decode(content, decoded);
  return decoded.body();
}

wire::Request verdict(TxnId id, wire::TransactionState state) {
  wire::Request request;
  id.copy_to(*request.mutable_decide()->mutable_id());
  request.mutable_decide()->set_state(state);
  return request;
}

SimProducer::SimProducer(SimBroker& broker, Strings checkers, std::string group)
    : SimConnection(broker), checkers_(std::move(checkers)), group_(std::move(group)) {
  reconnect();
}

void SimProducer::reconnect() {
  reopen();
  auto request = hello();
  auto& producer = *request.mutable_hello()->mutable_producer();
  producer.set_instance(raw(instance_));
  producer.set_group(group_);
  for (const auto& name : checkers_) producer.add_checkers(name);
  instance_ = broker::InstanceId{call(request).welcome().instance()};
}

wire::Request SimProducer::send_request(TxnId id, const std::vector<Outgoing>& messages) {
  wire::Request request;
  id.copy_to(*request.mutable_send()->mutable_id());
  fill(*request.mutable_send()->mutable_messages(), messages);
  return request;
}

wire::Request SimProducer::prepare_request(TxnId id, const std::vector<Outgoing>& messages) const {
  wire::Request request;
  auto& prepare = *request.mutable_prepare();
  id.copy_to(*prepare.mutable_id());
  fill(*prepare.mutable_messages(), messages);
  prepare.set_group(group_);
  prepare.set_transactional_id(transactional_id_);
  prepare.set_checker(checkers_.empty() ? "default" : checkers_.front());
  return request;
}

TxnId SimProducer::send(const std::string& topic, const std::string& body, const std::string& ordering_key) {
  return send_batch({{topic, body, ordering_key}});
}

TxnId SimProducer::send_batch(const std::vector<Outgoing>& messages) {
  const TxnId id = next_id();
  const std::string result = attempt(send_request(id, messages));
  REQUIRE(result == "ok");
  return id;
}

std::string SimProducer::claim(const std::string& transactional_id) {
  wire::Request request;
  request.mutable_claim()->set_instance(raw(instance_));
  request.mutable_claim()->set_transactional_id(transactional_id_ = transactional_id);
  return attempt(request);
}

void SimProducer::send_all(const std::string& topic, const Strings& bodies) {
  for (const auto& body : bodies) send(topic, body);
}

TxnId SimProducer::prepare_all(const std::vector<Outgoing>& messages) {
  const TxnId id = next_id();
  const std::string result = attempt(prepare_request(id, messages));
  REQUIRE(result == "ok");
  return id;
}

std::string SimProducer::answer(TxnId id, wire::CheckAnswer::Answer answer) {
  wire::Request request;
  id.copy_to(*request.mutable_check_answer()->mutable_id());
  request.mutable_check_answer()->set_answer(answer);
  return attempt(request);
}

std::vector<TxnId> SimProducer::take_checks() {
  std::vector<TxnId> ids;
  for (const auto& check : std::exchange(checks, {})) ids.push_back(TxnId::from(check.id()));
  return ids;
}

SimConsumer::SimConsumer(SimBroker& broker, Membership membership)
    : SimConnection(broker), sim_(broker), membership_(std::move(membership)), id_(broker.engine().host().random()) {
  reconnect();
  subscribe();
}

wire::Request SimConsumer::subscribe_request(const Membership& membership) {
  wire::Request request;
  auto& subscribe = *request.mutable_subscribe();
  subscribe.set_group(membership.group);
  subscribe.add_sources()->set_topic(membership.topic);
  for (const auto& tag : membership.tags) subscribe.mutable_sources(0)->add_tags(tag);
  if (membership.selector) subscribe.mutable_sources(0)->set_selector(*membership.selector);
  for (const auto& topic : membership.more_topics) subscribe.add_sources()->set_topic(topic);
  subscribe.set_broadcast(membership.broadcast);
  subscribe.set_start(broker::unix_ms(membership.start));
  subscribe.set_dedup_window_ms(broker::to_millis(membership.dedup_window));
  subscribe.set_credit(membership.credit);
  subscribe.set_concurrency(membership.concurrency);
  subscribe.set_lease_ms(broker::to_millis(membership.lease));
  return request;
}

void SimConsumer::reconnect() {
  reopen();
  call(hello());
}

void SimConsumer::subscribe() {
  auto request = subscribe_request(membership_);
  request.mutable_subscribe()->set_consumer(id_);
  const auto response = call(request);
  REQUIRE(response.refusal().reason().empty());
  group_id_ = response.subscribed().group_id();
}

void SimConsumer::leave() {
  wire::Request request;
  request.mutable_unsubscribe();
  call(request);
}

void SimConsumer::heartbeat() {
  wire::Request request;
  request.mutable_heartbeat();
  call(request);
}

Strings SimConsumer::take() {
  sim_.settle();
  Strings bodies;
  for (const auto& delivery : std::exchange(deliveries, {}))
    taken_[bodies.emplace_back(body_of(delivery.content()))] = delivery;
  return bodies;
}

wire::Request SimConsumer::ack_request() const {
  wire::Request request;
  request.mutable_acknowledge()->set_group_id(group_id_);
  return request;
}

wire::Request SimConsumer::with_ack(wire::Request send, const std::string& body) const {
  auto& acknowledge = *send.mutable_send()->add_acknowledge();
  acknowledge.set_group_id(group_id_);
  acknowledge.set_consumer(id_);
  acknowledge.add_addresses(taken_.at(body).address());
  return send;
}

Strings SimConsumer::ack(const Strings& bodies) {
  auto request = ack_request();
  for (const auto& body : bodies) request.mutable_acknowledge()->add_addresses(taken_.at(body).address());
  const auto lost = call(request).acknowledged().lost();
  Strings refused = bodies;
  std::erase_if(refused, [&](const auto& body) { return std::ranges::count(lost, taken_.at(body).address()) == 0; });
  return refused;
}

wire::Request SimConsumer::fail_request(const wire::Delivery& delivery) const {
  wire::Request request;
  request.mutable_fail()->set_group_id(group_id_);
  request.mutable_fail()->set_address(delivery.address());
  request.mutable_fail()->set_error("out of stock");
  return request;
}

Strings SimConsumer::drain() {
  Strings bodies;
  for (sim_.settle(); !deliveries.empty();) {
    auto request = ack_request();
    for (const auto& delivery : std::exchange(deliveries, {})) {
      bodies.push_back(body_of(delivery.content()));
      request.mutable_acknowledge()->add_addresses(delivery.address());
    }
    call(request);
  }
  return bodies;
}

}  // namespace halfmq::test
