#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "broker/core/host.hpp"
#include "broker/core/refusal.hpp"
#include "broker/server/held_output.hpp"
#include "proto/wire.pb.h"
#include "storage/log.hpp"

namespace halfmq::broker {

inline void describe(const Refusal& refusal, wire::Response& response) {
  response.mutable_refusal()->set_code(refusal.code());
  response.mutable_refusal()->set_reason(refusal.what());
}

// Encodes the responses of one native connection, and fills in their contents from the log.
class Outbox : public std::enable_shared_from_this<Outbox> {
 public:
  // `changed` is called when contents that were read from disk have been added.
  Outbox(HeldOutput& output, storage::Log& log, Host& host, std::function<void()> changed)
      : output_(output), log_(log), host_(host), changed_(std::move(changed)) {}

  void add(const wire::Response& response);

  // Adds a response whose blanks are to be filled in from the log, such as a delivery, or one that must not
  // overtake those. One given to add() may, while they wait for the disk. May empty `response`.
  // Damaged content is logged and never sent.
  void add_in_order(wire::Response& response, std::span<const storage::Extent> contents = {});

  // Starts reading the contents that were not in memory, all with one job.
  void read_missing_contents();

  // Drops the deliveries and checks that still wait for their contents.
  void abandon_reads();

  [[nodiscard]] std::size_t bytes_being_read() const { return unread_bytes_ + reading_bytes_; }

 private:
  void add_cold(std::vector<storage::Content> contents);

  HeldOutput& output_;
  storage::Log& log_;
  Host& host_;
  std::function<void()> changed_;

  std::deque<wire::Response> cold_;      // Waiting for their contents.
  std::vector<storage::Extent> unread_;  // Of those, the ones that no job is reading yet.
  Registration reservation_;             // Of their segments.
  std::size_t unread_bytes_ = 0;
  std::size_t reading_bytes_ = 0;
  bool abandoned_ = false;
};

}  // namespace halfmq::broker
