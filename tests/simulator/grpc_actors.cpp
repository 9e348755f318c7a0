#include "tests/simulator/grpc_actors.hpp"

namespace halfmq::test {
namespace {

using Verdict = messaging::EndTransaction;

Named properties_in(const messaging::Message& message) {
  Named properties;
  for (const auto& property : message.properties()) properties[property.name()] = property.value();
  if (message.system().message_type() == messaging::TRANSACTION) properties["TRAN_MSG"] = "true";
  return properties;
}

}  // namespace

void GrpcProducerActor::act() {
  if (client_.closed()) {
    client_.reconnect();
    client_.take_part_in_checks();
    for (Send& send : sends_) send.stream.reset();
  }
  answer_checks();
  if (!world_.calm && sends_.size() < 3) {
    const Send& send = sends_.emplace_back(Send{"g" + std::to_string(audit_.messages()), !world_.luck.one_in(4)});
    audit_[send.body].commits = send.is_half ? std::nullopt : std::optional(true);
  }
  std::erase_if(sends_, [this](Send& send) { return go_on(send); });
}

void GrpcProducerActor::answer_checks() {
  for (const auto& check : client_.take_checks()) {
    const std::string& body = check.message().body();
    const std::optional<bool> commits = audit_[body].commits;
    if (!commits && world_.luck.one_in(2)) continue;
    if (!commits) guessed_.insert(body);
    client_.post_end(body, check.transaction_id(), commits == true ? Verdict::COMMIT : Verdict::ROLLBACK);
  }
}

bool GrpcProducerActor::go_on(Send& send) {
  const GrpcReply* answer = send.stream ? client_.answer_to(*send.stream) : nullptr;
  const bool times_out = !world_.calm && world_.luck.one_in(5);
  if (answer != nullptr && !answer->frames.empty() && !times_out && take_answer(send, *answer)) return true;
  if (send.stream && answer == nullptr) {
    if (!times_out) return false;
    client_.cancel(*send.stream);
  }
  send.stream =
      send.transaction.empty()
          ? client_.post_send(client_.message(send.body, send.is_half ? messaging::TRANSACTION : messaging::NORMAL))
          : client_.post_end(send.body, send.transaction, Verdict::COMMIT);
  return false;
}

bool GrpcProducerActor::take_answer(Send& send, const GrpcReply& answer) {
  RocketAudit::Sent& sent = audit_[send.body];
  if (answer.code() == messaging::TOO_MANY_REQUESTS) return false;
  // A guess is kept for a while only, and the broker has then forgotten the transaction.
  const bool has_lapsed = !send.transaction.empty() &&
                          (answer.code() == messaging::INVALID_TRANSACTION_ID || answer.code() == messaging::NOT_FOUND);
  if (has_lapsed) return true;
  if (answer.code() != messaging::OK) throw Violation("refused: " + answer.outcome());
  if (!send.is_half || !send.transaction.empty()) return sent.must_arrive = true;

  sent.commits = !world_.luck.one_in(4);
  const bool is_guessed = guessed_.contains(send.body);
  sent.must_arrive = sent.commits == true && !is_guessed;
  if (sent.commits == false) client_.post_end(send.body, answer.receipt().transaction_id(), Verdict::ROLLBACK);
  if (sent.commits == false || (!is_guessed && world_.luck.one_in(3))) return true;  // A check has to commit it.
  send.transaction = answer.receipt().transaction_id();
  return false;
}

void GrpcConsumerActor::act() {
  Luck& luck = world_.luck;
  if (client_.closed()) {
    client_.reconnect();
    receive_.reset();
    acknowledgements_.clear();
  }
  std::erase_if(acknowledgements_, [this](const auto& sent) {
    const GrpcReply* answer = client_.answer_to(sent.first);
    if (answer != nullptr && answer->outcome() == "OK")
      audit_.acknowledged.try_emplace(sent.second, world_.transcript.tick());
    return answer != nullptr;
  });
  if (const GrpcReply* answer = receive_ ? client_.answer_to(*receive_) : nullptr) take_messages(*answer);

  std::erase_if(held_, [&](const messaging::Message& message) {
    if (!world_.calm && luck.one_in(2)) return false;
    if (!world_.calm && luck.one_in(3)) {
      if (!invisible_ || luck.one_in(2)) client_.post_change(message, 50ms, kGrpcGroup);
      return true;
    }
    audit_[message.body()].is_handled_on_demand = true;
    acknowledgements_[client_.post_ack(message, kGrpcGroup)] = properties_in(message).at("HALFMQ_ID");
    return true;
  });

  if (receive_) return;
  asked_ = world_.transcript.tick();
  receive_ = client_.post_receive({.batch = 3,
                                   .invisible = invisible_,
                                   .wait = 300ms,
                                   .filter = "UNIQ_KEY IS NOT NULL",
                                   .is_sql = true,
                                   .group = kGrpcGroup,
                                   .topic = kRocketTopic});
}

void GrpcConsumerActor::take_messages(const GrpcReply& answer) {
  receive_.reset();
  if (answer.frames.empty() || answer.code() == messaging::MESSAGE_NOT_FOUND ||
      answer.code() == messaging::TOO_MANY_REQUESTS)
    return;
  if (answer.code() != messaging::OK) throw Violation("a receive is refused: " + answer.outcome());
  for (const messaging::Message& message : answer.messages()) {
    const Named properties = properties_in(message);
    audit_.delivered({.body = message.body(), .properties = properties});
    const auto acknowledged = audit_.acknowledged.find(properties.at("HALFMQ_ID"));
    if (acknowledged != audit_.acknowledged.end() && acknowledged->second < asked_)
      throw Violation("received again after its acknowledgement: " + message.body());
    held_.push_back(message);
  }
}

}  // namespace halfmq::test
