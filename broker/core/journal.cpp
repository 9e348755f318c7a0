#include "broker/core/journal.hpp"

#include <fmt/core.h>

#include "storage/log_format.hpp"

namespace halfmq::broker {
namespace {

// In the log, a record is this length, an encoded record::Record of that length, and the payload.
using EncodedLength = storage::U32;

}  // namespace

template <class Fill>
void Journal::append_and_apply(record::Record& record, std::size_t payload, Fill fill) {
  record.set_time(unix_ms(host_.now()));
  if (const Duration now = uptime(); now >= state_.uptime() + kUptimeStep || record.has_opening())
    record.set_uptime_ms(to_millis(now));
  const std::size_t encoded = record.ByteSizeLong();
  const std::size_t head = sizeof(EncodedLength) + encoded;

  const auto slot = tail_.append(head + payload);
  storage::store(EncodedLength(static_cast<std::uint32_t>(encoded)), slot.bytes);
  fill(record.SerializeWithCachedSizesToArray(
      reinterpret_cast<std::uint8_t*>(slot.bytes.data() + sizeof(EncodedLength))));
  ++records_;
  state_.apply(record, {slot.position + head, {slot.bytes.data() + head, payload}});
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
  record::Record opening;
  *opening.mutable_opening() = state_.restate();
  append_and_apply(opening, 0, [](std::uint8_t*) {});
}

std::uint64_t Journal::next_number() const {
  return std::max(to_millis(host_.now().time_since_epoch()) * kMarks, state_.last_issued_id() + 1);
}

std::uint64_t Journal::next_id() const { return next_number() + host_.random() % kMarks; }

Payload decode_record(storage::Position position, std::string_view bytes, record::Record& record) {
  const std::size_t encoded = storage::load<EncodedLength>(bytes);
  const std::size_t head = sizeof(EncodedLength) + encoded;
  if (head > bytes.size() || !record.ParseFromArray(bytes.data() + sizeof(EncodedLength), static_cast<int>(encoded))) {
    throw storage::LogDamaged(fmt::format("the record at position {} of the log cannot be decoded", raw(position)));
  }
  return {position + head, bytes.substr(head)};
}

void replay(State& state, storage::Position position, std::string_view bytes) {
  record::Record record;
  const Payload payload = decode_record(position, bytes, record);
  state.apply(record, payload);
}

}  // namespace halfmq::broker
