#pragma once

#include <memory>
#include <string>
#include <vector>

#include "broker/protocols/framed_session.hpp"
#include "broker/protocols/native/backup_reader.hpp"
#include "broker/protocols/native/response_writer.hpp"
#include "broker/protocols/native/workflow_session.hpp"
#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {

// Serves one connection in the native protocol. The core sends it checks as a Checker and deliveries as a Recipient.
class Session final : public FramedSession, private Checker, private Recipient {
 public:
  Session(Engine& engine, Caller caller, Changed changed);

  // For a caller that has signed in some other way: serves this one request, with no Hello.
  void serve_alone(wire::Request request);

  [[nodiscard]] std::chrono::seconds silence_limit() const override { return wire::kSilenceLimit; }

  [[nodiscard]] bool has_signed_in() const override { return greeted_; }

 private:
  [[nodiscard]] std::size_t stranger_frame_limit() const override { return wire::kMaxHelloBytes; }
  void decode(std::string_view frame) override;
  [[nodiscard]] bool serve_request() override;
  [[nodiscard]] bool follow_up() override;
  [[nodiscard]] std::size_t bytes_being_read() const override { return responses_.bytes_being_read(); }
  void withdraw(Ending ending, const std::string& reason) override;

  [[nodiscard]] bool try_to_answer();
  void greet(const wire::Hello& hello, wire::Welcome& welcome);
  void say_goodbye(const Refusal& reason);

  void check(TxnId id, const HeldTxn& txn, std::uint32_t number) override;
  [[nodiscard]] bool is_ready() override;
  void deliver(const Delivery& delivery, std::uint32_t source) override;
  void evicted(const std::string& reason) override;
  void introduce(wire::Groups::Member& member) const override;

  ProduceFace& produce_;
  Dispatcher& dispatcher_;
  ResponseWriter responses_;
  WorkflowSession workflows_;
  BackupReader backup_;
  FoundTimers timers_;
  wire::Request small_request_;
  std::optional<google::protobuf::Arena> arena_;  // Holds a large request, so that its decoded size can be limited.
  Pool::Charge arena_charge_;
  wire::Request* request_ = &small_request_;
  wire::Response delivery_;  // Reused, to keep its buffers.
  Registration keep_alive_;
  bool greeted_ = false;
  bool passed_over_ = false;  // The core had something to push while the session had no room.
};

}  // namespace halfmq::broker
