#include "tests/support/sim_grpc.hpp"

#include <nghttp2/nghttp2.h>

#include "broker/protocols/rocketmq/grpc/session.hpp"

namespace halfmq::test {
namespace {

void fill_time(messaging::Time& time, Duration duration) {
  time.set_seconds(duration / 1s);
  time.set_nanos(static_cast<int>(duration % 1s / 1ns));
}

// The length in the prefix of the message at the front. Nothing unless all of that message is there.
std::optional<std::size_t> whole_message_in(std::string_view frames) {
  if (frames.size() < 5) return std::nullopt;
  std::size_t size = 0;
  for (const char byte : frames.substr(1, 4)) size = size << 8U | static_cast<unsigned char>(byte);
  return frames.size() >= 5 + size ? std::optional(size) : std::nullopt;
}

}  // namespace

Strings GrpcReply::encoded_messages() const {
  Strings messages;
  std::string_view rest = frames;
  while (const auto size = whole_message_in(rest)) {
    messages.emplace_back(rest.substr(5, *size));
    rest.remove_prefix(5 + *size);
  }
  return messages;
}

std::string GrpcReply::outcome() const {
  if (frames.empty()) return "no response, and the status " + std::to_string(status.value_or(-1));
  const messaging::Status first = all<messaging::Done>().at(0).status();
  return messaging::Code_Name(first.code()) + (first.code() == messaging::OK ? "" : ": " + first.message());
}

std::vector<messaging::Message> GrpcReply::messages() const {
  std::vector<messaging::Message> found;
  for (const auto& response : all<messaging::Received>()) {
    if (response.has_message()) found.push_back(response.message());
  }
  return found;
}

Strings GrpcReply::deliveries() const {
  Strings found;
  for (const auto& message : messages())
    found.push_back(message.body() + "@" + std::to_string(message.system().delivery_attempt()));
  return found;
}

SimGrpc::SimGrpc(SimBroker& broker, std::string id) : SimLink(broker), headers{{"x-mq-client-id", std::move(id)}} {
  reconnect();
}

SimGrpc::~SimGrpc() { nghttp2_session_del(session_); }

void SimGrpc::reconnect(broker::Caller caller) {
  using broker::rocketmq::HostAddress;
  open([&] {
    return std::make_shared<broker::rocketmq::grpc::Session>(
        sim().engine(), sim().gateway(), std::move(caller), HostAddress{"127.0.0.1:9876", 0x7F000001, 9876},
        HostAddress{"127.0.0.1:40000", 0x7F000001, 40000}, on_change());
  });
  calls_.clear();
  telemetry_ = 0;
  nghttp2_session_del(session_);

  static constexpr auto kReplyOf = [](void* self, std::int32_t stream) -> GrpcReply& {
    return static_cast<SimGrpc*>(self)->calls_[stream].reply;
  };
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks,
      [](nghttp2_session*, std::uint8_t, std::int32_t stream, const std::uint8_t* data, std::size_t size, void* self) {
        kReplyOf(self, stream).frames.append(reinterpret_cast<const char*>(data), size);
        return 0;
      });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t,
                    const std::uint8_t* value, std::size_t, std::uint8_t, void* self) {
        if (std::string_view(reinterpret_cast<const char*>(name)) == "grpc-status")
          kReplyOf(self, frame->hd.stream_id).status = std::stoi(reinterpret_cast<const char*>(value));
        return 0;
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
        if (frame->hd.type == NGHTTP2_RST_STREAM ||
            (frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0))
          kReplyOf(self, frame->hd.stream_id).is_over = true;
        return 0;
      });
  nghttp2_session_client_new(&session_, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);
  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1U << 20U};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, 1 << 20);
  flush();
}

void SimGrpc::flush() {
  const std::uint8_t* bytes = nullptr;
  for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_, &bytes)) > 0;)
    write({reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size)});
}

void SimGrpc::take_bytes(std::string_view bytes) {
  if (nghttp2_session_mem_recv(session_, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()) < 0)
    throw std::logic_error("the broker's HTTP/2 is malformed");
  flush();
}

int SimGrpc::post(const std::string& method, const google::protobuf::MessageLite& request, bool stays_open) {
  return post_frames(method, big_endian(request.ByteSizeLong(), 5) + request.SerializeAsString(), stays_open);
}

