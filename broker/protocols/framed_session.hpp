#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "broker/engine/engine.hpp"
#include "broker/protocols/held_output.hpp"
#include "broker/protocols/protocol.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {

// The base of the native and RocketMQ sessions, which turn length-prefixed frames into calls on the core. Requests are
// served in order; one that has to wait for the disk holds up those behind it.
//
// Its buffers count against the engine's budget. A frame that needs a larger buffer is read only once the input pool
// has room for all of it, and messages are pushed only while the output pool has room.
class FramedSession : public Protocol, public std::enable_shared_from_this<FramedSession> {
 public:
  [[nodiscard]] bool wants_input() const final { return !ended_ && !stalled_; }
  [[nodiscard]] std::span<char> input_space() final;
  void received(std::size_t bytes) final;
  void poll() final;

  [[nodiscard]] bool has_output() const final { return output_.has_committed(); }
  [[nodiscard]] std::vector<std::string_view> next_output() final;
  void sent(std::size_t bytes) final;
  [[nodiscard]] bool is_hoarding() const final;

  void drain(const std::string& reason) final;
  [[nodiscard]] bool finished() const final { return ended_ && output_.empty(); }
  [[nodiscard]] std::string complaint() const final { return complaint_; }
  void disconnected() final;
  [[nodiscard]] const Caller& caller() const final { return caller_; }

 protected:
  enum class Ending : std::uint8_t { shutdown, malformed, disconnected };

  FramedSession(Engine& engine, Caller caller, Changed changed)
      : engine_(engine),
        caller_(std::move(caller)),
        changed_(std::move(changed)),
        output_(engine.gate(), engine.budget().output),
        input_charge_(engine.budget().input) {}

  [[nodiscard]] Caller& mutable_caller() { return caller_; }
  // Writes an audit line for the caller's action, unless `action` is empty.
  void audit(const std::string& action) const {
    if (!action.empty()) engine_.host().audit(caller_.describe() + " " + action);
  }
  // Makes the next poll() serve the current request, for a request that did not come in a frame.
  void serve_current() { request_waits_ = true; }

  [[nodiscard]] Engine& engine() const { return engine_; }
  [[nodiscard]] HeldOutput& output() { return output_; }
  void notify() const { changed_(); }

  // Whether the client has left so much unread that its requests are not served for the moment.
  [[nodiscard]] bool is_backed_up();
  // Whether messages can be added to the output. If the memory budget forbids it, a poll() follows once memory is free.
  [[nodiscard]] bool has_room();

  // Serves no more requests. False if it had ended already.
  bool end(std::string complaint);

 private:
  // The largest frame that a client may send before it has signed in.
  [[nodiscard]] virtual std::size_t stranger_frame_limit() const = 0;
  // Makes the frame the current request. Throws MalformedFrame.
  virtual void decode(std::string_view frame) = 0;
  // Serves the current request. False if it has to wait for the engine's progress. May throw NotLoaded or TooSoon. In
  // all three cases it is called again later.
  [[nodiscard]] virtual bool serve_request() = 0;
  // Called after each round of requests. True if other work of the session waits for the engine's progress.
  [[nodiscard]] virtual bool follow_up() = 0;
  // The size of the contents that replies still wait to have read from the log.
  [[nodiscard]] virtual std::size_t bytes_being_read() const = 0;
  // Unregisters the client from the core. May be called again, with another ending.
  virtual void withdraw(Ending ending, const std::string& reason) = 0;

  void serve_requests();
  [[nodiscard]] bool try_to_serve();
  // Returns a callback that lowers the flag and asks for a poll(), if the session still exists then.
  [[nodiscard]] std::function<void()> waker(bool FramedSession::* flag);
  // False if the next frame has to wait for memory.
  [[nodiscard]] bool reserve_input();
  [[nodiscard]] bool output_pool_admits();
  [[nodiscard]] std::size_t unsent_bytes() const { return output_.bytes() + bytes_being_read(); }

  Engine& engine_;
  Caller caller_;
  Changed changed_;
  wire::FrameReader input_;
  HeldOutput output_;
  Pool::Charge input_charge_;
  Time reading_since_;  // When the current large frame began, or its latest mebibyte arrived.
  std::size_t read_since_ = 0;
  Time writing_since_ = kNever;
  Registration alarm_;
  std::string complaint_;
  bool awaits_memory_ = false;
  bool request_waits_ = false;
  bool stalled_ = false;
  bool awaits_progress_ = false;
  bool awaits_commit_ = false;
  bool ended_ = false;
};

}  // namespace halfmq::broker
