#include "broker/core/common/journal.hpp"

#include <fmt/format.h>

#include "broker/state/base/features.hpp"
#include "proto/framing.hpp"
#include "storage/log/format.hpp"

namespace halfmq::broker {
namespace {

// In the log, a record is an EncodedLength, an encoded record::Record of that length, and the payload.
using EncodedLength = storage::U32;

bool is_repeatable(const record::Record& record) {
  return record.has_snapshot() || record.has_topic_created() || record.has_group_created() || record.has_subscribed() ||
         record.has_producer_registered() || record.has_claimed() || record.has_sought();
}

}  // namespace

Journal::Journal(State& state, storage::LogTail& tail, Host& host, Reaction react)
    : state_(state),
      tail_(tail),
      host_(host),
      react_(std::move(react)),
      uptime_at_start_(state.uptime()),
      uptime_at_zero_(state.uptime() - host.elapsed()) {
  host.start_clock(std::max(host.wall_time() + state.clock_skew(), state.latest_time()));
  tail.set_snapshot_bytes(state.snapshot_bytes());
}

// The two clocks are not read at the same instant, so a small difference does not count as a jump.
bool Journal::has_stepped(Duration skew) const { return std::chrono::abs(skew - state_.clock_skew()) > Duration{100}; }

void Journal::record_clock_step() {
  if (!has_stepped(host_.now() - host_.wall_time())) return;
  record::Record record;
  record.mutable_clock_stepped();
  write(record);
}

template <class Fill>
void Journal::append_and_apply(record::Record& record, std::size_t payload, Fill fill, std::string_view more_fields) {
  const Time wall_time = host_.wall_time();
  record.set_time(unix_ms(wall_time));
  if (const Duration skew = host_.now() - wall_time; has_stepped(skew)) record.set_clock_skew_ms(skew.count());
  if (const Duration now = uptime(); now >= state_.uptime() + kUptimeStep || record.has_snapshot())
    record.set_uptime_ms(to_millis(now));
  const std::size_t encoded = record.ByteSizeLong() + more_fields.size();
  const std::size_t head = sizeof(EncodedLength) + encoded;

  const auto slot = tail_.append(head + payload);
  storage::store(EncodedLength(static_cast<std::uint32_t>(encoded)), slot.bytes);
  auto* const start = reinterpret_cast<std::uint8_t*>(slot.bytes.data() + sizeof(EncodedLength));
  fill(std::ranges::copy(more_fields, record.SerializeWithCachedSizesToArray(start)).out);
  ++records_;
  if (!is_repeatable(record)) ++decisions_;
  react_(state_.apply(record, {slot.position + head, {slot.bytes.data() + head, payload}}));
}

void Journal::write(record::Record& record, Parts payload) {
  begin_segment_if_due();
  std::size_t bytes = 0;
  for (const auto* part : payload) bytes += part->ByteSizeLong();
  append_and_apply(record, bytes, [&](std::uint8_t* out) {
    for (const auto* part : payload) out = part->SerializeWithCachedSizesToArray(out);
  });
}

void Journal::write(record::Record& record, std::string_view payload) {
  begin_segment_if_due();
  append_and_apply(record, payload.size(), [&](std::uint8_t* out) { std::ranges::copy(payload, out); });
}

void Journal::open_segment() {
  tail_.end_segment();
  begin_segment_if_due();
}

void Journal::begin_segment_if_due() {
  if (!tail_.at_new_segment()) return;
  // The snapshot is already encoded, and only a replay needs it decoded.
  const std::string encoded = state_.snapshot();
  record::Record record;
  record.mutable_snapshot()->set_encoded_bytes(encoded.size());
  if (state_.members().all_size() > 1 && allows(state_.members(), Feature::digests))
    record.mutable_snapshot()->set_digest(state_.digest());
  append_and_apply(
      record, 0, [](std::uint8_t*) {},
      wire::field_head(record::Record::kSnapshotFieldNumber, encoded.size()) + encoded);
  tail_.set_snapshot_bytes(state_.snapshot_bytes());
}

std::uint64_t Journal::next_number() const {
  return std::max(to_millis(host_.wall_time().time_since_epoch()) * kMarks, state_.last_issued_id() + 1);
}

std::uint64_t Journal::next_id() const { return next_number() + host_.random() % kMarks; }

Payload decode_record(storage::Position position, std::string_view bytes, record::Record& record) {
  const std::size_t encoded = storage::load<EncodedLength>(bytes);
  const std::size_t head = sizeof(EncodedLength) + encoded;
  if (head > bytes.size() || !record.ParseFromArray(bytes.data() + sizeof(EncodedLength), static_cast<int>(encoded))) {
    throw storage::LogDamaged(fmt::format("the record at position {} of the log cannot be decoded", raw(position)),
                              position);
  }
  return {position + head, bytes.substr(head)};
}

}  // namespace halfmq::broker
