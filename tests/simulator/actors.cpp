#include "tests/simulator/actors.hpp"

namespace halfmq::test {

void ProducerActor::act() {
  if (!is_greeted()) return;
  Luck& luck = world_.luck;
  std::erase_if(calls_, [this](const Call& call) {
    const wire::Response* answer = call.number ? answer_to(*call.number) : nullptr;
    if (answer != nullptr) take_answer(call, *answer);
    return answer != nullptr;
  });
  answer_checks();

  if (!world_.calm) {
    if (calls_.size() < 6 && luck.one_in(2)) begin();
    // Replay an old request, as if the network had delayed a copy of it.
    if (!answered_.empty() && luck.one_in(6)) post(answered_[luck.below(answered_.size())]);
  }
  // Some calls are held back, so that later ones overtake them.
  for (Call& call : calls_) {
    if (!call.number && (world_.calm || !luck.one_in(4))) call.number = post(call.request);
  }
}

bool ProducerActor::is_greeted() {
  if (closed()) {
    reopen();
    wire::Request request = hello();
    auto& producer = *request.mutable_hello()->mutable_producer();
    producer.set_instance(raw(last_.instance));
    producer.set_group("shop");
    producer.add_checkers("default");
    hello_ = post(request);
    for (Call& call : calls_) call.number.reset();
  }
  const wire::Response* welcome = hello_ ? answer_to(*hello_) : nullptr;
  if (welcome != nullptr) last_.instance = broker::InstanceId{welcome->welcome().instance()};
  return welcome != nullptr;
}

void ProducerActor::begin() {
  Luck& luck = world_.luck;
  ++last_.sequence;
  SimTxn txn{.id = last_, .is_half = !luck.one_in(3), .begun_at = world_.sim.now()};
  txn.commits = !txn.is_half || !luck.one_in(4);
  txn.commit_sent = !txn.is_half;
  for (std::uint32_t count = 1 + luck.below(3); count > 0; --count) {
    Outgoing& message = txn.messages.emplace_back();
    message.topic = luck.one_in(3) ? "refunds" : "orders";
    message.body = last_.text() + "/" + std::to_string(count);
    message.body.append(luck.one_in(8) ? 900 : luck.below(40), '.');
    message.ordering_key = Strings{"", "", "a", "b", "c"}[luck.below(5)];
    message.delay = Duration(luck.one_in(5) ? 1 + luck.below(3000) : 0);
    message.keys = {message.ordering_key};
  }

  wire::Request request = SimProducer::send_request(txn.id, txn.messages);
  if (txn.is_half) {
    const wire::Send send = request.send();
    auto& prepare = *request.mutable_prepare();
    *prepare.mutable_id() = send.id();
    *prepare.mutable_messages() = send.messages();
    prepare.set_group("shop");
    prepare.set_checker("default");
    if (luck.one_in(6)) prepare.set_first_check_after_ms(luck.below(3000));
  }
  calls_.push_back({request, txn.id, {}});
  world_.transcript.begin(std::move(txn));
}

void ProducerActor::take_answer(const Call& call, const wire::Response& answer) {
  Transcript& transcript = world_.transcript;
  SimTxn& txn = transcript.at(call.id);
  const wire::Request& request = call.request;
  if (request.has_show_transaction()) {
    if (answer.has_transactions()) return transcript.told(call.id, answer.transactions().items(0).state(), call.made);
    if (answer.refusal().code() != wire::Refusal::FORGOTTEN)
      throw Violation("a stored id is denied: " + call.id.text());
    return;
  }
  if (answer.has_refusal()) {
    // Expected refusals: the broker has no room, has forgotten the producer, or has the resent prepare's rollback.
    const auto code = answer.refusal().code();
    const bool expected = code == wire::Refusal::UNAVAILABLE || code == wire::Refusal::FORGOTTEN ||
                          (code == wire::Refusal::CONFLICT && request.has_prepare() && !txn.commits);
    txn.has_lapsed = txn.has_lapsed || (txn.was_presumed && code == wire::Refusal::FORGOTTEN);
    if (!expected) throw Violation("refused: " + answer.refusal().reason());
    return;
  }

  answered_.push_back(request);
  if (request.has_decide()) {
    transcript.told(call.id, request.decide().state());
  } else {
    txn.stored = transcript.tick();
    // If the producer sends no verdict, a check will find the local work done.
    txn.must_arrive = txn.commits;
    if (!txn.is_half) transcript.told(call.id, wire::COMMITTED);
    if (txn.is_half && !world_.luck.one_in(4)) report(txn);
  }
  const TxnId some = TxnId::from([](const wire::Request& old) {
    if (old.has_decide()) return old.decide().id();
    return old.has_send() ? old.send().id() : old.prepare().id();
  }(answered_[world_.luck.below(answered_.size())]));
  wire::Request question;
  some.copy_to(*question.mutable_show_transaction());
  calls_.push_back({question, some, {}, transcript.tick()});
}

void ProducerActor::report(SimTxn& txn) {
  txn.commit_sent = txn.commits;
  calls_.push_back({verdict(txn.id, txn.commits ? wire::COMMITTED : wire::ROLLED_BACK), txn.id, {}});
}

void ProducerActor::answer_checks() {
  for (const wire::Check& check : std::exchange(checks, {})) {
    SimTxn& txn = world_.transcript.at(TxnId::from(check.id()));
    for (std::size_t index = 0; const auto& half : check.messages()) {
      if (body_of(half.content()) != txn.messages.at(index++).body)
        throw Violation("a check is corrupt: " + txn.id.text());
    }
    wire::Request request;
    *request.mutable_check_answer()->mutable_id() = check.id();
    const std::uint32_t mood = world_.calm ? 0 : world_.luck.below(6);
    if (mood < 3) {
      txn.commit_sent = txn.commits;
      request.mutable_check_answer()->set_answer(txn.commits ? wire::CheckAnswer::COMMIT
                                                             : wire::CheckAnswer::FIRM_ROLL_BACK);
    } else if (mood == 3) {
      // A guess, which the true verdict follows.
      txn.was_presumed = true;
      request.mutable_check_answer()->set_answer(wire::CheckAnswer::ROLL_BACK);
      report(txn);
    }
    post(request);
  }
}

wire::Request ConsumerActor::subscription(const std::string& group) {
  return SimConsumer::subscribe_request({.group = group, .credit = 5, .lease = 1h, .more_topics = {"refunds"}});
}

void ConsumerActor::act() {
  if (closed()) {
    reopen();
    held_.clear();
    acknowledgements_.clear();
    joined_ = world_.transcript.tick();
    post(hello());
    subscribe_ = post(subscription(group_));
  }
  const wire::Response* subscribed = answer_to(subscribe_);
  if (subscribed == nullptr) return;

  std::erase_if(acknowledgements_, [this](const auto& sent) {
    const wire::Response* answer = answer_to(sent.first);
    if (answer != nullptr && answer->acknowledged().lost().empty()) world_.transcript.acknowledged(group_, sent.second);
    return answer != nullptr;
  });
  for (wire::Delivery& delivery : std::exchange(deliveries, {})) {
    world_.transcript.delivered(group_, delivery, joined_, world_.sim.now() + world_.skew);
    held_.push_back(std::move(delivery));
  }
  std::erase_if(held_, [&](const wire::Delivery& delivery) {
    const bool now = world_.calm || world_.luck.one_in(sloth_);
    if (now) settle(delivery, subscribed->subscribed().group_id());
    return now;
  });
}

void ConsumerActor::settle(const wire::Delivery& delivery, std::uint64_t group_id) {
  wire::Request request;
  if (!world_.calm && world_.luck.one_in(6)) {
    request.mutable_fail()->set_group_id(group_id);
    request.mutable_fail()->set_address(delivery.address());
    request.mutable_fail()->set_error("unlucky");
    post(request);
    return;
  }
  request.mutable_acknowledge()->set_group_id(group_id);
  request.mutable_acknowledge()->add_addresses(delivery.address());
  world_.transcript.acknowledging(group_, delivery);
  acknowledgements_[post(request)] = delivery;
}

}  // namespace halfmq::test
