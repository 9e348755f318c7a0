#pragma once

#include <deque>
#include <map>

#include "broker/protocols/rocketmq/remoting/consuming.hpp"

namespace halfmq::broker::rocketmq {

// The pull requests of one connection. A pull that finds nothing is parked until a message arrives or its time is up,
// and holds up no other request.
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

  // Answers a pull, at once or later. May throw a RemotingError or a Refusal instead.
  void start(const Request& request);

  // Retries the pulls that have been woken, or whose index pages may have been loaded.
  void resume();
  [[nodiscard]] bool awaits_page() const { return !loading_.empty(); }

  // Ends the parked pulls of one group, or of all groups if `group` is null. They get an error, which makes a client
  // pause: if it pulled again at once, into a closing socket, it would wait half a minute for the answer.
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
    bool uses_sql = false;
    bool is_lite = false;
    Time deadline;
    Registration wait;
  };

  // The result of one attempt at a pull, and the answer that reports it.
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
