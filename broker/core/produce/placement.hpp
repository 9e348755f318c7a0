#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>

#include "broker/state/state.hpp"

namespace halfmq::broker {

// Gives the messages of one record their addresses in their topics. May throw a Refusal.
class Placer {
 public:
  // An ordering key always leads to the same queue. Other messages go where their sender wants, or take the queues
  // in sequence.
  [[nodiscard]] Address place(const Topic& topic, Digest ordering, QueueChoice wanted);

 private:
  std::uint64_t placed_ = 0;
  boost::container::small_flat_map<QueueNumber, std::uint64_t, 4> added_;
};

struct Unplaced {
  const Topic* topic = nullptr;
  Digest ordering{};
  Delay delay;
  QueueChoice queue{};
  std::uint32_t bytes = 0;
};
using UnplacedMessages = boost::container::small_vector<Unplaced, 4>;

// Decides where a commit puts its messages. The delayed ones go to the pending queue. So do all the others, if the
// transaction is behind another in the line of an ordering key. `entry_id` is its place there, if it has kept one.
void place_commit(const State& state, const UnplacedMessages& messages, std::optional<Address> entry_id, Time now,
                  record::Placement& placement);

}  // namespace halfmq::broker
