#include "broker/rocketmq/replies.hpp"

namespace halfmq::broker::rocketmq {

void Replies::answer(const Envelope& envelope, Answer answer) {
  if (answer.messages.empty()) return this->answer(envelope, answer.response);
  fetch(std::move(answer.messages),
        [this, envelope, response = std::move(answer.response)](const auto& messages, Records records) mutable {
          if (records.intact == 0) return this->answer(envelope, Response{Status::error, records.damage});
          // A pull ends before the damage, so that it is never skipped.
          for (auto& [name, value] : response.fields.all) {
            if (name == "nextBeginOffset" && !records.damage.empty())
              value = std::to_string(messages[records.intact].offset);
          }
          response.body = std::move(records.bytes);
          this->answer(envelope, response);
        });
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

void Replies::ask(Code code, const Fields& fields) {
  output_.add([&](std::string& frames) { append_request(frames, code, fields); });
  changed_();
}

void Replies::ask(Code code, Fields fields, Listing message) {
  fetch({std::move(message)}, [this, code, fields = std::move(fields)](const auto&, const Records& records) {
    if (records.intact == 0) return;
    output_.add([&](std::string& frames) { append_request(frames, code, fields, records.bytes); });
    changed_();
  });
}

void Replies::fetch(std::vector<Listing> messages, Then then) {
  constexpr std::size_t kUsualOverhead = 256;
  std::size_t bytes = 0;
  for (const Listing& message : messages) bytes += message.content.size;
  const auto is_cached = [this](const Listing& message) { return log_.tail().find(message.content).has_value(); };
  if (std::ranges::all_of(messages, is_cached)) {
    Records records{.intact = messages.size()};
    records.bytes.reserve(bytes + messages.size() * kUsualOverhead);
    for (const Listing& message : messages) {
      append_record(records.bytes, broker_, message, log_.tail().find(message.content).value_or(""));
    }
    return then(messages, std::move(records));
  }

  std::vector<storage::Extent> extents;
  extents.reserve(messages.size());
  for (const Listing& message : messages) extents.push_back(message.content);
  reading_bytes_ += bytes;
  log_.read(extents, [weak = weak_from_this(), bytes, messages = std::move(messages),
                      then = std::move(then)](const std::vector<storage::Content>& contents) {
    const auto self = weak.lock();
    if (!self) return;
    self->reading_bytes_ -= bytes;
    Records records;
    for (const storage::Content& content : contents) {
      records.damage = content.damage;
      if (!records.damage.empty()) break;
      append_record(records.bytes, self->broker_, messages[records.intact++], content.bytes);
    }
    if (!records.damage.empty()) self->host_.warn(records.damage + ", and is withheld");
    then(messages, std::move(records));
    self->changed_();
  });
}

}  // namespace halfmq::broker::rocketmq
