#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <vector>

#include "broker/core/common/host.hpp"
#include "broker/core/common/journal.hpp"
#include "broker/state/tables/topics.hpp"

namespace halfmq::broker {

// Finds when a message became visible, and finds messages by time. It caches the times that it has read, so that a
// request which needs more pages than the page cache holds still makes progress each time that it is retried.
class TimeIndex {
 public:
  TimeIndex(const Journal& journal, const Host& host)
      : journal_(journal), topics_(journal.state().topics()), host_(host) {}

  // When the message became visible, corrected for any jump of the wall clock since. For a message that is gone,
  // returns the time of the next one in its queue, or kNever. Returns nothing while the page is being loaded.
  [[nodiscard]] std::optional<Time> visible_at(Address address);
  // As visible_at(), but uncorrected. This is the time that consumers are told.
  [[nodiscard]] std::optional<Time> stamp_of(Address address);

  // For each queue, its first message from `time` on, or else its end. Throws NotLoaded.
  [[nodiscard]] std::vector<Address> first_from(const Topic& topic, Time time);
  // As first_from(), for one queue. Returns nothing while a page is being loaded.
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
