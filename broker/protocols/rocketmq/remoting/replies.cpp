#include "broker/protocols/rocketmq/remoting/replies.hpp"

namespace halfmq::broker::rocketmq {

void Replies::answer(const Envelope& envelope, Answer answer) {
  if (answer.messages.empty()) return this->answer(envelope, answer.response);
  if (envelope.one_way) return;
  const auto send = [this, envelope, response = std::move(answer.response), is_pull = answer.withhold != nullptr](
                        const Records& records, const std::string& damage) mutable {
    if (records.size() == 0 && !is_pull) response = {Status::error, damage};
    if (records.size() == 0 && is_pull) response.status = Status::nothing_matched;
    output_.add([&](std::string& frames) { append_response(frames, envelope, response, records.size()); });
    records.append_to(output_);
  };
  fetch({.messages = std::move(answer.messages), .withhold = std::move(answer.withhold), .then = send});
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

void Replies::tell(Code code, const Fields& fields, std::string_view body) {
  output_.add([&](std::string& frames) { append_request(frames, code, fields, body); });
  changed_();
}

void Replies::ask(Code code, Fields fields, Listing message) {
  const auto send = [this, code, fields = std::move(fields)](const Records& records, const std::string&) {
    if (records.size() == 0) return;
    output_.add([&](std::string& frames) { append_request(frames, code, fields, {}, records.size()); });
    records.append_to(output_);
  };
  fetch({.messages = {std::move(message)}, .then = send});
}

void Replies::fetch(Reading reading) {
  constexpr std::size_t kUsualOverhead = 256;
  std::size_t bytes = 0;
  for (const Listing& message : reading.messages) bytes += message.content.size;
  changed_();

  if (std::ranges::all_of(reading.messages,
                          [&](const Listing& message) { return bodies_.find_small(message.content).has_value(); })) {
    Records records;
    records.reserve(bytes + reading.messages.size() * kUsualOverhead);
    for (const Listing& message : reading.messages)
      records.add(broker_, message, bodies_.find_small(message.content).value_or(""), nullptr);
    return reading.then(records, "");
  }
  for (const Listing& message : reading.messages) reading.bodies.push_back(bodies_.want(message.content));
  reading_bytes_ += bytes;
  readings_.push_back(std::move(reading));
}

bool Replies::catch_up() {
  for (; !readings_.empty() && std::ranges::all_of(readings_.front().bodies, &Body::ready); readings_.pop_front()) {
    const auto& [messages, bodies, withhold, then] = readings_.front();
    Records records;
    std::string damage;
    for (std::size_t index = 0; index < messages.size(); ++index) {
      reading_bytes_ -= messages[index].content.size;
      const storage::Content& content = bodies[index]->content;
      if (content.damage.empty()) {
        records.add(broker_, messages[index], content.bytes, bodies[index]);
        continue;
      }
      damage = content.damage;
      if (withhold) withhold(messages[index].address);
    }
    then(records, damage);
  }
  return !readings_.empty();
}

}  // namespace halfmq::broker::rocketmq
