// Applies the records that change a group's progress in a topic.
#include <stdexcept>

#include "broker/state/state.hpp"

namespace halfmq::broker {
namespace {

Address begin_of_queue(Address address) { return address_of(queue_of(address), 0); }
Address end_of_queue(Address address) { return after(begin_of_queue(address), kOffsetLimit); }

}  // namespace

void State::acknowledge(const record::Acknowledged& acknowledged) {
  for (const std::uint64_t number : acknowledged.addresses()) {
    const Address address{number};
    Progress& progress = progress_at(GroupId{acknowledged.group_id()}, address);
    // The last attempt was given up on and dead-lettered, but its consumer has finished after all.
    const Retry* retry = progress.retry_of(address);
    if (retry != nullptr && retry->blocks() && !acknowledged.passed_over()) withdraw(retry->dead_letter, address);
    progress.settle(address);
  }
  for (const std::uint64_t address : acknowledged.duplicates())
    message_index_.note_duplicate(GroupId{acknowledged.group_id()}, Address{address});
}

void State::fail(const record::Failed& failed, Time time, Payload payload) {
  const Address address{failed.address()};
  Progress& progress = progress_at(GroupId{failed.group_id()}, address);
  if (failed.has_retry_at()) {
    progress.retries[address] = {failed.attempts(), time_at(failed.retry_at())};
    if (!failed.aside()) return;
    progress.set_aside(address);
    return message_index_.note_attempts(GroupId{failed.group_id()}, address, failed.attempts());
  }

  const Address letter{failed.dead_letter_address()};
  const Entry entry{.content = storage::Extent::of(payload.position, payload.bytes),
                    .visible_at = time,
                    .uptime = uptime_,
                    .origin = address};
  effects_.grown_topics.push_back(topics_.append_letter(letter, entry));
  message_index_.add_letter(address, letter);
  if (!failed.blocks()) return progress.settle(address);
  progress.retries[address] = {.attempts = failed.attempts(), .dead_letter = letter};
  progress.set_aside(address);
}

void State::move_offset(const record::OffsetMoved& moved) {
  const Address to{moved.to()};
  Progress& progress = progress_at(GroupId{moved.group_id()}, to);
  if (moved.has_from()) return progress.commit(Address{moved.from()}, to);
  progress.settled.erase(to, end_of_queue(to));
  progress.skipped.erase(to, end_of_queue(to));
}

void State::handle_letters(const record::LettersHandled& handled) {
  effects_.is_changed_by_operator = true;
  const Group* group = groups_.find(GroupId{handled.group_id()});
  for (const auto& letter : handled.letters()) {
    const Address address{letter.address()};
    const Address origin{letter.origin()};
    withdraw(address, origin);
    message_index_.forward(address, handled.redriven() ? origin : MessageIndex::kNowhere);

    const Topic* topic = topics_.owner_of(origin);
    if (group == nullptr || topic == nullptr || !group->progress.contains(topic->id())) continue;
    Progress& progress = groups_.progress(group->id, topic->id());
    if (handled.redriven() || progress.retry_of(origin) != nullptr) effects_.reopened_group = group->id;
    if (handled.redriven()) {
      progress.reopen(origin, after(origin));
      progress.set_aside(origin);
      message_index_.note_attempts(group->id, origin, 0);
    } else if (const Retry* retry = progress.retry_of(origin); retry != nullptr && retry->dead_letter == address) {
      progress.settle(origin);
    }
  }
}

void State::subscribe(const record::Subscribed& subscribed) {
  Progress& progress = groups_.subscribe(GroupId{subscribed.group_id()}, topics_.at(TopicId{subscribed.topic_id()}));
  progress.terms = subscribed.terms();
  for (const std::uint64_t address : subscribed.skip_to())
    progress.skip(begin_of_queue(Address{address}), Address{address}, true);
}

void State::seek(const record::Sought& sought) {
  effects_.is_changed_by_operator = true;
  for (const std::uint64_t number : sought.addresses()) {
    const Address address{number};
    Progress& progress = progress_at(GroupId{sought.group_id()}, address);
    effects_.moved_offsets.push_back(
        {{groups_.find(GroupId{sought.group_id()})->name, progress.topic->id()}, queue_of(address)});
    progress.moved_queues.insert(queue_of(address));
    sought.has_new_group_id() ? progress.reopen(address, end_of_queue(address))
                              : progress.skip(begin_of_queue(address), address, sought.keeps_aside());
  }
  if (!sought.has_new_group_id()) return;
  last_issued_id_ = sought.new_group_id();
  groups_.renumber(GroupId{sought.group_id()}, GroupId{last_issued_id_});
}

Progress& State::progress_at(GroupId group, Address address) {
  const Topic* topic = topics_.owner_of(queue_of(address));
  if (topic == nullptr) throw std::logic_error("a record names a queue that does not exist");
  return groups_.progress(group, topic->id());
}

}  // namespace halfmq::broker
