#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "broker/engine/engine.hpp"
#include "broker/server/held_output.hpp"
#include "broker/server/protocol.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {

// A protocol of length-prefixed frames, which are translated into calls on the core. Requests are served in order; one
// that has to wait for the disk holds up those behind it.
class Conversation : public Protocol, public std::enable_shared_from_this<Conversation> {
 public:
  [[nodiscard]] bool wants_input() const final { return !ended_ && !stalled_; }
  [[nodiscard]] std::span<char> input_space() final { return input_.space(); }
  void received(std::size_t bytes) final { input_.filled(bytes); }
  void poll() final;

  [[nodiscard]] bool has_output() const final { return output_.has_durable(); }
  [[nodiscard]] std::vector<std::string> take_output() final { return output_.take_durable(); }
  void sent(std::string& buffer) final { output_.reuse(std::move(buffer)); }

  void drain() final;
  [[nodiscard]] bool finished() const final { return ended_ && output_.empty(); }
  [[nodiscard]] std::string complaint() const final { return complaint_; }
  void disconnected() final;
  [[nodiscard]] const Caller& caller() const final { return caller_; }

 protected:
  enum class Ending : std::uint8_t { shutdown, malformed, disconnected };

  Conversation(Engine& engine, Caller caller, Changed changed)
      : engine_(engine), caller_(std::move(caller)), changed_(std::move(changed)), output_(engine.log()) {}

  [[nodiscard]] Caller& mutable_caller() { return caller_; }
  // Logs what the caller has done, unless that is empty.
  void audit(const std::string& deed) const {
    if (!deed.empty()) engine_.host().audit(caller_.describe() + " " + deed);
  }
  // Has the next poll() serve the current request, though no frame has brought it.
  void serve_current() { request_waits_ = true; }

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
  Caller caller_;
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
