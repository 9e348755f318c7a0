// A frame between peers:
//
//   | length: 32, big-endian | checksum of the rest: 32 | length of the Frame: 32 | peer::Frame | the batches' records
//   |
#pragma once

#include <string>
#include <vector>

#include "proto/limits.hpp"
#include "proto/peer.pb.h"
#include "storage/log/batch.hpp"

namespace halfmq::broker {

inline constexpr std::uint32_t kPeerProtocolVersion = 1;
inline constexpr std::size_t kMaxPeerFrameBytes = 512 * wire::kMiB;

struct PeerFrame {
  peer::Frame head;  // Its `batches` are filled in only while it is encoded.
  std::vector<storage::Batch> batches;

  // Such frames have a connection of their own, so that no heartbeat waits behind them.
  [[nodiscard]] bool is_bulky() const { return head.has_chunk() || (head.has_raft() && head.raft().kind() == 0); }
};

// The frame's bytes, in parts. The records are shared with the log, and not copied.
using EncodedFrame = std::vector<std::shared_ptr<const std::string>>;
[[nodiscard]] EncodedFrame encode(PeerFrame frame);

// `bytes` lack the leading length. The batches of the result follow each other. Throws wire::MalformedFrame.
[[nodiscard]] PeerFrame decode_peer_frame(std::string_view bytes);

// Carries frames to the other nodes. It may lose, delay, repeat and reorder them.
class Network {
 public:
  virtual ~Network() = default;
  virtual void send(const std::string& address, PeerFrame frame) = 0;
};

}  // namespace halfmq::broker
