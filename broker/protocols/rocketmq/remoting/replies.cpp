#include "broker/protocols/rocketmq/remoting/replies.hpp"

#include "proto/text.hpp"

namespace halfmq::broker::rocketmq {

void Replies::answer(const Envelope& envelope, Answer answer) {
  if (answer.messages.empty()) return this->answer(envelope, answer.response);
  if (envelope.one_way) return;
  const auto send = [this, envelope, response = std::move(answer.response),
                     is_for_consumer = answer.withhold != nullptr, if_all_withheld = answer.if_all_withheld](
                        const Records& records, const std::string& damage) mutable {
    if (records.size() == 0 && !is_for_consumer) response = {Status::error, damage};
    if (records.size() == 0 && is_for_consumer) response.status = if_all_withheld;
    output_.add([&](std::string& frames) { append_response(frames, envelope, response, records.size()); });
    records.append_to(output_);
  };
  fetch(std::move(answer.messages), std::move(answer.withhold), send);
}

void Replies::answer(const Envelope& envelope, const Response& response) {
  if (envelope.one_way) return;
  output_.add([&](std::string& frames) { append_response(frames, envelope, response); });
  changed_();
}

void Replies::answer_at_once(const Envelope& envelope, const Response& response) {
  if (envelope.one_way) return;
  std::string frame;
  append_response(frame, envelope, response);
  output_.add_unheld(std::move(frame));
  changed_();
}

std::function<void(Response)> Replies::answer_later(const Envelope& envelope) {
  if (!self_) self_ = std::make_shared<Replies*>(this);
  return [weak = std::weak_ptr(self_), envelope](const Response& response) {
    if (const auto self = weak.lock()) (*self)->answer(envelope, response);
  };
}

void Replies::tell(Code code, const Fields& fields, std::string_view body) {
  output_.add([&](std::string& frames) { append_request(frames, 0, code, fields, body); });
  changed_();
}

void Replies::check(Listing half, std::string_view client_id) {
  const std::string own_id = offset_id(broker_, half.address);
  const std::string id = client_id.empty() ? own_id : std::string(client_id);
  Fields fields{{{"commitLogOffset", std::to_string(raw(half.address))},
                 {"tranStateTableOffset", std::to_string(half.offset)},
                 {"msgId", id},
                 {"transactionId", id},
                 {"offsetMsgId", own_id},
                 {"topic", half.topic},
                 {"bname", std::string(kOurBroker)}}};
  send_with_record(0, Code::check_transaction, std::move(fields), std::move(half));
}

void Replies::call(ClientCall call) {
  if (calls_.size() >= kMaxCalls) end_call(calls_.begin()->first, {Status::error, "that client has not answered"});
  last_call_ = last_call_ % INT32_MAX + 1;
  calls_[last_call_] = std::move(call.then);
  if (call.message) return send_with_record(last_call_, call.code, std::move(call.fields), std::move(*call.message));
  output_.add([&](std::string& frames) { append_request(frames, last_call_, call.code, call.fields, call.body); });
  changed_();
}

void Replies::take_response(Request response) {
  const auto status = static_cast<Status>(std::clamp<std::int32_t>(raw(response.code), 0, UINT8_MAX));
  end_call(response.envelope.id, {status, wire::utf8_or_printable(response.remark), {}, std::move(response.body)});
}

void Replies::fail_calls(const std::string& reason) {
  while (!calls_.empty()) end_call(calls_.begin()->first, {Status::error, reason});
}

void Replies::end_call(std::int32_t id, Response response) {
  if (const auto call = calls_.extract(id)) call.mapped()(std::move(response));
}

void Replies::send_with_record(std::int32_t id, Code code, Fields fields, Listing message) {
  const auto send = [this, id, code, fields = std::move(fields)](const Records& records, const std::string& damage) {
    if (records.size() == 0) return end_call(id, {Status::error, damage});
    output_.add([&](std::string& frames) { append_request(frames, id, code, fields, {}, records.size()); });
    records.append_to(output_);
  };
  fetch({std::move(message)}, nullptr, send);
}

void Replies::fetch(std::vector<Listing> messages, std::function<void(Address)> withhold, Then then) {
  constexpr std::size_t kUsualOverhead = 384;
  changed_();
  reads_.start(std::move(messages), [this, withhold = std::move(withhold), then = std::move(then)](auto reads) {
    std::size_t bytes = 0;
    for (const auto& read : reads) bytes += std::min(read.content.size(), Bodies::kWorthSharing) + kUsualOverhead;
    Records records;
    records.reserve(bytes);
    std::string damage;
    for (const ContentReads::Read& read : reads) {
      if (read.damage.empty()) {
        records.add(broker_, read.listing, read.content, read.owner);
        continue;
      }
      damage = read.damage;
      if (withhold) withhold(read.listing.address);
    }
    then(records, damage);
  });
}

}  // namespace halfmq::broker::rocketmq
