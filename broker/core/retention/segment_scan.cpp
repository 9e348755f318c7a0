#include "broker/core/retention/segment_scan.hpp"

#include "broker/core/common/journal.hpp"

namespace halfmq::broker {

void SegmentScan::add(storage::Position position, std::string_view bytes) {
  Payload payload = decode_record(position, bytes, record_);
  if (!payload.bytes.empty()) payload.bytes = payloads_.emplace_back(payload.bytes);
  if (record_.uptime_ms() > 0) last_uptime_ = millis(record_.uptime_ms());

  switch (record_.kind_case()) {
    case record::Record::kPublished:
      add_all(TxnId::from(record_.published().id()), record_.published().messages(), payload);
      return note_fate(TxnId::from(record_.published().id()), record_.published().placement());
    case record::Record::kPrepared:
      return add_all(TxnId::from(record_.prepared().id()), record_.prepared().messages(), payload);
    case record::Record::kDecided: {
      const TxnId id = TxnId::from(record_.decided().id());
      mention(id.instance, 0);  // A rollback may name any id. Only a prepare shows how far its producer has come.
      if (record_.decided().state() != wire::PRESUMED_ROLLED_BACK) note_fate(id, record_.decided().placement());
      return;
    }
    case record::Record::kFailed:
      if (!record_.failed().has_dead_letter_address()) return;
      add_item({}, static_cast<std::uint32_t>(payload.bytes.size()), payload);
      items_.back().letter = Address{record_.failed().dead_letter_address()};
      return;
    case record::Record::kMoved: {
      const auto& moved = record_.moved();
      if (moved.has_held()) return add_all(TxnId::from(moved.id()), moved.held().messages(), payload);
      for (const auto& entry : moved.entries()) {
        add_item({TxnId::from(moved.id()), entry.index()}, entry.stored().size(), payload);
        (entry.origin() != 0 ? items_.back().letter : items_.back().placed_at) = Address{entry.address()};
      }
      return;
    }
    case record::Record::kWorkflowStated:
      add_item({}, static_cast<std::uint32_t>(payload.bytes.size()), payload);
      items_.back().workflow = Serial{record_.workflow_stated().serial()};
      if (record_.workflow_stated().has_cohort()) items_.back().cohort = record_.workflow_stated().cohort();
      return;
    case record::Record::kProducerRegistered:
      return mention(InstanceId{record_.producer_registered().instance()}, 0);
    case record::Record::kProducersReviewed:
      for (const auto& kept : record_.producers_reviewed().kept()) mention(InstanceId{kept.instance()}, 0);
      return;
    default:
      return;
  }
}

void SegmentScan::add_item(MessageId id, std::uint32_t size, Payload& payload) {
  const storage::Position position = payload.position;
  items_.push_back({id, position, payload.take(size)});
}

void SegmentScan::add_all(TxnId id, const google::protobuf::RepeatedPtrField<record::Stored>& messages,
                          Payload payload) {
  mention(id.instance, id.sequence + 1);
  const std::size_t first = items_.size();
  for (const auto& stored : messages) add_item({id, items_.size() - first}, stored.size(), payload);
  undecided_[id] = {first, items_.size()};
}

void SegmentScan::note_fate(TxnId id, const record::Placement& placement) {
  const auto found = undecided_.find(id);
  if (found == undecided_.end()) return;
  const auto [first, end] = found->second;
  undecided_.erase(found);
  for (std::size_t at = first; at < end; ++at) {
    const int index = static_cast<int>(at - first);
    items_[at].discarded = placement.addresses().empty();
    if (index < placement.addresses_size()) items_[at].placed_at = Address{placement.addresses(index)};
  }
}

void SegmentScan::mention(InstanceId instance, std::uint64_t sequence_above) {
  auto& above = instances_[instance];
  above = std::max(above, sequence_above);
}

}  // namespace halfmq::broker
