// The memory that the buffers of all connections may take together.
#pragma once

#include <boost/smart_ptr/local_shared_ptr.hpp>
#include <boost/smart_ptr/make_local_shared.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace halfmq::broker {

// Counts bytes against a limit, which it does not enforce: callers ask admits() before they take more, and wait.
class Pool {
 public:
  // Counts some bytes against a pool until it is destroyed. It may outlive the pool.
  class Charge {
   public:
    explicit Charge(const Pool& pool) : used_(pool.used_) {}
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge() { set(0); }

    void set(std::size_t bytes) { *used_ += bytes - std::exchange(bytes_, bytes); }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

   private:
    boost::local_shared_ptr<std::size_t> used_;
    std::size_t bytes_ = 0;
  };

  static constexpr std::size_t kMoreThanFits = SIZE_MAX / 2;  // A size that admits() accepts only while is_ample().

  explicit Pool(std::size_t limit) : limit_(limit) {}

  [[nodiscard]] std::size_t used() const { return *used_; }
  [[nodiscard]] bool is_full() const { return used() > limit_; }
  // While at least half is free, memory may be spent on speed, or on a client that has not signed in.
  [[nodiscard]] bool is_ample() const { return used() <= limit_ / 2; }

  // Whether idle buffers may be kept for reuse. The threshold is low so that they alone leave the pool ample.
  [[nodiscard]] bool can_spare() const { return used() <= limit_ / 4; }

  // Whether `bytes` more may be taken, which is never so while others wait. If not, ask again after take_relief().
  [[nodiscard]] bool admits(std::size_t bytes = 0) {
    if (has_waiters()) return false;
    if (used() + bytes <= limit_ || is_ample()) return true;
    used_when_refused_ = used();
    return false;
  }
  [[nodiscard]] bool has_waiters() const { return used_when_refused_.has_value(); }

  // Returns true, once, when memory has been released since a caller was refused. The waiters should then ask again.
  [[nodiscard]] bool take_relief() {
    if (!used_when_refused_ || used() >= *used_when_refused_) return false;
    used_when_refused_.reset();
    return true;
  }

 private:
  std::size_t limit_;
  boost::local_shared_ptr<std::size_t> used_ = boost::make_local_shared<std::size_t>();
  std::optional<std::size_t> used_when_refused_;
};

// Input and output have separate pools, so that consumers that do not read cannot stall producers, nor the reverse. The
// remaining quarter is for the log's tail and for the request that is being served.
struct Budget {
  explicit Budget(std::size_t bytes) : input(bytes / 4), output(bytes / 2) {}

  [[nodiscard]] bool has_waiters() const { return input.has_waiters() || output.has_waiters(); }

  Pool input;
  Pool output;
};

}  // namespace halfmq::broker
