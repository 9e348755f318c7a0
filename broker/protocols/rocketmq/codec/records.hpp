// Writes stored messages as the records that clients read.
#pragma once

#include <string>

#include "broker/protocols/held_output.hpp"
#include "broker/protocols/rocketmq/codec/host_address.hpp"
#include "broker/protocols/rocketmq/codec/listing.hpp"
#include "broker/protocols/rocketmq/codec/properties.hpp"
#include "broker/state/state.hpp"

namespace halfmq::broker::rocketmq {

// Java reads a topic's length from one signed byte.
inline constexpr std::size_t kMaxTopicBytes = 127;

// RocketMQ's "offset message id": the broker's IPv4 address and port, then the message's address, all in hex.
[[nodiscard]] std::string offset_id(const HostAddress& broker, Address address);

// The records of one frame, back to back. A large body is not copied into them, but stays shared.
class Records {
 public:
  void reserve(std::size_t bytes) { own_.reserve(bytes); }
  // `owner` keeps `encoded_content` alive. If it is null, the content is copied.
  void add(const HostAddress& broker, const Listing& listing, std::string_view encoded_content,
           const SharedBody& owner);

  [[nodiscard]] std::size_t size() const { return own_.size() + shared_bytes_; }
  void append_to(HeldOutput& output) const;

 private:
  struct Shared {
    std::size_t at;  // The offset in own_ at which the body belongs.
    SharedBody owner;
    std::string_view body;
  };

  std::string own_;
  std::vector<Shared> shared_;
  std::size_t shared_bytes_ = 0;
};

}  // namespace halfmq::broker::rocketmq
