#include "broker/core/lease/leases.hpp"

#include <fmt/format.h>

namespace halfmq::broker {

LeasePool& Leases::pool(const std::string& group, const std::string& topic) {
  if (const auto found = pools_.find({group, topic}); found != pools_.end()) return found->second;
  refuse_if(wire::check_name("group", group));
  refuse_if(wire::check_name("topic", topic));
  LeasePool& added = pools_.try_emplace({group, topic}, core_, agenda_, group, topic).first->second;
  added.note_change();  // So that it goes again unless it gets a consumer.
  return added;
}

LeasePool& Leases::pool_of(const std::string& group, const std::string& topic, const Receipt& receipt) {
  const Topic* owner = core_.state.topics().owner_of(receipt.address);
  if (owner == nullptr || owner->name != topic)
    throw Refusal(wire::Refusal::LEASE_LOST, "the receipt names no message of that topic");
  return pool(group, topic);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the pools.
void Leases::expire() {
  for (int done = 0; done < kDuePerTurn; ++done) {
    const auto due = agenda_.expiries.due(core_.host.now());
    if (!due) break;
    due->first->expire(due->second);
  }
}

void Leases::advance() {
  for (LeasePool* changed : std::exchange(agenda_.changed, {})) {
    if (!changed->advance()) pools_.erase(changed->names());
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the pool looks up only leases that it has just listed.
DemandConsumer::~DemandConsumer() {
  pool_.remove_consumer(holder_, parting_);
  const auto [group, topic] = pool_.names();
  if (parting_ != Dispatcher::Parting::for_good) core_.filters.keep_for_return(group, topic, std::move(wish_));
}

std::vector<Found> DemandConsumer::take(const Demand& demand) {
  if (!filter_ || !is_same_filter(*filter_, demand.filter)) {
    core_.catalog.require_usable(demand.filter);
    filter_.reset();
    wish_.reset();  // The old filter goes first, or the consumer would seem to differ from itself.
    const auto [group, topic] = pool_.names();
    Registration wish = core_.filters.want(group, topic, demand.filter);
    if (core_.filters.count(group, topic) > Filters::kMaxDiffering) {
      throw Refusal(wire::Refusal::CONFLICT,
                    fmt::format("a group's consumers can have at most {} different filters", Filters::kMaxDiffering));
    }
    wish_ = std::move(wish);
    filter_ = demand.filter;
  }
  return pool_.take(holder_, demand);
}

}  // namespace halfmq::broker
