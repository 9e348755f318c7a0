#include "tests/simulator/rocketmq_actors.hpp"

namespace halfmq::test {
namespace {

enum : std::uint8_t {
  kSend = 10,
  kPull = 11,
  kAskOffset = 14,
  kStoreOffset = 15,
  kHeartbeat = 34,
  kSendBack = 36,
  kEndTransaction = 37,
  kCheck = 39
};

}  // namespace

void RocketAudit::delivered(const WireRecord& record) {
  Sent& sent = sent_.at(record.body);
  if (!sent.commits.value_or(false)) throw Violation("aborted, yet pulled: " + record.body);
  // A plain send may be stored twice, but then a dedup table takes the two for one.
  const std::string& id =
      record.properties.at(record.properties.contains("TRAN_MSG") ? "HALFMQ_ID" : "HALFMQ_DEDUP_IDS");
  if (sent.delivered_as.empty()) sent.delivered_as = id;
  if (sent.delivered_as != id) throw Violation("duplicated: " + record.body);
}

void RocketAudit::require_complete() const {
  for (const auto& [body, sent] : sent_) {
    if (sent.must_arrive && !sent.is_handled) throw Violation("lost: " + body);
    if (sent.must_arrive && !sent.is_handled_on_demand) throw Violation("lost for the gRPC group: " + body);
  }
}

void RocketProducerActor::act() {
  Luck& luck = world_.luck;
  if (client_.closed()) {
    client_.reconnect();
    client_.post(kHeartbeat, {}, R"({"clientID":"producer","producerDataSet":[{"groupName":"rocketry"}]})");
    for (Send& send : sends_) send.request.reset();
  }
  for (const WireFrame& check : client_.take_arrived_requests(kCheck)) {
    const std::string body = check.bodies().at(0);
    const std::optional<bool> commits = audit_[body].commits;
    const Ending known = commits.value_or(false) ? Ending::commit : Ending::roll_back;
    end(check.address(), body, commits && (world_.calm || !luck.one_in(4)) ? known : Ending::unknown, true);
  }
  if (!world_.calm && sends_.size() < 3) {
    const Send& send = sends_.emplace_back(Send{"r" + std::to_string(audit_.messages()), !luck.one_in(4)});
    audit_[send.body].commits = send.is_half ? std::nullopt : std::optional(true);
  }
  for (auto send = sends_.begin(); send != sends_.end();) {
    const WireFrame* answer = send->request ? client_.answer_to(*send->request) : nullptr;
    const bool times_out = !world_.calm && luck.one_in(5);
    if (answer != nullptr && !times_out && take_answer(*send, *answer)) {
      send = sends_.erase(send);
      continue;
    }
    if (!send->request || answer != nullptr || times_out) post(*send);
    ++send;
  }
}

void RocketProducerActor::post(Send& send) {
  Named properties{{"UNIQ_KEY", send.body}};
  if (send.is_half) properties.insert({{"TRAN_MSG", "true"}, {"PGROUP", "rocketry"}});
  const Named fields{{"topic", kRocketTopic}, {"bornTimestamp", std::to_string(++attempts_)}};
  send.request = client_.post(kSend, client_.send_fields(properties, fields), send.body);
}

bool RocketProducerActor::take_answer(const Send& send, const WireFrame& answer) {
  if (answer.code == kUnavailable) return false;
  if (answer.code != kOk) throw Violation("refused: " + answer.remark);
  Luck& luck = world_.luck;
  RocketAudit::Sent& sent = audit_[send.body];
  sent.must_arrive = !send.is_half || !luck.one_in(4);
  sent.commits = sent.must_arrive;
  if (!send.is_half || luck.one_in(3)) return true;  // The producer stays silent.
  const Ending known = sent.must_arrive ? Ending::commit : Ending::roll_back;
  end(answer.address(), send.body, luck.one_in(4) ? Ending::unknown : known, false);
  return true;
}

void RocketProducerActor::end(std::int64_t address, const std::string& body, Ending ending, bool is_checked) {
  client_.post(kEndTransaction,
               {{"producerGroup", "rocketry"},
                {"commitLogOffset", std::to_string(address)},
                {"msgId", body},
                {"commitOrRollback", std::to_string(raw(ending))},
                {"fromTransactionCheck", is_checked ? "true" : "false"}},
               "", true);
}

void RocketConsumerActor::restart() {
  client_.drop();
  for (QueueReader& queue : queues_) queue = {queue.topic};
}

void RocketConsumerActor::act() {
  if (client_.closed()) {
    client_.reconnect();
    client_.post(kHeartbeat, {}, client_.consumer_heartbeat({}, kRocketGroup, kRocketTopic));
    for (QueueReader& queue : queues_) {
      queue.request.reset();
      for (auto& [offset, held] : queue.held) held.send_back.reset();
    }
  }
  for (QueueReader& queue : queues_) {
    if (const WireFrame* answer = queue.request ? client_.answer_to(*queue.request) : nullptr)
      take_answer(queue, *answer);
    for (auto held = queue.held.begin(); held != queue.held.end();)
      held = work_on(held->second) ? queue.held.erase(held) : std::next(held);
    ask(queue);
  }
}

void RocketConsumerActor::take_answer(QueueReader& queue, const WireFrame& answer) {
  queue.request.reset();
  if (!queue.next) return void(queue.next = answer.code == kOk ? answer.number("offset") : 0);
  if (!answer.fields.contains("nextBeginOffset")) throw Violation("a pull is refused: " + answer.remark);
  if (answer.code == kMoved) queue.held.clear();
  queue.next = answer.number("nextBeginOffset");
  for (const WireRecord& record : answer.records()) {
    audit_.delivered(record);
    queue.held[record.offset] = {record};
  }
}

bool RocketConsumerActor::work_on(Held& held) {
  if (held.send_back) {
    const WireFrame* answer = client_.answer_to(*held.send_back);
    if (answer != nullptr) held.send_back.reset();
    return answer != nullptr && answer->code == kOk;
  }
  if (!world_.calm && world_.luck.one_in(2)) return false;
  if (world_.calm || !world_.luck.one_in(3)) return audit_[held.record.body].is_handled = true;
  Named fields = SimRocketMq::send_back_fields(held.record, 1, 1);
  fields["group"] = kRocketGroup;
  held.send_back = client_.post(kSendBack, fields);
  return false;
}

void RocketConsumerActor::ask(QueueReader& queue) {
  Named fields{{"consumerGroup", kRocketGroup}, {"topic", queue.topic}, {"queueId", "0"}};
  if (!queue.next) {
    if (!queue.request) queue.request = client_.post(kAskOffset, fields);
    return;
  }
  fields["commitOffset"] = std::to_string(queue.held.empty() ? *queue.next : queue.held.begin()->first);
  if (world_.luck.one_in(3)) client_.post(kStoreOffset, fields, "", true);
  fields.insert({{"sysFlag", "3"}, {"maxMsgNums", "3"}, {"suspendTimeoutMillis", "300"}});
  if (!queue.request) queue.request = client_.post(kPull, client_.pull_fields(*queue.next, fields));
}

}  // namespace halfmq::test
