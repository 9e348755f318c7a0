#pragma once

#include <deque>
#include <map>

#include "broker/protocols/rocketmq/remoting/consuming.hpp"

namespace halfmq::broker::rocketmq {

// The pulls of one connection. One that finds nothing is parked until there is something, and holds up no other
// request.
class Pulls {
 public:
  static constexpr std::size_t kMaxParked = 65'536;

  // `changed` asks for a call of resume(). Pulls wait while `has_room` says that the output cannot take messages.
  Pulls(PullFace& core, Consuming& consuming, Replies& replies, std::function<void()> changed,
        std::function<bool()> has_room)
      : core_(core),
        consuming_(consuming),
        replies_(replies),
        changed_(std::move(changed)),
        has_room_(std::move(has_room)) {}

  // Answers it, now or later. May throw a RemotingError or a Refusal instead.
  void start(const Request& request);

  // Tries again those that have been woken, or whose pages may have come.
  void resume();
  [[nodiscard]] bool awaits_page() const { return !loading_.empty(); }

  // Ends the parked pulls of one group, or of all. It is with an error, after which a client pauses: one that pulled
  // again at once, into a closing socket, would wait half a minute for the answer.
  void dismiss(const std::string* group, const std::string& reason);

 private:
  enum class Serial : std::uint64_t {};

  struct Pull {
    Envelope envelope;
    std::string group;
    QueueName queue;
    std::int64_t offset = 0;
    ScanLimits limits;
    std::optional<Subscription> subscription;
    Time deadline;
    Registration wait;
  };

  // What a pull has come to, and the answer that says so.
  struct Outcome {
    Pulled pulled;
    Answer answer;
  };

  void attempt(Serial serial);
  [[nodiscard]] Outcome read_topic(const Pull& pull);
  [[nodiscard]] Outcome read_retries(const Pull& pull);
  [[nodiscard]] const Subscription* subscription_of(const Pull& pull) const;

  PullFace& core_;
  Consuming& consuming_;
  Replies& replies_;
  std::function<void()> changed_;
  std::function<bool()> has_room_;
  std::map<Serial, Pull> pulls_;
  std::deque<Serial> woken_;
  std::vector<Serial> loading_;
  std::uint64_t started_ = 0;
};

}  // namespace halfmq::broker::rocketmq
