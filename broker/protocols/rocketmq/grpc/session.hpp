#pragma once

#include <deque>
#include <memory>
#include <string>

#include "broker/protocols/paced_session.hpp"
#include "broker/protocols/rocketmq/codec/host_address.hpp"
#include "broker/protocols/rocketmq/grpc/responses.hpp"

namespace halfmq::broker::rocketmq {
struct Gateway;
}

namespace halfmq::broker::rocketmq::grpc {

class Service;

// Serves one connection in RocketMQ's gRPC protocol. A call that has to wait for the disk holds up no other.
class Session final : public PacedSession {
 public:
  // `broker` is where this client has reached the broker.
  Session(Engine& engine, Gateway& gateway, Caller caller, HostAddress broker, HostAddress client,
          const Changed& changed);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  [[nodiscard]] bool wants_input() const override { return !is_broken_ && input_size_ == 0 && streams_.wants_input(); }
  [[nodiscard]] std::span<char> input_space() override;
  void received(std::size_t bytes) override { input_size_ = bytes; }
  void poll() override;

  [[nodiscard]] bool has_output() const override { return output_sent_ < output_.size(); }
  [[nodiscard]] std::vector<std::string_view> next_output() override {
    return {std::string_view(output_).substr(output_sent_)};
  }
  void sent(std::size_t bytes) override;
  [[nodiscard]] bool is_hoarding() const override;

  void drain(const std::string& reason) override;
  [[nodiscard]] bool finished() const override { return (is_broken_ || streams_.is_over()) && !has_output(); }
  [[nodiscard]] std::string complaint() const override { return complaint_; }
  void disconnected() override;

  [[nodiscard]] std::chrono::seconds silence_limit() const override;
  // A client learns of a wrong key only from the answers.
  [[nodiscard]] std::chrono::seconds sign_in_limit() const override { return std::chrono::seconds(30); }
  [[nodiscard]] bool has_signed_in() const override { return caller().is_known(); }

 private:
  [[nodiscard]] std::size_t unsent_bytes() const override;

  void take_input();
  // Returns whether some work waits for the engine's progress.
  [[nodiscard]] bool serve_calls();
  // False if the event has to wait.
  [[nodiscard]] bool handle(const Streams::Event& event);
  void give_output();

  Streams streams_;
  Responses responses_;
  std::unique_ptr<Service> service_;  // Null once the session has ended.
  std::deque<Streams::Event> waiting_;
  std::string input_;
  std::size_t input_size_ = 0;
  std::size_t last_input_size_ = 0;
  std::string output_;
  std::size_t output_sent_ = 0;
  Pool::Charge input_charge_;
  Pool::Charge output_charge_;
  Time reading_since_;  // When a large message was last admitted, or its latest mebibyte arrived.
  std::size_t read_since_ = 0;
  Time writing_since_;  // When the client last had nothing to take, or took its latest mebibyte.
  std::size_t written_since_ = 0;
  std::string complaint_;
  std::string farewell_;  // Why the session is being drained.
  bool is_broken_ = false;
};

}  // namespace halfmq::broker::rocketmq::grpc
