#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "broker/core/common/host.hpp"
#include "broker/state/state.hpp"
#include "proto/limits.hpp"
#include "storage/log/tail.hpp"

namespace halfmq::broker {

// The only way to change the state: each decision is appended to the log as one record, then applied.
//
// The state runs ahead of the disk. Whoever tells a client anything must first wait for the tail's barrier().
// Records that are written for one request share a batch, so a crash keeps all of them or none.
class Journal {
 public:
  using Parts = std::span<const google::protobuf::MessageLite* const>;

  // Records store the uptime only in steps of this size, so a record's uptime may be this much too early.
  static constexpr Duration kUptimeStep{20};

  using Reaction = std::function<void(const Effects&)>;

  // Starts the host's clock, no earlier than the last record. `react` is given the effects of each record, and must
  // write none itself.
  Journal(State& state, storage::LogTail& tail, Host& host, Reaction react = [](const Effects&) {});

  [[nodiscard]] const State& state() const { return state_; }

  // Stamps the record with the time. The parts, encoded, become its payload.
  void write(record::Record& record, Parts payload = {});
  void write(record::Record& record, std::string_view payload);
  // Ends the current segment. The next one begins at once, unless a batch is being filled.
  void open_segment();
  // If the wall clock has jumped, records that, so that a restart does not shift due times.
  void record_clock_step();

  // How many records have been written since the broker started.
  [[nodiscard]] std::uint64_t records() const { return records_; }
  // As records(), without the records that a repeated request can safely write again, such as set-up on first use.
  [[nodiscard]] std::uint64_t decisions() const { return decisions_; }
  // The uptime is the total time for which brokers have run on this log. time_of() converts one to a Host::now() time.
  [[nodiscard]] Duration uptime() const { return uptime_at_zero_ + host_.elapsed(); }
  [[nodiscard]] Duration uptime_at_start() const { return uptime_at_start_; }
  [[nodiscard]] Time time_of(Duration uptime) const {
    return uptime == Duration::max() ? kNever : host_.now() + (uptime - this->uptime());
  }

  // A new instance or group id, higher than all earlier ones. It is made of the time and a random part, so that ids do
  // not repeat even after the data directory has been wiped.
  [[nodiscard]] std::uint64_t next_id() const;
  // A new id whose remainder modulo kMarks is `mark`, which identifies a user, in place of the random part.
  static constexpr std::uint32_t kMarks = 1U << 22U;
  [[nodiscard]] std::uint64_t next_id(std::uint32_t mark) const {
    return (next_number() + kMarks - 1) / kMarks * kMarks + mark;
  }
  // A number higher than all earlier ids, with no random part.
  [[nodiscard]] std::uint64_t next_number() const;

 private:
  void begin_segment_if_due();
  [[nodiscard]] bool has_stepped(Duration skew) const;
  // `fill` writes the payload. `more_fields` are stored as part of the record, and not applied.
  template <class Fill>
  void append_and_apply(record::Record& record, std::size_t payload, Fill fill, std::string_view more_fields = {});

  State& state_;
  storage::LogTail& tail_;
  Host& host_;
  Reaction react_;
  Duration uptime_at_start_;
  Duration uptime_at_zero_;
  std::uint64_t records_ = 0;
  std::uint64_t decisions_ = 0;
};

// Reads what Journal::write() appended at `position`. Throws LogDamaged.
[[nodiscard]] Payload decode_record(storage::Position position, std::string_view bytes, record::Record& record);

}  // namespace halfmq::broker
