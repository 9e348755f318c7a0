#include "broker/core/pull/cursor.hpp"

namespace halfmq::broker {
Cursor::Cursor(PullFace& core, const Group& group, const Topic& topic)
    : core_(core), group_(group), topic_(topic), registration_(core.dispatcher.add_puller(group, topic.id())) {
  const bool is_new = group.progress_in(topic.id()) == nullptr;
  progress_ = &core.offsets.follow(group, topic, nullptr);
  epoch_ = &core.epochs.of(group, topic.id());
  if (!is_new) return;
  for (const Queue& queue : topic.queues) epoch_->unstarted.insert(queue.number);
}

void Cursor::set_filter(const record::Terms& filter) {
  // Only a change counts, or members that disagree would write a record with every pull.
  std::string encoded = filter.SerializeAsString();
  if (filter_ == encoded) return;
  core_.offsets.follow(group_, topic_, &filter);
  filter_ = std::move(encoded);
}

std::optional<Address> Cursor::start(const Queue& queue, bool client_has_a_time, Time now) {
  const Address offset = progress_->first_open(queue.begin());
  const bool is_new = epoch_->unstarted.contains(queue.number) && offset < queue.end();
  const bool chooses =
      is_new && (client_has_a_time || now - loaded(core_.time_index.visible_at(offset)) >= kYoungQueue);
  const std::optional<Address> outdated = place_in(queue).outdated;
  places_[queue.number] = {offset, epoch_->moves_in(queue.number), std::nullopt, offset, outdated, chooses};
  if (chooses) return std::nullopt;
  take_up(queue, offset);
  return offset;
}

bool Cursor::commit(const Queue& queue, Address offset, Reporter reporter) {
  Place& place = place_in(queue);
  if (offset > queue.end() || offset == place.outdated) return false;
  const std::optional<Address> last = std::exchange(place.last_reported, offset);
  if (place.moves != epoch_->moves_in(queue.number)) return false;
  place.outdated.reset();
  take_up(queue, offset);

  const Address current = this->offset(queue);
  if (offset > current) core_.offsets.commit(group_, current, offset);
  if (offset >= current) return true;
  const bool is_deliberate =
      last ? offset < *last && reporter != Reporter::pushed_to : reporter == Reporter::pulling_alone;
  if (is_deliberate) core_.offsets.uncommit(group_, place.offset = offset);
  return is_deliberate;
}

bool Cursor::may_read_from(const Queue& queue, Address from) {
  Place& place = place_in(queue);
  if (place.moves != epoch_->moves_in(queue.number)) {
    place.offset = progress_->first_open(queue.begin());
    place.told = epoch_->moves_in(queue.number);
    if (from != place.offset) return false;
    place = {.offset = from,
             .moves = epoch_->moves_in(queue.number),
             .outdated = place.outdated ? place.outdated : place.last_reported};
  }
  if (from > queue.end()) return false;
  take_up(queue, from);
  return true;
}

Address Cursor::offset(const Queue& queue) {
  Place& place = place_in(queue);
  return place.offset = progress_->first_open(place.offset);
}

std::vector<Address> Cursor::take_untold(const Queue& queue) {
  const auto is_untold = [this](QueueNumber number, const Place& place) {
    const std::uint64_t moves = epoch_->moves_in(number);
    return place.moves != moves && place.told != moves;
  };
  const auto asked = places_.find(queue.number);
  if (asked == places_.end() || !is_untold(queue.number, asked->second)) return {};
  std::vector<Address> offsets;
  for (auto& [number, place] : places_) {
    if (!is_untold(number, place)) continue;
    place.told = epoch_->moves_in(number);
    offsets.push_back(progress_->first_open(address_of(number, 0)));
  }
  return offsets;
}

Cursor::Place& Cursor::place_in(const Queue& queue) {
  const auto [place, is_first] = places_.try_emplace(queue.number, Place{.offset = queue.begin()});
  // A client that has reconnected may have missed a move, unless somebody has read this queue since.

  const bool is_known = epoch_->moves_in(queue.number) == 0 ? !progress_->moved_queues.contains(queue.number)
                                                            : epoch_->taken_up.contains(queue.number);
  if (is_first && is_known) place->second.moves = epoch_->moves_in(queue.number);
  return place->second;
}

void Cursor::take_up(const Queue& queue, Address offset) {
  core_.offsets.take_up(group_, *progress_, queue);
  epoch_->taken_up.insert(queue.number);
  const bool is_first = epoch_->unstarted.erase(queue.number) > 0;
  if (std::exchange(place_in(queue).client_chooses, false) && is_first) core_.offsets.begin_at(group_, topic_, offset);
}

}  // namespace halfmq::broker
