#pragma once

#include "broker/raft/scrubber.hpp"
#include "storage/index/index.hpp"

namespace halfmq::broker {

// An index that was rebuilt from the log lacks the outcomes whose segments had been freed. This gets them back from
// another node, while this one runs. The worker must have none of its jobs left when it is destroyed.
class OutcomeCopy {
 public:
  // Blocks, to look whether the index lacks any.
  OutcomeCopy(storage::Index& index, storage::Worker& worker, const Peers& peers, Host& host, Duration patience,
              Scrubber::Send send);

  void advance();
  // Ignores a chunk that it has not asked for.
  void take(const peer::Chunk& chunk);

 private:
  void ask(const std::string& from);

  storage::Index& index_;
  storage::Worker& worker_;
  const Peers& peers_;
  Host& host_;
  Duration patience_;
  Scrubber::Send send_;
  bool is_needed_;
  std::string source_;
  std::uint64_t serial_ = 0;
  Duration ask_another_at_{};
};

}  // namespace halfmq::broker
