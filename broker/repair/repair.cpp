#include "broker/repair/repair.hpp"

#include <fmt/format.h>

#include "broker/core/retention/relocator.hpp"
#include "broker/repair/fresh_log.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

constexpr int kProducersPerRecord = 10'000;

template <class Visit>
void for_each_kept(const Topic& topic, Visit visit) {
  for (const Queue& queue : topic.queues) {
    for (Address at = topic.gone.first_absent_from(queue.begin()); at < queue.end();
         at = topic.gone.first_absent_from(after(at)))
      visit(at);
  }
}

// Copies whatever a salvaged state still needs to a fresh log. What cannot be read is dropped and reported as lost.
class Copier {
 public:
  Copier(Disk disk, const storage::Survey& survey, State& state, FreshLog& out, Repaired& result)
      : disk_(disk), segments_(survey.segments), state_(state), relocator_(state), out_(out), result_(result) {}

  void copy() {
    copy_producers();
    for (const auto* txns : {&state_.transactions().open(), &state_.transactions().presumed()}) {
      for (const auto& [id, txn] : *txns) copy_held(id, txn);
    }
    copy_pending();
    copy_workflows();
    for (const auto& [name, topic] : state_.topics().all()) {
      if (!topic.holds_dead_letters()) for_each_kept(topic, [&](Address address) { copy_visible(topic, address); });
    }
    for (const auto& [name, topic] : state_.topics().all()) {
      if (topic.holds_dead_letters()) for_each_kept(topic, [&](Address address) { copy_letter(topic, address); });
    }
  }

 private:
  // Repeats the call, loading the index pages that it misses, until it succeeds.
  template <class Call>
  auto loading(Call call) {
    for (auto* table : state_.cached_tables()) table->trim(CheckpointOptions{}.cached_pages);
    for (;;) {
      try {
        return call();
      } catch (const NotLoaded&) {
        for (auto* table : state_.cached_tables()) {
          for (const auto& page : table->take_wanted())
            table->fill(page, storage::read_rows(disk_.index, table->query(page)));
        }
      }
    }
  }

  std::optional<std::string> read(const storage::Extent& extent) {
    const auto later = std::ranges::upper_bound(segments_, extent.position);
    if (later == segments_.begin() || extent.position == storage::Position{}) return std::nullopt;
    std::array<storage::Content, 1> content;
    storage::read_extents(disk_.log, {{extent, *std::prev(later), 0}}, content);
    return content[0].damage.empty() ? std::optional(std::move(content[0].bytes)) : std::nullopt;
  }

  void copy_producers() {
    record::Record record;
    for (const auto& [instance, producer] : state_.transactions().producers()) {
      auto& kept = *record.mutable_producers_reviewed()->add_kept();
      kept.set_instance(raw(instance));
      kept.set_highest_sequence(producer.highest_sequence);
      kept.set_forgotten_below(producer.highest_sequence + 1);
      kept.set_last_used_ms(to_millis(producer.last_used));
      if (record.producers_reviewed().kept_size() < kProducersPerRecord) continue;
      out_.write(record);
      record.Clear();
    }
    if (record.has_producers_reviewed()) out_.write(record);
  }

  void copy_held(TxnId id, const HeldTxn& txn) {
    std::deque<std::string> contents;
    std::vector<StoredItem> items;
    for (const Half& half : txn.messages) {
      auto bytes = read(half.content);
      // A transaction's messages are copied together or not at all.
      if (!bytes)
        return lose(fmt::format("undecided transaction {} of group {}, with its {} message(s)", id.text(), txn.group,
                                txn.messages.size()));
      items.push_back({{id, items.size()}, half.content.position, contents.emplace_back(std::move(*bytes))});
    }
    auto relocation = relocator_.relocate(items);
    out_.write(relocation.record, relocation.payload);
    result_.messages += items.size();
  }

  void copy_workflow(const StoredItem& item) {
    auto relocation = relocator_.relocate({&item, 1});
    if (!relocation.empty()) out_.write(relocation.record, relocation.payload);
  }

  // Open and finished workflows both come from the state, so damage to the log loses none that a checkpoint has seen.
  void copy_workflows() {
    for (const auto& [serial, open] : state_.workflows().open())
      copy_workflow({.position = open.position, .workflow = serial});
    state_.workflows().visit_finished(disk_.index, [&](const storage::NamedRows::Row& row) {
      wire::Workflow workflow;
      wire::decode(row.bytes, workflow);
      copy_workflow({.bytes = row.bytes, .workflow = Serial{workflow.serial()}, .cohort = workflow.cohort()});
    });
  }

  // Returns a description of the message if it is lost, and nothing if it was copied.
  std::optional<std::string> copy_message(Address address) {
    const auto entry = loading([&] { return state_.topics().entry_if_kept(address); });
    if (!entry) return "a message";
    const auto bytes = read(entry->content);
    if (!bytes) return "message " + entry->id().text();
    const StoredItem item{
        .id = entry->id(), .position = entry->content.position, .bytes = *bytes, .placed_at = address};
    auto relocation = loading([&] { return relocator_.relocate({&item, 1}); });
    if (!relocation.record.has_moved()) return "message " + entry->id().text();
    relocation.record.mutable_moved()->clear_ordering_entries();
    out_.write(relocation.record, relocation.payload);
    ++result_.messages;
    return std::nullopt;
  }

