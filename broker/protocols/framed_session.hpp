#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "broker/protocols/held_output.hpp"
#include "broker/protocols/paced_session.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {

// The base of the native and remoting sessions, which turn length-prefixed frames into calls on the core. Requests are
// served in order; one that has to wait for the disk holds up those behind it.
//
// Its buffers count against the engine's budget. A frame that needs a larger buffer is read only once the input pool
// has room for all of it, and messages are pushed only while the output pool has room.
class FramedSession : public PacedSession {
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

 protected:
  enum class Ending : std::uint8_t { shutdown, malformed, disconnected };

  FramedSession(Engine& engine, Caller caller, Changed changed)
      : PacedSession(engine, std::move(caller), std::move(changed)),
        output_(engine.gate(), engine.budget().output),
        input_charge_(engine.budget().input) {}

  // Makes the next poll() serve the current request, for a request that did not come in a frame.
  void serve_current() { request_waits_ = true; }

  [[nodiscard]] HeldOutput& output() { return output_; }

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
  // False if the next frame has to wait for memory.
  [[nodiscard]] bool reserve_input();
  [[nodiscard]] std::size_t unsent_bytes() const final { return output_.bytes() + bytes_being_read(); }

  wire::FrameReader input_;
  HeldOutput output_;
  Pool::Charge input_charge_;
  Time reading_since_;  // When the current large frame began, or its latest mebibyte arrived.
  std::size_t read_since_ = 0;
  Time writing_since_ = kNever;
  std::string complaint_;
  bool request_waits_ = false;
  bool stalled_ = false;
  bool ended_ = false;
};

}  // namespace halfmq::broker
