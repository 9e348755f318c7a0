#include "broker/core/admin/peek.hpp"

#include "broker/core/consume/feed.hpp"
#include "broker/state/base/refusal.hpp"
#include "proto/limits.hpp"

namespace halfmq::broker {

namespace {

constexpr int kPeeksPerPage = 128;
constexpr std::size_t kPeekBytesPerPage = wire::kMiB;

// A cursor over a whole topic. It keeps a position in each queue, and visits the messages in the topic's order.
class Places {
 public:
  Places(const Topics& topics, const Topic& topic, std::vector<Address> places)
      : topics_(topics), topic_(topic), places_(std::move(places)) {}

  // Steps over the next or previous message and returns it. Returns nothing at the end, or while a page is loading.
  std::optional<Delivery> step(bool back) {
    std::optional<Delivery> best;
    for (std::size_t queue = 0; queue < places_.size(); ++queue) {
      const Address place =
          back ? topic_.gone.start_before(places_[queue]) : topic_.gone.first_absent_from(places_[queue]);
      if (place == (back ? topic_.queues[queue].begin() : topic_.queues[queue].end())) continue;
      const Address address = back ? Address{raw(place) - 1} : place;
      const auto entry = topics_.entry(address);
      loading_ = loading_ || !entry;
      if (entry && (!best || back == (entry->ordinal > best->entry.ordinal))) best = {address, *entry};
    }
    if (!best || loading_) return std::nullopt;
    places_[topic_.index_of(queue_of(best->address))] = back ? best->address : after(best->address);
    return best;
  }

  // Whether the next message has a lower ordinal, or may have.
  [[nodiscard]] bool has_any_below(std::uint64_t ordinal) const {
    Places ahead = *this;
    const auto next = ahead.step(false);
    return ahead.loading_ || (next && next->entry.ordinal < ordinal);
  }

  [[nodiscard]] bool is_loading() const { return loading_; }
  [[nodiscard]] const std::vector<Address>& all() const { return places_; }

 private:
  const Topics& topics_;
  const Topic& topic_;
  std::vector<Address> places_;
  bool loading_ = false;
};

std::vector<Address> places_in(TimeIndex& time_index, const Topic& topic, const wire::Peek& request) {
  if (request.places().empty())
    return time_index.first_from(topic, request.last() > 0 ? kNever : time_at(request.from()));
  std::vector<Address> places;
  for (const std::uint64_t place : request.places()) {
    const Queue* queue = places.size() < topic.queues.size() ? &topic.queues[places.size()] : nullptr;
    if (queue == nullptr || Address{place} < queue->begin() || Address{place} > queue->end())
      throw Refusal(wire::Refusal::CONFLICT, "the topic has been deleted and created again meanwhile");
    places.push_back(Address{place});
  }
  return places;
}

}  // namespace

Described<wire::Peeked> peek(const Topics& topics, TimeIndex& time_index, const Topic& topic,
                             const wire::Peek& request) {
  Places places(topics, topic, places_in(time_index, topic, request));
  Described<wire::Peeked> page;
  wire::Peek rest = request;
  if (request.places().empty()) rest.set_end(topic.size);

  int steps = 0;
  for (std::size_t bytes = 0; steps < kPeeksPerPage && bytes < kPeekBytesPerPage; ++steps) {
    if (request.limit() > 0 && std::cmp_equal(page.answer.messages_size(), request.limit())) break;
    const bool back = rest.last() > 0;
    auto next = places.step(back);
    if (places.is_loading()) break;
    if (back) {
      rest.set_last(next ? rest.last() - 1 : 0);
      continue;
    }
    if (!next || next->entry.ordinal >= rest.end()) return page;
    if (topic.holds_dead_letters()) next->failure = loaded(topics.stored_entry(next->address)).content;
    describe(*next, *page.answer.add_messages());
    page.contents.push_back(next->entry.content);
    if (next->failure) page.contents.push_back(*next->failure);
    bytes += next->entry.content.size;
  }
  if (steps == 0) throw NotLoaded();
  if (rest.last() == 0 && !places.has_any_below(rest.end())) return page;
  rest.clear_places();
  for (const Address place : places.all()) rest.add_places(raw(place));
  *page.answer.mutable_rest() = std::move(rest);
  return page;
}

}  // namespace halfmq::broker