  // False if the message is lost.
  bool copy_pending(const Pending& message) {
    const auto lost = copy_message(message.address);
    if (!lost) return true;
    const Topic* topic = state_.topics().find(message.topic);
    if (topic != nullptr) lose(fmt::format("{}, delayed or waiting, for topic {}", *lost, topic->name));
    record::Record record;
    record.mutable_timer_ended()->set_from(raw(message.address));
    record.mutable_timer_ended()->set_topic_id(raw(message.topic));
    record.mutable_timer_ended()->set_blocks(message.blocks);
    out_.write(record);
    return false;
  }

  void copy_pending() {
    std::vector<Pending> timers = state_.delay_queue().all();
    std::ranges::sort(timers, {}, &Pending::address);
    for (const Pending& timer : timers) copy_pending(timer);

    for (const Address entry_id : state_.ordering_queue().waiting()) {
      record::Record record;
      auto& queued = *record.mutable_moved()->add_ordering_entries();
      state_.ordering_queue().describe(entry_id, queued);
      for (const auto& message : std::exchange(*queued.mutable_messages(), {})) {
        if (copy_pending(from_row(message))) *queued.add_messages() = message;
      }
      if (queued.messages().empty()) continue;
      queued.set_entry_id(queued.messages(0).address());
      out_.write(record);
    }
  }

  void copy_visible(const Topic& topic, Address address) {
    const auto lost = copy_message(address);
    if (!lost) return;
    std::string unread;
    for (const Group* group : state_.groups().readers_of(topic.id())) {
      if (!group->progress.at(topic.id()).is_settled(address))
        unread += (unread.empty() ? "; not read by " : ", ") + group->name;
    }
    lose(fmt::format("{} of topic {}, queue {}, offset {}{}", *lost, topic.name, topic.index_of(queue_of(address)),
                     offset_of(address), unread));
    expire(topic, address);
  }

  void copy_letter(const Topic& topic, Address address) {
    if (!loading([&] { return state_.topics().entry_if_kept(address); })) {
      lose(fmt::format("dead letter {} of topic {}", offset_of(address), topic.name));
      return expire(topic, address);
    }
    const Entry letter = loading([&] { return loaded(state_.topics().stored_entry(address)); });
    const Topic* home = out_.state().topics().owner_of(letter.origin);
    if (home != nullptr ? home->gone.contains(letter.origin) : copy_message(letter.origin).has_value()) {
      lose(fmt::format("dead letter {} of topic {}, with its message", offset_of(address), topic.name));
      record::Record record;
      auto& purged = *record.mutable_letters_handled()->add_letters();
      purged.set_address(raw(address));
      purged.set_origin(raw(letter.origin));
      return out_.write(record);
    }
    const auto failure = read(letter.content);
    if (!failure) lose(fmt::format("why dead letter {} of topic {} had failed", offset_of(address), topic.name));
    const std::string bytes = failure.value_or("");
    const StoredItem item{.position = letter.content.position, .bytes = bytes, .letter = address};
    auto relocation = loading([&] { return relocator_.relocate({&item, 1}); });
    out_.write(relocation.record, relocation.payload);
  }

  void expire(const Topic& topic, Address address) {
    record::Record record;
    record.mutable_expired()->set_topic_id(raw(topic.id()));
    record.mutable_expired()->add_addresses(raw(address));
    record.mutable_expired()->add_addresses(raw(after(address)));
    const auto entry = loading([&] { return state_.topics().entry_if_kept(address); });
    record.mutable_expired()->set_blocks(entry ? entry->blocks : 0);
    out_.write(record);
  }

  void lose(std::string what) { result_.losses.push_back(std::move(what)); }

  Disk disk_;
  const std::vector<storage::Position>& segments_;
  State& state_;
  Relocator relocator_;
  FreshLog& out_;
  Repaired& result_;
};

Repaired copy_out(Disk damaged, const Findings& findings, storage::Directory& target, Host& host) {
  const storage::Survey& survey = findings.survey;
  Repaired result;
  const auto state = salvage_state(damaged, findings, [&](const std::string& loss) { result.losses.push_back(loss); });
  // The ordering queue's sequences are log positions, so the new log must start past the end of the old one.
  storage::Position end = survey.end;
  for (const storage::Damage& damage : survey.damage) end = std::max(end, damage.end);
  FreshLog out(target, host, survey.id != 0 ? survey.id : host.random(),
               storage::Position{storage::padded(raw(end) + 1)}, state->snapshot());
  Copier(damaged, survey, *state, out, result).copy();
  if (findings.is_of_a_cluster) out.hold();  // The other nodes may have had more.
  out.finish();
  return result;
}

}  // namespace

Repaired repair(Disk damaged, const Findings& findings, storage::Directory& target, Host& host) {
  try {
    return copy_out(damaged, findings, target, host);
  } catch (const storage::IndexDamaged&) {
    damaged.index.clear();
    for (const std::string& name : target.list()) target.remove(name);
    return copy_out(damaged, findings, target, host);
  }
}

}  // namespace halfmq::broker
