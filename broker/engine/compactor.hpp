#pragma once

#include <memory>
#include <optional>

#include "broker/core/common/space.hpp"
#include "broker/core/produce/producer_expiry.hpp"
#include "broker/core/retention/relocator.hpp"
#include "storage/log/log.hpp"

namespace halfmq::broker {

// Frees the oldest segment: reads it a stretch at a time, has what is still needed restated at the end of the log, and
// then records that the log starts at the next. The engine deletes it once a checkpoint says so too.
//
// A stretch is taken if at most half of it is needed, so that copying never costs more than it frees. One that is
// needed in full is taken only while the log as a whole is mostly garbage, so that it pins nothing.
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
    storage::Position end{};
    std::string damage;
    bool read = false;
    std::size_t weighed = 0;
    std::uint64_t needed_bytes = 0;
    bool taken = false;
    std::size_t moved = 0;
  };

  [[nodiscard]] Duration next_roll() const;
  [[nodiscard]] Duration next_look() const;
  void read_stretch();
  // Both may throw NotLoaded.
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
  Duration uptime_at_next_{};  // Of the last record before that position.
  std::shared_ptr<Stretch> stretch_;
  bool has_more_ = false;

  // After a stretch has been left: until when, and unless more than these records have been written, for good.
  Duration left_until_{};
  std::optional<std::uint64_t> left_at_records_;

  // What the copies take beyond what their messages count for is no garbage, or the copying would never end.
  std::optional<storage::Position> pass_ends_at_;
  std::uint64_t pass_overhead_ = 0;
  std::uint64_t overhead_bytes_ = 0;
};

}  // namespace halfmq::broker
