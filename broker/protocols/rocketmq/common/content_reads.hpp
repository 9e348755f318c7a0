#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/engine/bodies.hpp"
#include "broker/protocols/rocketmq/codec/listing.hpp"

namespace halfmq::broker::rocketmq {

// Reads the contents of the messages that one connection is to be sent.
class ContentReads {
 public:
  struct Read {
    Listing listing;
    std::string_view content;  // An encoded wire.Content. Valid during the callback, and for as long as `owner` lives.
    SharedBody owner;          // May be null.
    std::string damage;        // Unless this is empty, the message must not be sent.
  };
  using Then = std::function<void(std::span<const Read>)>;

  explicit ContentReads(Bodies& bodies) : bodies_(bodies) {}

  // Calls `then` at once if the contents are in memory, and otherwise from a later catch_up().
  void start(std::vector<Listing> messages, Then then);
  // True if some reads still wait for the engine's progress.
  [[nodiscard]] bool catch_up();
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Reading {
    std::vector<Read> messages;
    std::vector<SharedBody> bodies;  // For each message its content, and then its failure if it has one.
    Then then;
  };

  Bodies& bodies_;
  std::deque<Reading> readings_;
  std::size_t bytes_ = 0;
};

}  // namespace halfmq::broker::rocketmq
