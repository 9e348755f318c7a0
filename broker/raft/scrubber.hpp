#pragma once

#include <functional>
#include <map>
#include <set>

#include "broker/core/common/retention.hpp"
#include "broker/raft/frame.hpp"
#include "broker/raft/peers.hpp"
#include "storage/log/log.hpp"

namespace halfmq::broker {

struct ScrubOptions {
  std::uint64_t bytes_per_second = 0;                 // Zero to check only what a reader has found damaged.
  Duration shortest_rest = std::chrono::seconds(10);  // Between two passes, and before a failed mending is tried again.
  Duration patience = std::chrono::seconds(2);        // With a peer that is asked for batches.
};

// Checks the log against its checksums, and mends it with the same batches from another node. It reads the whole log
// slowly, over and over, and a segment in which a reader has found damage at once.
//
// Only committed batches are checked, since only those are the same on all nodes. The workers must have none of its
// jobs left when it is destroyed.
class Scrubber {
 public:
  using Send = std::function<void(const std::string& address, PeerFrame frame)>;

  Scrubber(storage::Log& log, const Peers& peers, Host& host, ScrubOptions options, Send send)
      : log_(log), peers_(peers), host_(host), options_(options), send_(std::move(send)), next_step_(host.elapsed()) {}

  // The log is committed and synced up to `end`.
  void advance(storage::Position end);
  // By Host::elapsed().
  [[nodiscard]] Duration next_deadline() const;
  // Ignores a chunk that it has not asked for.
  void take(PeerFrame frame);

  // For a log that could not be opened, in place of advance(): checks and mends only this range. Requires !is_busy().
  void begin(storage::Position from, storage::Position until);
  void continue_mending();

  [[nodiscard]] bool is_busy() const { return task_ != nullptr; }
  // Whether some damage that a reader has found has yet to be looked at.
  [[nodiscard]] bool has_suspects() const { return log_.has_suspects() || (task_ && task_->is_urgent); }
  // Whether the log has damage that no other node could mend.
  [[nodiscard]] bool has_failed() const { return !unmended_.empty(); }

 private:
  // A range within one segment, and how far it has been checked.
  struct Task {
    storage::Position next;
    storage::Position until;
    bool is_urgent = false;
    std::string damage;           // What is wrong at `next`.
    std::set<std::string> asked;  // The nodes that have been asked for the batch there.
    std::uint64_t serial = 0;     // Of the request that awaits its answer.
    Duration ask_another_at = kForever;
  };

  void begin_next(storage::Position end);
  void check();
  void found(std::string damage);
  void ask_another();
  void finish();

  storage::Log& log_;
  const Peers& peers_;
  Host& host_;
  ScrubOptions options_;
  Send send_;

  std::unique_ptr<Task> task_;
  std::map<storage::Position, Duration> unmended_;  // By the damaged batch: when to try again.
  storage::Position scrubbed_{};                    // How far the present pass has come.
  Duration pass_began_{};
  Duration next_step_;
};

}  // namespace halfmq::broker
