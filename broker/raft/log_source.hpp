#pragma once

#include <functional>
#include <map>

#include "broker/raft/frame.hpp"
#include "broker/replica/replica.hpp"

namespace halfmq::broker {

// Reads the committed log for others: for a follower that is catching up, a node that mends damage, or a backup. It
// answers each Fetch with one chunk from the disk. A reader asks for the next only when it has room, so this node holds
// no more than a chunk for each, however far behind they are.
class LogSource {
 public:
  // A reader's segments are kept for `patience` after its last request.
  LogSource(storage::Index& index, Host& host, Duration patience) : index_(index), host_(host), patience_(patience) {}

  // The log must have a segment. Does nothing while the last request of the reader with that name is being served.
  void serve(Replica& replica, const std::string& name, const peer::Fetch& fetch, std::function<void(PeerFrame)> reply);

  // The lowest position that a reader is still fetching.
  [[nodiscard]] std::optional<storage::Position> needed_from() const;

 private:
  struct Reader {
    storage::Position position{};
    Duration asked_at{};
    bool is_served = false;
  };

  [[nodiscard]] bool is_active(const Reader& reader) const {
    return reader.is_served || host_.elapsed() < reader.asked_at + patience_;
  }

  storage::Index& index_;
  Host& host_;
  Duration patience_;
  std::map<std::string, Reader> readers_;
};

}  // namespace halfmq::broker
