#include "broker/repair/salvage.hpp"

#include <fmt/format.h>

#include "broker/core/common/catalog.hpp"

namespace halfmq::broker {
namespace {

// Where the record puts messages, in order.
std::vector<std::uint64_t> targets_of(const record::Record& record) {
  const auto& placed =
      (record.has_published() ? record.published().placement() : record.decided().placement()).addresses();
  std::vector<std::uint64_t> targets(placed.begin(), placed.end());
  targets.insert(targets.end(), {record.timer_ended().to(), record.failed().dead_letter_address()});
  for (const auto& move : record.released().moves()) targets.push_back(move.to());
  std::erase_if(targets, [](std::uint64_t address) { return queue_of(Address{address}) < kFirstUserQueue; });
  return targets;
}

// Applies records although some before them are lost.
class Mender {
 public:
  Mender(State& state, const Findings& findings, const LossReport& report)
      : state_(state), findings_(findings), report_(report) {}

  void apply(const record::Record& record, Payload payload) {
    if (!state_.has_begun() && !record.has_snapshot()) begin();
    if (state_.has_begun() && record.has_snapshot()) catch_up(record.snapshot());
    std::set<QueueNumber> seen;
    for (const std::uint64_t target : targets_of(record)) {
      if (seen.insert(queue_of(Address{target})).second) make_way(Address{target});
    }
    try {
      state_.apply(record, payload);
    } catch (const std::logic_error&) {
      ++skipped_;
    }
  }

  void finish() {
    if (!state_.has_begun()) begin();
    for (const auto& [name, topic] : state_.topics().all()) reconcile(topic);
    if (skipped_ > 0)
      report_(fmt::format("{} intact record(s) about lost groups or topics; such a group starts again", skipped_));
  }

 private:
  void begin() {
    record::Record record;
    record.mutable_snapshot()->set_next_queue_number(raw(kFirstUserQueue));
    state_.apply(record, {});
  }

  // Intact records may refer to messages past a queue's end, whose addresses must not be given out again.
  void reconcile(const Topic& topic) {
    std::vector<Address> ends;
    const auto note = [&](const AddressSet& set) {
      for (const auto& [first, end] : set.ranges()) ends.push_back(end);
    };
    note(topic.gone);
    for (const Group* group : state_.groups().readers_of(topic.id())) {
      const Progress& progress = group->progress.at(topic.id());
      note(progress.settled);
      note(progress.aside);
      for (const auto& [address, retry] : progress.retries) ends.push_back(after(address));
    }
    std::ranges::sort(ends, std::greater());
    for (const Address end : ends) make_way(end);

    record::Record record;
    record.mutable_expired()->set_topic_id(raw(topic.id()));
    topic.gone.copy_to(*record.mutable_expired()->mutable_addresses());
    state_.apply(record, {});
  }

  void catch_up(const record::Snapshot& snapshot) {
    state_.catch_up(snapshot);
    for (const auto& topic : snapshot.topics()) {
      for (const auto& queue : topic.queues()) make_way(address_of(QueueNumber{queue.number()}, queue.size()));
      if (state_.topics().find(topic.name()) == nullptr) continue;
      record::Record record;
      record.mutable_topic_limited()->set_name(topic.name());
      *record.mutable_topic_limited()->mutable_limits() = topic.limits();
      state_.apply(record, {});
    }
    for (const auto& group : snapshot.groups()) {
      if (state_.groups().find(group.name()) != nullptr) continue;
      record::Record record;
      *record.mutable_group_created() = group;
      state_.apply(record, {});
    }
  }

  // Extends the address's queue up to it, and reports the messages in between as lost. Creates the topic if it is
  // missing.
  void make_way(Address address) {
    if (state_.topics().owner_of(queue_of(address)) == nullptr) create_owner_of(queue_of(address));
    const Topic& topic = *state_.topics().owner_of(queue_of(address));
    const std::uint64_t lost = state_.leave_gap(address);
    if (lost == 0) return;
    report_(fmt::format("{} message(s) of topic {}, queue {}, offsets {} to {}", lost, topic.name,
                        topic.index_of(queue_of(address)), offset_of(address) - lost, offset_of(address) - 1));
  }

  void create_owner_of(QueueNumber number) {
    const auto has_queue = [&](const record::Topic& topic) {
      return std::ranges::any_of(topic.queues(), [&](const auto& queue) { return queue.number() == raw(number); });
    };
    const auto known = std::ranges::find_if(findings_.topics, has_queue);
    record::Record record;
    auto& topic = *record.mutable_topic_created();
    if (known != findings_.topics.end() && state_.topics().find(known->name()) == nullptr) {
      topic.set_name(known->name());
      for (const auto& queue : known->queues()) topic.add_queues()->set_number(queue.number());
    } else {
      topic.set_name(fmt::format("salvaged-{}", raw(number)));
      topic.add_queues()->set_number(raw(number));
      report_(fmt::format("the name of a queue's topic; its messages are now in topic {}", topic.name()));
    }
    state_.apply(record, {});
  }

  State& state_;
  const Findings& findings_;
  const LossReport& report_;
  std::uint64_t skipped_ = 0;
};

}  // namespace

std::unique_ptr<State> salvage_state(Disk disk, const Findings& findings, const LossReport& report) {
  const storage::Survey& survey = findings.survey;
  auto state = std::make_unique<State>();
  const storage::Position from =
      load_checkpoint(disk.index, survey.id != 0 ? std::optional(survey.id) : std::nullopt, *state).position;
  for (const storage::Damage& damage : survey.damage) {
    if (damage.end > from) report("the records that no checkpoint covers, in " + damage.description);
  }

  Mender mender(*state, findings, report);
  const CheckpointOptions options;
  storage::Position saved = from;
  record::Record record;
  std::ignore = storage::survey_log(disk.log, [&](storage::Position position, std::string_view bytes) {
    if (position < from) return;
    mender.apply(record, decode_record(position, bytes, record));
    if (checkpoint_is_due(*state, position - saved, options))
      write_checkpoint(disk.index, *state, {survey.id, position, std::exchange(saved, position)}, options);
  });
  mender.finish();
  return state;
}

}  // namespace halfmq::broker
