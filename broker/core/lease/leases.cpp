#include "broker/core/lease/leases.hpp"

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

std::vector<Found> DemandConsumer::take(const Demand& demand) {
  if (!filter_ || !is_same_filter(*filter_, demand.filter)) {
    core_.catalog.require_usable(demand.filter);
    wish_.reset();  // The old filter goes first, or the consumer would seem to differ from itself.
    const auto [group, topic] = pool_.names();
    wish_ = core_.filters.want(group, topic, demand.filter);
    filter_ = demand.filter;
  }
  return pool_.take(holder_, demand);
}

}  // namespace halfmq::broker
