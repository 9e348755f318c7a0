#pragma once

#include <functional>
#include <map>
#include <string>

#include "broker/core/pull/cursor.hpp"

namespace halfmq::broker {

// The result of a pull. `next` is an offset in the queue that was pulled.
struct Pulled {
  enum class Kind : std::uint8_t {
    read,            // The scan has the messages, or none if all were filtered out.
    moved,           // The consumer has to go on from `next` instead.
    wait,            // There is nothing to give yet.
    unknown_filter,  // The group's members disagree on the filter, and this one has not said its own.
  };

  Kind kind = Kind::wait;
  std::uint64_t next = 0;
  // A pull that waits should be repeated when a message arrives at `awaited`, or else at `look_again`.
  Address awaited = LongPolls::kNothing;
  Time look_again = kNever;
};

// One connection's membership of one group of pull consumers. It decides what a pull gets, and whether a message that
// is sent back is retried. Every call may throw a Refusal or NotLoaded.
class Puller {
 public:
  struct Terms {
    const record::Terms* filter = nullptr;  // Null if the consumer has not said what it wants.
    // Whether the broker keeps the offsets. If not, the consumer keeps its own, and its group is left alone.
    bool broker_keeps_offsets = false;
    // Whether the application chooses the offsets to pull from. Otherwise an offset past the queue's end shows that the
    // broker has lost messages, and the consumer must go back or it would skip their successors.
    bool chooses_offsets = false;
  };

  // A consumer's own rules for the messages that it fails.
  struct Retries {
    std::int64_t most = 0;
    std::function<Duration(std::int64_t failed_attempts)> delay;
  };

  Puller(PullFace& core, std::string group) : core_(core), group_(std::move(group)) {}
  Puller(const Puller&) = delete;
  Puller& operator=(const Puller&) = delete;
  // Unless want_nothing() was called, the member is expected back.
  ~Puller();

  // Registers this member's filter. The group skips no message that one of its members wants.
  void want(const std::string& topic, const record::Terms& filter);
  void want_nothing() { wishes_.clear(); }

  [[nodiscard]] Pulled read(const Topic& topic, const Queue& queue, Address from, const Terms& terms, Scan& scan);
  // Reads the group's retry queue. `offsets` receives each message's offset in that queue.
  [[nodiscard]] Pulled read_retries(std::uint64_t from, Scan& scan, std::vector<std::uint64_t>& offsets);

  // Sets the message aside for a retry, or makes it a dead letter once it has had `retries.most` retries.
  void send_back(const Topic& topic, Address address, const Retries& retries);
  // Sets aside a message whose bytes are damaged, so that no offset settles it.
  void withhold(const Topic& topic, Address address);

  // cursor() and retry_queue() make the connection a member of the group, and create the group on first use.
  [[nodiscard]] Cursor& cursor(const Topic& topic);
  [[nodiscard]] RetryQueue& retry_queue();

  // Null unless the connection has read the topic.
  [[nodiscard]] Cursor* find_cursor(std::string_view topic);
  void leave_topics_if(const std::function<bool(const std::string& topic)>& is_left);

 private:
  struct Wish {
    std::string filter;  // Encoded.
    Registration registration;
  };

  [[nodiscard]] bool is_held_back(const Progress* progress) const;
  [[nodiscard]] Pulled look_again_soon(std::uint64_t from) const;
  void count_deliveries(const Scan& scan) const;

  PullFace& core_;
  std::string group_;
  std::map<std::string, Wish> wishes_;  // By topic.
  std::map<std::string, Cursor, std::less<>> cursors_;
  std::shared_ptr<RetryQueue> retries_;
};

}  // namespace halfmq::broker