int SimGrpc::post_frames(const std::string& method, std::string frames, bool stays_open) {
  std::vector<std::pair<std::string, std::string>> all{{":method", "POST"},
                                                       {":scheme", "http"},
                                                       {":authority", "broker"},
                                                       {":path", "/apache.rocketmq.v2.MessagingService/" + method}};
  all.insert(all.end(), headers.begin(), headers.end());
  std::vector<nghttp2_nv> head;
  head.reserve(all.size());
  for (auto& [name, value] : all) {
    head.push_back({reinterpret_cast<std::uint8_t*>(name.data()), reinterpret_cast<std::uint8_t*>(value.data()),
                    name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  const auto read = [](nghttp2_session*, std::int32_t stream, std::uint8_t* buffer, std::size_t room,
                       std::uint32_t* flags, nghttp2_data_source*, void* self) {
    Call& call = static_cast<SimGrpc*>(self)->calls_[stream];
    const std::size_t size = call.unsent.copy(reinterpret_cast<char*>(buffer), room, call.sent);
    call.sent += size;
    if (call.sent == call.unsent.size() && !call.stays_open) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return size == 0 && call.stays_open ? ssize_t{NGHTTP2_ERR_DEFERRED} : static_cast<ssize_t>(size);
  };
  const nghttp2_data_provider provider{{}, read};
  const int stream = nghttp2_submit_request(session_, nullptr, head.data(), head.size(), &provider, nullptr);
  calls_[stream] = {.unsent = std::move(frames), .stays_open = stays_open};
  flush();
  return stream;
}

void SimGrpc::cancel(int stream) {
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, stream, NGHTTP2_CANCEL);
  flush();
}

GrpcReply SimGrpc::await(int stream) {
  sim().settle();
  for (int step = 0; step < 600 && !reply(stream).is_over; ++step) sim().pass(100ms);
  if (!reply(stream).is_over) throw std::logic_error("the broker did not answer the call");
  return reply(stream);
}

messaging::Message SimGrpc::message(const std::string& body, messaging::MessageType type) const {
  messaging::Message made;
  made.mutable_topic()->set_name(topic);
  made.set_body(body);
  made.mutable_system()->set_message_id(body.substr(0, 32));
  made.mutable_system()->set_message_type(type);
  fill_time(*made.mutable_system()->mutable_born_timestamp(), sim().now().time_since_epoch());
  return made;
}

int SimGrpc::post_send(const messaging::Message& message) {
  messaging::SendMessage request;
  *request.add_messages() = message;
  return post("SendMessage", request);
}

void SimGrpc::send_all(const Strings& bodies, const std::string& message_group) {
  for (const std::string& body : bodies) {
    messaging::Message next = message(body);
    if (!message_group.empty()) next.mutable_system()->set_message_group(message_group);
    REQUIRE(send(next).outcome() == "OK");
  }
}

int SimGrpc::post_end(const std::string& id, const std::string& transaction,
                      messaging::EndTransaction::Resolution resolution) {
  messaging::EndTransaction request;
  request.mutable_topic()->set_name(topic);
  request.set_message_id(id);
  request.set_transaction_id(transaction);
  request.set_resolution(resolution);
  return post("EndTransaction", request);
}

int SimGrpc::take_part_in_checks() {
  messaging::Telemetry request;
  request.mutable_settings()->set_client_type(messaging::Settings::PRODUCER);
  request.mutable_settings()->mutable_publishing()->add_topics()->set_name(topic);
  return telemetry_ = post("Telemetry", request, true);
}

std::vector<messaging::Telemetry::Check> SimGrpc::take_checks() {
  std::vector<messaging::Telemetry::Check> checks;
  std::string& frames = calls_[telemetry_].reply.frames;
  while (const auto size = whole_message_in(frames)) {
    messaging::Telemetry command;
    command.ParseFromString(frames.substr(5, *size));
    if (command.has_check()) checks.push_back(command.check());
    frames.erase(0, 5 + *size);
  }
  return checks;
}

int SimGrpc::post_receive(const Wanted& wanted) {
  messaging::ReceiveMessage request;
  request.mutable_group()->set_name(wanted.group);
  request.mutable_queue()->mutable_topic()->set_name(wanted.topic);
  request.mutable_filter()->set_type(wanted.is_sql ? messaging::Filter::SQL : messaging::Filter::TAG);
  request.mutable_filter()->set_expression(wanted.filter);
  request.set_batch_size(wanted.batch);
  request.set_auto_renew(!wanted.invisible);
  if (wanted.invisible) fill_time(*request.mutable_invisible_duration(), *wanted.invisible);
  fill_time(*request.mutable_long_polling_timeout(), wanted.wait);
  request.set_attempt_id(wanted.attempt_id);
  return post("ReceiveMessage", request);
}

int SimGrpc::post_ack(const messaging::Message& message, const std::string& group) {
  messaging::AckMessage request;
  request.mutable_group()->set_name(group);
  *request.mutable_topic() = message.topic();
  request.add_entries()->set_receipt_handle(message.system().receipt_handle());
  return post("AckMessage", request);
}

int SimGrpc::post_change(const messaging::Message& message, Duration invisible, const std::string& group,
                         const std::string& method) {
  messaging::Held request;
  request.mutable_group()->set_name(group);
  *request.mutable_topic() = message.topic();
  request.set_receipt_handle(message.system().receipt_handle());
  messaging::Time time;
  fill_time(time, invisible);
  request.set_invisible_duration(time.SerializeAsString());
  return post(method, request);
}

}  // namespace halfmq::test
