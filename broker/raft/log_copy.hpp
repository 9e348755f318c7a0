#pragma once

#include "broker/raft/frame.hpp"
#include "broker/replica/recovery.hpp"
#include "storage/fs/worker.hpp"
#include "storage/log/writer.hpp"

namespace halfmq::broker {

// Replaces this node's log and index with the beginning of another node's: the old outcomes, and then the batches from
// that log's start until a given entry. It is for a node that is empty, or whose log ends before the leader's begins.
//
// Each call gives the worker a job. Make the next call, or destroy the object, only once that job has ended.
class LogCopy {
 public:
  // Erases what is on the disk.
  LogCopy(Disk disk, storage::Worker& worker, std::uint64_t source, std::uint64_t until_index);

  // The id of the node to ask. The keys of outcomes differ from node to node, so no other can take over.
  [[nodiscard]] std::uint64_t source() const { return source_; }
  [[nodiscard]] peer::Fetch next_request() const;
  void take(PeerFrame frame, std::uint32_t salt);

  // The source has deleted what was to come next.
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] bool is_done() const { return is_done_; }
  [[nodiscard]] storage::Position start() const { return start_.value_or(storage::Position{}); }

 private:
  void take_outcomes(const peer::Chunk& chunk);

  Disk disk_;
  storage::Worker& worker_;
  std::uint64_t source_;
  std::uint64_t until_index_;
  std::optional<std::string> outcomes_from_ = "";
  std::optional<storage::Position> start_;
  storage::Position next_{};
  std::unique_ptr<storage::LogWriter> writer_;  // Only the worker touches it.
  bool has_failed_ = false;
  bool is_done_ = false;
};

}  // namespace halfmq::broker
