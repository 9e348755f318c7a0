#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "broker/engine/engine.hpp"
#include "broker/server/held_output.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {

// One connection without its socket, in either protocol: bytes go in, are translated into calls on the core, and bytes
// come out. Requests are served in order; one that has to wait for the disk holds up those behind it.
//
// Must be owned by a shared_ptr, and be ended by disconnected() unless the engine is about to go too. It must not
// outlive the engine.
class Conversation : public std::enable_shared_from_this<Conversation> {
 public:
  // Asks the owner to call poll() soon. It must not call it directly.
  using Changed = std::function<void()>;

  virtual ~Conversation() = default;

  [[nodiscard]] bool wants_input() const { return !ended_ && !stalled_; }
  [[nodiscard]] std::span<char> input_space() { return input_.space(); }
  void received(std::size_t bytes) { input_.filled(bytes); }

  // Serves what requests it can. Call it after received() and take_output(), and when asked. The engine must advance
  // afterwards.
  void poll();

  [[nodiscard]] bool has_output() const { return output_.has_durable(); }
  [[nodiscard]] std::vector<std::string> take_output() { return output_.take_durable(); }
  void sent(std::string frames) { output_.reuse(std::move(frames)); }

  // The broker is stopping. The client still gets the replies that it is owed.
  void drain();
  // It has ended and has nothing left to say: close the connection.
  [[nodiscard]] bool finished() const { return ended_ && output_.empty(); }
  // Why it ended, if that is worth logging.
  [[nodiscard]] const std::string& complaint() const { return complaint_; }

  void disconnected();
  [[nodiscard]] virtual std::chrono::seconds silence_limit() const = 0;

 protected:
  enum class Ending : std::uint8_t { shutdown, malformed, disconnected };

  Conversation(Engine& engine, Changed changed)
      : engine_(engine), changed_(std::move(changed)), output_(engine.log()) {}

  [[nodiscard]] Engine& engine() const { return engine_; }
  [[nodiscard]] HeldOutput& output() { return output_; }
  void notify() const { changed_(); }

  // A client that lets too much pile up unread is not served.
  [[nodiscard]] bool is_backed_up() const;

  // Serves no more requests. False if it had ended already.
  bool end(std::string complaint);

 private:
  // Makes the frame the current request. Throws MalformedFrame.
  virtual void decode(std::string_view frame) = 0;
  // False if the current request has to wait for the engine's progress.
  [[nodiscard]] virtual bool try_to_serve() = 0;
  // Follows each round of requests. True if something else waits for the engine's progress.
  [[nodiscard]] virtual bool follow_up() = 0;
  // Of replies that are not in the output yet.
  [[nodiscard]] virtual std::size_t bytes_being_read() const = 0;
  // Takes the client out of the core. May be called again, with another ending.
  virtual void withdraw(Ending ending, const std::string& reason) = 0;

  void serve_requests();

  Engine& engine_;
  Changed changed_;
  wire::FrameReader input_;
  HeldOutput output_;
  std::string complaint_;
  bool request_waits_ = false;
  bool stalled_ = false;
  bool awaits_progress_ = false;
  bool ended_ = false;
};

}  // namespace halfmq::broker
