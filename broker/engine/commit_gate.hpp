#pragma once

#include <deque>
#include <functional>
#include <map>

#include "storage/log/tail.hpp"

namespace halfmq::broker {

// Says when a frame may leave for its client: once a majority that was asked after the frame was made has confirmed
// this leader and its log. That one rule keeps a client from hearing of a record that could be lost, and from hearing
// anything from a leader that has been replaced.
//
// Frames are confirmed in rounds. A round ends with a batch, whose commit confirms it, or else with a question to the
// voters. A leader that is the only voter need not ask.
class CommitGate {
 public:
  enum class Round : std::uint64_t {};

  explicit CommitGate(const storage::LogTail& tail) : tail_(tail) { end_round(); }

  // The round that a frame which is made now has to wait for.
  [[nodiscard]] Round barrier() {
    if (is_alone_ && tail_.unsealed_bytes() == 0) return Round{raw(open_) - 1};
    is_awaited_ = true;
    return open_;
  }
  [[nodiscard]] bool has_passed(Round round) const { return round <= passed_; }
  void wait_for(Round round, std::function<void()> then) {
    waiting_.emplace_hint(waiting_.end(), round, std::move(then));
  }

  // The rest is for the leader.

  void set_alone(bool is_alone) { is_alone_ = is_alone; }
  [[nodiscard]] bool is_alone() const { return is_alone_; }
  // Whether a frame waits for the open round.
  [[nodiscard]] bool is_awaited() const { return is_awaited_; }
  [[nodiscard]] bool is_clear() const { return !is_awaited_ && ended_.empty(); }
  // The round passes once the sealed batches are committed, and the voters have answered `question`, if it has one.
  void end_round(std::uint64_t question = 0) {
    ended_.push_back({tail_.last().index, question});
    open_ = Round{raw(open_) + 1};
    is_awaited_ = false;
  }
  void open(std::uint64_t committed_index, std::uint64_t answered) {
    for (; !ended_.empty() && ended_.front().index <= committed_index && ended_.front().question <= answered;
         ended_.pop_front())
      passed_ = Round{raw(passed_) + 1};
    while (!waiting_.empty() && has_passed(waiting_.begin()->first)) waiting_.extract(waiting_.begin()).mapped()();
  }

 private:
  struct Ended {
    std::uint64_t index;
    std::uint64_t question;
  };

  const storage::LogTail& tail_;
  Round open_{1};
  Round passed_{0};
  std::deque<Ended> ended_;
  std::multimap<Round, std::function<void()>> waiting_;
  bool is_awaited_ = false;
  bool is_alone_ = false;
};

}  // namespace halfmq::broker
