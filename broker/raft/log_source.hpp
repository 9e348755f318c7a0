#pragma once

#include <functional>
#include <map>

#include "broker/raft/frame.hpp"
#include "broker/replica/replica.hpp"

namespace halfmq::broker {

// The leader's side of catching up: answers each Fetch with one chunk from its disk. A follower asks for the next only
// when it has room, so the leader holds no more than a chunk for each, however far behind they are.
class LogSource {
 public:
  // A follower's segments are kept for `patience` after its last request.
  LogSource(storage::Index& index, Host& host, Duration patience) : index_(index), host_(host), patience_(patience) {}

  void serve(Replica& replica, const peer::Frame& request, std::uint64_t term, std::function<void(PeerFrame)> reply);

  // The lowest position that a follower is still fetching.
  [[nodiscard]] std::optional<storage::Position> needed_from() const;

 private:
  struct Reader {
    storage::Position position{};
    Duration asked_at{};
    bool is_served = false;
  };

  storage::Index& index_;
  Host& host_;
  Duration patience_;
  std::map<std::string, Reader> readers_;  // By address.
};

}  // namespace halfmq::broker
