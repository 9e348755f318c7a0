// A client of a SimBroker in RocketMQ's gRPC protocol, on libnghttp2's client side.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/protocols/rocketmq/grpc/messaging.pb.h"
#include "tests/support/sim_rocketmq.hpp"

struct nghttp2_session;

namespace halfmq::test {

// What has come back on one stream.
struct GrpcReply {
  std::string frames;
  std::optional<int> status;  // gRPC's own, from the trailers.
  bool is_over = false;

  template <class Response>
  [[nodiscard]] std::vector<Response> all() const {
    std::vector<Response> responses;
    for (const std::string& encoded : encoded_messages()) REQUIRE(responses.emplace_back().ParseFromString(encoded));
    return responses;
  }
  [[nodiscard]] Strings encoded_messages() const;

  // The status of the first response, as "CODE" or "CODE: reason".
  [[nodiscard]] std::string outcome() const;
  [[nodiscard]] messaging::Code code() const { return all<messaging::Done>().at(0).status().code(); }
  [[nodiscard]] messaging::Sent::Entry receipt() const { return all<messaging::Sent>().at(0).entries().at(0); }
  // What a receive has brought.
  [[nodiscard]] std::vector<messaging::Message> messages() const;
  // Each as "BODY@ATTEMPT".
  [[nodiscard]] Strings deliveries() const;
};

struct Wanted {
  int batch = 32;
  std::optional<Duration> invisible = 30s;  // A push consumer has none.
  Duration wait = 2s;
  std::string filter = "*";
  bool is_sql = false;
  std::string attempt_id;
  std::string group = "stock";
  std::string topic = "orders";
};

// Unless a call says otherwise, it uses the topic "orders" and the group "stock".
class SimGrpc final : public SimLink {
 public:
  explicit SimGrpc(SimBroker& broker, std::string id = "client");
  SimGrpc(const SimGrpc&) = delete;
  SimGrpc& operator=(const SimGrpc&) = delete;
  ~SimGrpc() override;

  void reconnect(broker::Caller caller = {});

  // These return the call's stream. The broker does not run. post_frames() sends any bytes.
  int post(const std::string& method, const google::protobuf::MessageLite& request, bool stays_open = false);
  int post_frames(const std::string& method, std::string frames, bool stays_open = false);
  void cancel(int stream);
  [[nodiscard]] const GrpcReply& reply(int stream) const { return calls_.at(stream).reply; }
  // Null until the call is over.
  [[nodiscard]] const GrpcReply* answer_to(int stream) const {
    return reply(stream).is_over ? &reply(stream) : nullptr;
  }
  void forget(int stream) { calls_.erase(stream); }
  // Runs the broker, and lets time pass, until the call is over.
  GrpcReply await(int stream);
  GrpcReply call(const std::string& method, const google::protobuf::MessageLite& request) {
    return await(post(method, request));
  }

  // Its id is its body, unless that is long.
  [[nodiscard]] messaging::Message message(const std::string& body,
                                           messaging::MessageType type = messaging::NORMAL) const;
  int post_send(const messaging::Message& message);
  GrpcReply send(const messaging::Message& message) { return await(post_send(message)); }
  void send_all(const Strings& bodies, const std::string& message_group = "");
  // Returns the transaction's id.
  std::string half(const std::string& body) {
    return send(message(body, messaging::TRANSACTION)).receipt().transaction_id();
  }
  // As Go does, it names no source.
  int post_end(const std::string& id, const std::string& transaction, messaging::EndTransaction::Resolution resolution);
  std::string end(const std::string& id, const std::string& transaction,
                  messaging::EndTransaction::Resolution resolution) {
    return await(post_end(id, transaction, resolution)).outcome();
  }
  // Opens a Telemetry stream as a producer of the topic. take_checks() returns those that have come since its last
  // call.
  int take_part_in_checks();
  [[nodiscard]] std::vector<messaging::Telemetry::Check> take_checks();

  int post_receive(const Wanted& wanted = {});
  GrpcReply receive(const Wanted& wanted = {}) { return await(post_receive(wanted)); }
  int post_ack(const messaging::Message& message, const std::string& group = "stock");
  std::string ack(const messaging::Message& message) { return await(post_ack(message)).outcome(); }
  int post_change(const messaging::Message& message, Duration invisible, const std::string& group = "stock",
                  const std::string& method = "ChangeInvisibleDuration");
  std::string change(const messaging::Message& message, Duration invisible) {
    return await(post_change(message, invisible)).outcome();
  }

  std::string topic = "orders";
  Named headers;  // They are sent with every call.

 private:
  struct Call {
    std::string unsent;
    std::size_t sent = 0;
    bool stays_open = false;
    GrpcReply reply;
  };

  void take_bytes(std::string_view bytes) override;
  void flush();

  nghttp2_session* session_ = nullptr;
  std::map<int, Call> calls_;
  int telemetry_ = 0;
};

}  // namespace halfmq::test
