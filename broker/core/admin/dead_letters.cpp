#include "broker/core/admin/dead_letters.hpp"

#include <fmt/format.h>

#include "broker/core/consume/feed.hpp"
#include "broker/state/message_location.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kLettersPerCall = 256;
constexpr std::size_t kContentBytesPerCall = wire::kMiB;

}  // namespace

Described<wire::DeadLetters> DeadLetters::list(const wire::Letters& request,
                                               const std::function<std::string(const Topic*)>& withhold) const {
  const Selection selected = select(request);
  const Group* group = state_.groups().find(request.group());
  Described<wire::DeadLetters> listed;
  *listed.answer.mutable_rest() = selected.rest;
  for (const auto& [address, entry] : selected.letters) {
    const Progress* progress = progress_at(group, entry.origin);
    const Retry* retry = progress != nullptr ? progress->retry_of(entry.origin) : nullptr;
    auto& item = *listed.answer.add_items();
    entry.id().copy_to(*item.mutable_id());
    item.set_died_at(unix_ms(entry.visible_at));
    item.set_blocks(retry != nullptr && retry->dead_letter == address);
    listed.contents.push_back(loaded(state_.topics().stored_entry(address)).content);
    if (!request.with_content()) continue;
    item.set_withheld(withhold(state_.topics().owner_of(entry.origin)));
    if (!item.withheld().empty()) continue;
    item.mutable_content();
    listed.contents.push_back(entry.content);
  }
  return listed;
}

wire::Handled DeadLetters::withdraw(const wire::Letters& request, bool redrive) {
  const Selection selected = select(request);
  const Group* group = state_.groups().find(request.group());
  wire::Handled handled;
  *handled.mutable_rest() = selected.rest;

  record::Record record;
  auto& recorded = *record.mutable_letters_handled();
  recorded.set_group_id(group != nullptr ? raw(group->id) : 0);
  recorded.set_redriven(redrive);
  for (const auto& [address, entry] : selected.letters) {
    const Progress* progress = progress_at(group, entry.origin);
    if (redrive && (progress == nullptr || !loaded(matcher_.takes(Filter(progress->terms), address, entry)))) continue;
    auto& letter = *recorded.add_letters();
    letter.set_address(raw(address));
    letter.set_origin(raw(entry.origin));
  }
  handled.set_done(static_cast<std::uint64_t>(recorded.letters_size()));
  handled.set_stranded(selected.letters.size() - handled.done());
  if (handled.done() > 0) journal_.write(record);
  return handled;
}

DeadLetters::Selection DeadLetters::select(const wire::Letters& request) const {
  const Topic* topic = state_.topics().find(dead_letter_topic_of(request.group()));
  if (topic == nullptr && state_.groups().find(request.group()) == nullptr) {
    throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("there is no group {}", wire::in_quotes(request.group())));
  }
  if (!request.has_message()) return topic != nullptr ? select_range(*topic, request) : Selection{};

  const MessageId id = MessageId::from(request.message());
  Selection selected;
  if (topic != nullptr) {
    for (const Address address :
         state_.message_index().letters_of(locate(state_, id).address, topic->queues.front().number)) {
      if (!topic->gone.contains(address)) selected.letters.push_back({address, loaded(state_.topics().entry(address))});
    }
  }
  if (!selected.letters.empty()) return selected;
  throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("group {} has no dead letter {}", request.group(), id.text()));
}

DeadLetters::Selection DeadLetters::select_range(const Topic& topic, const wire::Letters& request) const {
  const Queue& queue = topic.queues.front();
  const Address end = after(queue.begin(), request.has_end() ? std::min(request.end(), queue.size) : queue.size);
  Address next = topic.gone.first_absent_from(after(queue.begin(), std::min(request.from(), queue.size)));

  // Read on past a missing page, so that all pages load together, but answer only with the letters before it.
  Selection selected;
  std::optional<Address> missing;
  const std::size_t most =
      request.limit() > 0 ? std::min<std::size_t>(request.limit(), kLettersPerCall) : kLettersPerCall;
  for (std::size_t read = 0, bytes = 0; read < most && bytes < kContentBytesPerCall && next < end;
       ++read, next = topic.gone.first_absent_from(after(next))) {
    const auto entry = state_.topics().entry(next);
    if (!entry && !missing) missing = next;
    if (entry && !missing) selected.letters.push_back({next, *entry});
    if (entry && request.with_content()) bytes += entry->content.size;
  }
  if (missing && selected.letters.empty()) throw NotLoaded();
  selected.rest.set_from(offset_of(std::min(missing.value_or(next), end)));
  selected.rest.set_end(offset_of(end));
  return selected;
}

const Progress* DeadLetters::progress_at(const Group* group, Address origin) const {
  const Topic* topic = state_.topics().owner_of(origin);
  return group != nullptr && topic != nullptr ? group->progress_in(topic->id()) : nullptr;
}

}  // namespace halfmq::broker
