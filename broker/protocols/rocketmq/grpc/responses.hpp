#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "broker/engine/commit_gate.hpp"
#include "broker/protocols/rocketmq/grpc/streams.hpp"

namespace halfmq::broker::rocketmq::grpc {

// The responses of one connection. Each is held until the commit gate lets it pass, and only then given to HTTP/2,
// whose frames cannot overtake each other.
class Responses {
 public:
  // A response that promises nothing need not wait for the disk.
  enum class Timing : std::uint8_t { when_durable, at_once };
  enum class Then : std::uint8_t { finish, stay_open };

  // `changed` is called whenever there is something new to release or to send.
  Responses(CommitGate& gate, Streams& streams, std::function<void()> changed)
      : gate_(gate), streams_(streams), changed_(std::move(changed)) {}

  void send(StreamId stream, const google::protobuf::MessageLite& response, Timing timing = Timing::when_durable,
            Then then = Then::finish) {
    std::string frames;
    append_message(frames, response);
    send(stream, std::move(frames), timing, then);
  }

  void send(StreamId stream, std::string frames, Timing timing = Timing::when_durable, Then then = Then::finish) {
    changed_();
    if (timing == Timing::at_once) return pass_on(stream, std::move(frames), then);
    bytes_ += frames.size();
    held_.push_back({gate_.barrier(), stream, std::move(frames), then});
  }

  void release() {
    for (; !held_.empty() && gate_.has_passed(held_.front().barrier); held_.pop_front()) {
      bytes_ -= held_.front().frames.size();
      pass_on(held_.front().stream, std::move(held_.front().frames), held_.front().then);
    }
  }

  // The round that the next held response waits for, if there is one.
  [[nodiscard]] std::optional<CommitGate::Round> awaited() const {
    return held_.empty() ? std::nullopt : std::optional(held_.front().barrier);
  }
  [[nodiscard]] std::size_t held_bytes() const { return bytes_; }

 private:
  struct Held {
    CommitGate::Round barrier;
    StreamId stream;
    std::string frames;
    Then then;
  };

  void pass_on(StreamId stream, std::string frames, Then then) {
    streams_.write(stream, std::move(frames));
    if (then == Then::finish) streams_.finish(stream);
  }

  CommitGate& gate_;
  Streams& streams_;
  std::function<void()> changed_;
  std::deque<Held> held_;
  std::size_t bytes_ = 0;
};

}  // namespace halfmq::broker::rocketmq::grpc
