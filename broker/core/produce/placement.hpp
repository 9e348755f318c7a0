#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>

#include "broker/state/state.hpp"

namespace halfmq::broker {

// Gives the messages of one record their addresses in their topics. May throw a Refusal.
class Placer {
 public:
  // A message goes to the queue that its sender chose. Otherwise an ordering key always maps to the same queue, and
  // other messages go round-robin.
  [[nodiscard]] Address place(const Topic& topic, Digest ordering, QueueChoice wanted);

 private:
  std::uint64_t placed_ = 0;
  boost::container::small_flat_map<QueueNumber, std::uint64_t, 4> added_;
};

// A message that has no address yet.
struct Unplaced {
  const Topic* topic = nullptr;
  Digest ordering{};
  Delay delay;
  QueueChoice queue{};
  std::uint32_t bytes = 0;
};
using UnplacedMessages = boost::container::small_vector<Unplaced, 4>;

// Decides where a commit puts its messages. Delayed messages go to the pending queue. So do all the others, if the
// transaction has to wait behind another with the same ordering key. `entry_id` identifies the transaction's entry in
// the OrderingQueue, if it has one.
void place_commit(const State& state, const UnplacedMessages& messages, std::optional<Address> entry_id, Time now,
                  record::Placement& placement);

}  // namespace halfmq::broker
