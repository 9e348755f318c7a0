#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <vector>

#include "broker/core/common/host.hpp"
#include "broker/core/common/journal.hpp"
#include "broker/state/tables/topics.hpp"

namespace halfmq::broker {

// When messages became visible. It remembers what it has read, so that a request which needs more pages than the cache
// holds still gets further each time that it is made.
class TimeIndex {
 public:
  TimeIndex(const Journal& journal, const Host& host)
      : journal_(journal), topics_(journal.state().topics()), host_(host) {}

  // For a message that is gone, it is the time of the next in its queue, or never. Nothing while its page is being
  // loaded.
  // The time is by the wall clock as that stands now: a stamp from before a step of the clock is corrected.
  [[nodiscard]] std::optional<Time> visible_at(Address address);
  // The same time as it was stamped, which is what consumers are told.
  [[nodiscard]] std::optional<Time> stamp_of(Address address);

  // For each queue, its first message from `time` on, or else its end. Throws NotLoaded.
  [[nodiscard]] std::vector<Address> first_from(const Topic& topic, Time time);
  // Likewise for one queue. Nothing while a page is being loaded.
  [[nodiscard]] std::optional<Address> search(const Queue& queue, Time time);

 private:
  struct Moment {
    Time stamp;
    Duration uptime{};
  };
  [[nodiscard]] std::optional<Moment> moment_of(Address address);

  const Journal& journal_;
  const Topics& topics_;
  const Host& host_;
  boost::unordered_flat_map<Address, Moment> known_;
};

}  // namespace halfmq::broker
