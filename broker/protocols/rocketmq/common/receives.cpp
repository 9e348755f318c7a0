#include "broker/protocols/rocketmq/common/receives.hpp"

#include <fmt/format.h>

namespace halfmq::broker::rocketmq {

namespace {

constexpr std::size_t kMaxLogged = 16;

}  // namespace

Receives::Serial Receives::start(const Consumer& consumer, Demand demand, Duration patience, Then then) {
  if (requests_.size() >= kMaxParked || (consumers_.size() >= kMaxConsumers && !consumers_.contains(consumer))) {
    throw Refusal(wire::Refusal::UNAVAILABLE,
                  fmt::format("a connection may have {} consumers, and as many requests waiting", kMaxParked));
  }
  auto& [names, member] = *consumers_.try_emplace(consumer, core_, leases_, consumer.group, consumer.topic).first;
  const Serial serial{++started_};
  requests_[serial] = {&names, &member, std::move(demand), core_.host.now() + patience, std::move(then)};
  woken_.insert(serial);
  return serial;
}

void Receives::cancel(Serial serial) {
  requests_.erase(serial);
  woken_.erase(serial);
}

void Receives::end(Serial serial, Received received) {
  const Then then = std::move(requests_.at(serial).then);
  cancel(serial);
  then(std::move(received));
}

bool Receives::resume() {
  std::vector<Serial> loading;
  while (!woken_.empty() && has_room_()) {
    const auto request = requests_.find(woken_.extract(woken_.begin()).value());
    std::optional<Received> received;
    try {
      received = attempt(request->first, request->second);
    } catch (const NotLoaded&) {
      loading.push_back(request->first);
    } catch (const Refusal& refusal) {
      received = {.refusal = refusal};
      // Clients only write this to their own logs, and go on trying.
      if (logged_.size() < kMaxLogged && logged_.insert(refusal.what()).second) {
        core_.host.warn(fmt::format("a RocketMQ consumer of group {} is not served: {}", request->second.names->group,
                                    refusal.what()));
      }
    }
    if (received) end(request->first, std::move(*received));
  }
  woken_.insert(loading.begin(), loading.end());
  return !loading.empty();
}

std::optional<Receives::Received> Receives::attempt(Serial serial, Request& request) {
  request.wait.reset();
  request.alarm.reset();
  const std::vector<Found> found = request.consumer->take(request.demand);
  if (!found.empty()) {
    Received received{.group = core_.catalog.existing_group(request.names->group).id};
    const Topic& topic = core_.catalog.existing_topic(request.names->topic);
    for (const Found& message : found) received.messages.push_back(listing_of(core_.state, topic, message));
    return received;
  }
  // A pool gets messages only while somebody waits, so even a request with no patience waits for one turn.
  if (std::exchange(request.has_waited, true) && core_.host.now() >= request.deadline) return Received{};

  const auto wake = [this, serial] {
    woken_.insert(serial);
    changed_();
  };
  request.wait = request.consumer->pool().wait(request.demand.limits.messages, wake);
  request.alarm = core_.long_polls.until(LongPolls::kNothing, request.deadline, wake);
  return std::nullopt;
}

void Receives::leave_if(const std::function<bool(const Consumer&)>& has_left, Dispatcher::Parting parting) {
  for (auto request = requests_.begin(); request != requests_.end();) {
    const auto current = request++;
    if (has_left(*current->second.names)) end(current->first, {});
  }
  for (auto& [names, consumer] : consumers_) {
    if (has_left(names)) consumer.set_parting(parting);
  }
  std::erase_if(consumers_, [&](const auto& consumer) { return has_left(consumer.first); });
}

}  // namespace halfmq::broker::rocketmq
