#pragma once

#include <memory>
#include <optional>

#include "broker/core/common/space.hpp"
#include "broker/core/produce/producer_expiry.hpp"
#include "broker/core/retention/relocator.hpp"
#include "storage/log/log.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::broker {

// Frees the oldest segment. It reads the segment one stretch (a few MiB) at a time, copies what is still needed to the
// end of the log, and then records that the log starts at the next segment. The replica deletes the file once a
// checkpoint includes that record.
//
// A stretch is compacted if at most half of it is needed, so that copying never costs more than it frees. A fuller
// stretch is compacted only while the log as a whole has too much garbage, so that it cannot pin the segments after it.
class Compactor {
 public:
  Compactor(Journal& journal, const Space& space, ProducerExpiry& producer_expiry, storage::Log& log, Host& host,
            Retention retention)
      : journal_(journal),
        space_(space),
        producer_expiry_(producer_expiry),
        state_(journal.state()),
        relocator_(state_),
        log_(log),
        host_(host),
        retention_(retention) {}

  // `may_write` is false while the disk is far behind.
  void advance(bool may_write);
  [[nodiscard]] Time next_deadline() const;

 private:
  struct Stretch {
    SegmentScan scan;
    storage::Checked checked;
    bool read = false;
    std::size_t weighed = 0;
    std::uint64_t needed_bytes = 0;
    bool taken = false;
    std::size_t moved = 0;
  };

  [[nodiscard]] Duration next_roll() const;
  [[nodiscard]] Duration next_look() const;
  void read_stretch();
  // These two may throw NotLoaded.
  [[nodiscard]] bool is_worth_taking(Stretch& stretch);
  [[nodiscard]] bool move_some(Stretch& stretch);
  void finish(const Stretch& stretch);
  [[nodiscard]] std::uint64_t excess_bytes() const;

  Journal& journal_;
  const Space& space_;
  ProducerExpiry& producer_expiry_;
  const State& state_;
  Relocator relocator_;
  storage::Log& log_;
  Host& host_;
  Retention retention_;

  storage::Position next_{};
  Duration uptime_at_next_{};  // The uptime of the last record before `next_`.
  std::shared_ptr<Stretch> stretch_;
  bool has_more_ = false;

  // A stretch that was put off is read again at the uptime `left_until_`. If `left_at_records_` is set, that also waits
  // until the journal has written more records than this.
  Duration left_until_{};
  std::uint64_t times_mended_ = 0;
  std::optional<std::uint64_t> left_at_records_;

  // A copy can take more space than its message is charged for. That overhead is measured over each pass through the
  // log and is not counted as garbage, or the copying would never end.
  std::optional<storage::Position> pass_ends_at_;
  std::uint64_t pass_overhead_ = 0;
  std::uint64_t overhead_bytes_ = 0;
};

}  // namespace halfmq::broker
