#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include <boost/container/small_vector.hpp>
#include "broker/core/common/host.hpp"
#include "broker/protocols/held_output.hpp"
#include "broker/state/base/refusal.hpp"
#include "proto/wire.pb.h"
#include "storage/log/log.hpp"

namespace halfmq::broker {

inline void describe(const Refusal& refusal, wire::Response& response) {
  response.mutable_refusal()->set_code(refusal.code());
  response.mutable_refusal()->set_reason(refusal.what());
}

// Encodes the responses of one native connection, and fills in their contents from the log.
class ResponseWriter {
 public:
  // `withhold` is told of each delivery whose bytes are damaged.
  ResponseWriter(HeldOutput& output, Bodies& bodies, std::function<void(Address)> withhold)
      : output_(output), bodies_(bodies), withhold_(std::move(withhold)) {}

  void add(const wire::Response& response);

  // Adds a response whose blank fields are to be read from the log, such as a delivery, or a response that must not
  // overtake such ones. Responses given to add() can overtake them while they wait for the disk. May empty `response`.
  // Damaged content is never sent.
  void add_in_order(wire::Response& response, std::span<const storage::Extent> contents = {});

  // Adds the responses whose contents have come. True if others still wait.
  [[nodiscard]] bool catch_up();

  // Drops the deliveries and checks that still wait for their contents.
  void abandon_reads();

  [[nodiscard]] std::size_t bytes_being_read() const { return waiting_bytes_; }

 private:
  struct Waiting {
    wire::Response response;
    boost::container::small_vector<SharedBody, 2> bodies;  // One for each blank.
  };

  void add_filled(wire::Response& response, std::span<const SharedBody> bodies);

  HeldOutput& output_;
  Bodies& bodies_;
  std::function<void(Address)> withhold_;
  std::deque<Waiting> waiting_;
  std::size_t waiting_bytes_ = 0;
};

}  // namespace halfmq::broker
