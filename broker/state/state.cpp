#include "broker/state/state.hpp"

#include <stdexcept>

#include "broker/state/base/rows.hpp"
#include "storage/log/format.hpp"

namespace halfmq::broker {

Effects State::apply(const record::Record& record, Payload payload) {
  const Time time = time_at(record.time());
  uptime_ = std::max(uptime_, millis(record.uptime_ms()));
  if (record.has_snapshot() && !begun_) restore(record.snapshot());
  if (record.has_clock_skew_ms()) clock_skew_ = Duration{record.clock_skew_ms()};
  latest_time_ = time + clock_skew_;
  apply_by_kind(record, time, payload);
  return std::exchange(effects_, {});
}

void State::apply_by_kind(const record::Record& record, Time time, Payload payload) {
  switch (record.kind_case()) {
    case record::Record::kClockStepped:
      return;
    case record::Record::kNoted:
      return transactions_.note(TxnId::from(record.noted().id()), Notes::from(record.noted().notes()));
    case record::Record::kTakenUp: {
      const QueueNumber queue{record.taken_up().queue_number()};
      progress_at(GroupId{record.taken_up().group_id()}, address_of(queue, 0)).moved_queues.erase(queue);
      return;
    }
    case record::Record::kGroupLocked:
      return groups_.set_has_locks(GroupId{record.group_locked().group_id()}, record.group_locked().has_locks());
    case record::Record::kPublished:
      return publish(record.published(), time, payload);
    case record::Record::kPrepared:
      return prepare(record.prepared(), time, payload);
    case record::Record::kDecided:
      return decide(record.decided(), time, payload.position);
    case record::Record::kTimerEnded:
      return end_timer(record.timer_ended(), time, payload.position);
    case record::Record::kReleased:
      return release(record.released(), time);
    case record::Record::kAcknowledged:
      return acknowledge(record.acknowledged());
    case record::Record::kFailed:
      return fail(record.failed(), time, payload);
    case record::Record::kOffsetMoved:
      return move_offset(record.offset_moved());
    case record::Record::kLettersHandled:
      return handle_letters(record.letters_handled());
    case record::Record::kSubscribed:
      return subscribe(record.subscribed());
    case record::Record::kSought:
      return seek(record.sought());
    case record::Record::kTopicLeft: {
      const GroupId id{record.topic_left().group_id()};
      const TopicId topic{record.topic_left().topic_id()};
      if (const Group* group = groups_.find(id)) effects_.ended_progress.push_back({group->name, topic});
      return groups_.unsubscribe(id, topic);
    }
    case record::Record::kSnapshot:
      snapshot_bytes_ = std::max(record.snapshot().encoded_bytes(), record.snapshot().ByteSizeLong());
      segment_opened_ = uptime_ = std::max(uptime_, millis(record.uptime_ms()));
      return;
    case record::Record::kExpired:
      return expire(record.expired());
    case record::Record::kMoved:
      return move(record.moved(), payload);
    case record::Record::kWorkflowStated:
      last_issued_id_ = std::max(last_issued_id_, record.workflow_stated().serial());
      return workflows_.state(record.workflow_stated(), payload.position, payload.bytes);
    case record::Record::kWorkflowChanged:
      return workflows_.change(record.workflow_changed());
    case record::Record::kCohortClosed:
      return workflows_.close_cohort(record.cohort_closed(), uptime_);
    case record::Record::kProducersReviewed:
      return review_producers(record.producers_reviewed());
    case record::Record::kLapsed:
      for (const auto& id : record.lapsed().ids()) transactions_.forget_presumed(TxnId::from(id));
      return;
    case record::Record::kTrimmed:
      return trim(record.trimmed());
    case record::Record::kTopicLimited:
      effects_.is_changed_by_operator = true;
      return topics_.limit(record.topic_limited());
    case record::Record::kProducerRegistered:
      last_issued_id_ = record.producer_registered().instance();
      if (record.producer_registered().addressed()) addressed_instance_ = InstanceId{last_issued_id_};
      return transactions_.register_instance(InstanceId{last_issued_id_}, uptime_);
    case record::Record::kClaimed:
      claims_[record.claimed().transactional_id()] = InstanceId{record.claimed().instance()};
      return;
    case record::Record::kTopicCreated:
      return topics_.add(record.topic_created());
    case record::Record::kTopicWidened:
      return topics_.widen(record.topic_widened());
    case record::Record::kTopicDeleted:
      return delete_topic(record.topic_deleted().name());
    case record::Record::kGroupCreated:
      last_issued_id_ = std::max(last_issued_id_, record.group_created().id());
      return groups_.add(record.group_created(), topics_);
    case record::Record::kGroupConfigured:
      effects_.is_changed_by_operator = true;
      effects_.reopened_group = GroupId{record.group_configured().id()};
      return groups_.configure(GroupId{record.group_configured().id()}, record.group_configured().settings());
    case record::Record::kDatabaseChanged:
      return databases_.change(record.database_changed());
    case record::Record::kDatabaseForgotten:
      return databases_.forget(record.database_forgotten());
    case record::Record::kBound:
      return databases_.bind(record.bound());
    case record::Record::kMembersChanged:
      members_ = record.members_changed();
      return;
    case record::Record::kRestoreChanged:
      last_restore_ = record.restore_changed();
      if (was_addressed(addressed_instance_)) addressed_instance_ = {};
      return;
    case record::Record::kBackedUp:
      last_backup_at_ = time;
      return;
    case record::Record::kGroupDeleted:
      return delete_group(GroupId{record.group_deleted().id()});
    case record::Record::KIND_NOT_SET:
      break;
  }
  throw std::runtime_error("the log holds a record of an unknown kind; a newer broker has written it");
}

void State::delete_topic(const std::string& name) {
  const TopicId topic = topics_.all().at(name).id();
  for (const Group* group : groups_.readers_of(topic)) effects_.ended_progress.push_back({group->name, topic});
  groups_.forget_topic(topic);
  topics_.remove(name);
}

void State::delete_group(GroupId id) {
  if (const Group* group = groups_.find(id)) {
    databases_.unbind({wire::GenerationReport::CONSUMER, group->name});
    for (const auto& [topic, progress] : group->progress) effects_.ended_progress.push_back({group->name, topic});
  }
  groups_.remove(id);
}

std::string State::snapshot() const {
  record::Snapshot snapshot;
  snapshot.set_last_issued_id(last_issued_id_);
  snapshot.set_halves_stored(halves_stored_);
  snapshot.set_uptime_ms(to_millis(uptime_));
  snapshot.set_segment_opened_ms(to_millis(segment_opened_));
  snapshot.set_clock_skew_ms(clock_skew_.count());
  snapshot.set_latest_time(unix_ms(latest_time_));
  snapshot.set_last_backup_at(unix_ms(last_backup_at_));
  snapshot.mutable_trims()->Assign(trims_.begin(), trims_.end());
  snapshot.set_last_released_owner(raw(last_released_owner_));
  snapshot.set_addressed_instance(raw(addressed_instance_));
  for (const auto& [transactional_id, owner] : claims_) {
    auto& claim = *snapshot.add_claims();
    claim.set_transactional_id(transactional_id);
    claim.set_instance(raw(owner));
  }
  *snapshot.mutable_members() = members_;
  if (last_restore_.restored_at() != 0) *snapshot.mutable_restore() = last_restore_;
  workflows_.add_to_snapshot(snapshot);
  databases_.add_to_snapshot(snapshot);

  std::string encoded = snapshot.SerializeAsString();
  encoded.reserve(snapshot_bytes_ * 9 / 8);
  topics_.add_to_snapshot(encoded);
  groups_.add_to_snapshot(encoded);
  return encoded;
}

std::uint64_t State::digest() const {
  std::uint64_t digest = 0;
  const auto add = [&](std::initializer_list<std::uint64_t> numbers) {
    for (const storage::U64 number : numbers)
      digest = storage::crc64({reinterpret_cast<const char*>(number.data()), sizeof number}, digest);
  };
  add({last_issued_id_, halves_stored_, raw(log_start()), claims_.size(), transactions_.open().size(),
       transactions_.presumed().size(), transactions_.held_blocks(), delay_queue_.size(),
       ordering_queue_.waiting_messages(), workflows_.open().size(), workflows_.finished_bytes()});
  for (const auto& [name, topic] : topics_.all())
    add({raw(topic.id()), topic.size, topic.kept(), topic.pending, topic.blocks});
  for (const auto& [name, group] : groups_.all()) {
    for (const auto& [topic, progress] : group.progress)
      add({raw(group.id), raw(topic), progress.backlog(), progress.retries.size()});
  }
  for (const auto& [identity, database] : databases_.all()) add({database.generation()});
  return digest | 1U;
}

void State::restore(const record::Snapshot& snapshot) {
  begun_ = true;
  uptime_ = millis(snapshot.uptime_ms());
  segment_opened_ = millis(snapshot.segment_opened_ms());
  clock_skew_ = Duration{snapshot.clock_skew_ms()};
  latest_time_ = time_at(snapshot.latest_time());
  snapshot_bytes_ = snapshot.ByteSizeLong();
  trims_.assign(snapshot.trims().begin(), snapshot.trims().end());
  members_ = snapshot.members();
  last_backup_at_ = time_at(snapshot.last_backup_at());
  topics_.restore(snapshot);
  for (const auto& group : snapshot.groups()) groups_.add(group, topics_);
  catch_up(snapshot);
}

void State::catch_up(const record::Snapshot& snapshot) {
  last_issued_id_ = std::max(last_issued_id_, snapshot.last_issued_id());
  halves_stored_ = std::max(halves_stored_, snapshot.halves_stored());
  addressed_instance_ = InstanceId{snapshot.addressed_instance()};
  last_released_owner_ = InstanceId{snapshot.last_released_owner()};
  last_restore_ = snapshot.restore();
  for (const auto& claim : snapshot.claims()) claims_[claim.transactional_id()] = InstanceId{claim.instance()};
  topics_.catch_up(snapshot);
  workflows_.restore(snapshot);
  databases_.restore(snapshot);
}

void State::save(storage::RowChanges& changes) {
  changes.push_back({storage::row_key(kSnapshotRow), snapshot()});
  transactions_.save(changes);
  ordering_queue_.save(changes);
  delay_queue_.save(changes);
  workflows_.save(changes);
}

void State::load(storage::Index& index) {
  scan_rows<record::Snapshot>(index, kSnapshotRow, [&](const auto& snapshot) { restore(snapshot); });
  if (!begun_) throw storage::IndexDamaged("the index has no row of topics and groups");
  transactions_.load(index);
  ordering_queue_.load(index);
  delay_queue_.load(index);
  for (const auto& [id, txn] : transactions_.open()) hold_back_timers(id, txn);
  workflows_.load(index);
}

std::array<storage::CachedTable*, 7> State::cached_tables() {
  const auto [keys, forwards, letters, attempts] = message_index_.tables();
  return {&topics_.pages(), &transactions_.pages(), keys, forwards, letters, attempts, &workflows_.finished_rows()};
}

}  // namespace halfmq::broker
