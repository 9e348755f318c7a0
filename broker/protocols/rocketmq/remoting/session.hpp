// Serves one connection in RocketMQ's classic remoting protocol, as name server and broker in one.
#pragma once

#include <memory>
#include <optional>

#include "broker/protocols/framed_session.hpp"
#include "broker/protocols/rocketmq/remoting/requests.hpp"

namespace halfmq::broker::rocketmq {

class Session final : public FramedSession {
 public:
  // `broker` is where this client is to reach the broker.
  Session(Engine& engine, Gateway& gateway, Caller caller, HostAddress broker, HostAddress client,
          const Changed& changed);

  // Clients send a heartbeat, or ask for their routes, every 30 s.
  [[nodiscard]] std::chrono::seconds silence_limit() const override { return std::chrono::seconds(120); }

  // A client's first request can be a send, and it learns of a wrong key only from the answers.
  [[nodiscard]] std::chrono::seconds sign_in_limit() const override { return std::chrono::seconds(30); }
  [[nodiscard]] bool has_signed_in() const override { return caller().is_known(); }

 private:
  // A signature covers the body, so this has to allow for one send.
  [[nodiscard]] std::size_t stranger_frame_limit() const override { return wire::kMaxBodyBytes + 256 * wire::kKiB; }
  void decode(std::string_view frame) override;
  [[nodiscard]] bool serve_request() override;
  [[nodiscard]] bool follow_up() override;
  [[nodiscard]] std::size_t bytes_being_read() const override;
  void withdraw(Ending ending, const std::string& reason) override;

  void sign_in();
  void decline(Status status, const std::string& reason);

  Gateway& gateway_;
  std::unique_ptr<Client> client_;  // Null once the session has ended.
  Request request_;
  bool is_signed_ = false;  // The current request's signature has been checked, and its field names spelled out.
  std::set<Code> warned_of_;
  std::string sign_in_refusal_;
  Duration next_sign_in_{};  // Until this time, requests get sign_in_refusal_ without being checked.
};

}  // namespace halfmq::broker::rocketmq
