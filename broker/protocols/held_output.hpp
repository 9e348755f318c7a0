#pragma once

#include <deque>
#include <string>
#include <vector>

#include "broker/engine/bodies.hpp"
#include "broker/engine/commit_gate.hpp"

namespace halfmq::broker {

// The frames for one client. Each is held until the commit gate lets it pass. The frames count against the pool until
// they are sent.
class HeldOutput {
 public:
  HeldOutput(CommitGate& gate, const Pool& pool) : gate_(gate), charge_(pool) {}

  // `append` adds a frame, or a part of one, to the string that it is given.
  template <class Append>
  void add(Append append) {
    std::string& frames = open_chunk().frames;
    const std::size_t size = frames.size();
    const std::size_t capacity = frames.capacity();
    append(frames);
    bytes_ += frames.size() - size;
    charge_.set(charge_.bytes() + frames.capacity() - capacity);
  }
  // Continues the frame with `part` of the body, without copying that.
  void add_shared(SharedBody body, std::string_view part);
  // Adds a frame that promises nothing, and so need not wait for the disk. It overtakes the held frames.
  void add_unheld(std::string frame);

  // The next bytes that may leave, up to about a mebibyte. They stay valid until sent() has covered them.
  [[nodiscard]] std::vector<std::string_view> committed();
  void sent(std::size_t bytes);

  [[nodiscard]] bool has_committed() const {
    return !released_.empty() || (!held_.empty() && is_committed(held_.front()));
  }
  // The round that the next held frame waits for, if there is one.
  [[nodiscard]] std::optional<CommitGate::Round> awaited() const;
  [[nodiscard]] bool empty() const { return held_.empty() && released_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  // Encoded frames, then possibly part of a shared body. Held until the round `barrier` has passed.
  struct Chunk {
    CommitGate::Round barrier;
    std::string frames;
    SharedBody body;
    std::string_view shared;

    [[nodiscard]] std::size_t size() const { return frames.size() + shared.size(); }
  };

  [[nodiscard]] bool is_committed(const Chunk& chunk) const { return gate_.has_passed(chunk.barrier); }
  [[nodiscard]] Chunk& open_chunk();
  void release();

  CommitGate& gate_;
  std::deque<Chunk> held_;
  std::deque<Chunk> released_;  // These no longer change, since a write may be reading them.
  std::size_t sent_of_first_ = 0;
  std::string spent_;  // A buffer that has been sent, which saves growing a new one. An idle connection keeps none.
  std::size_t bytes_ = 0;
  Pool::Charge charge_;
};

}  // namespace halfmq::broker
