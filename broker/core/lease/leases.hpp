// Delivery on demand: a consumer asks for messages when it wants some, and gets a lease on each.
#pragma once

#include <map>
#include <string>

#include "broker/core/lease/lease_pool.hpp"

namespace halfmq::broker {

// Owns the pools of all groups and topics.
class Leases {
 public:
  explicit Leases(PullFace& core) : core_(core) {}

  // The pool is valid until the next advance(), and then for as long as it has a consumer.
  [[nodiscard]] LeasePool& pool(const std::string& group, const std::string& topic);
  // The pool in which a receipt of that group can be settled. Throws a Refusal if the message is not of that topic.
  [[nodiscard]] LeasePool& pool_of(const std::string& group, const std::string& topic, const Receipt& receipt);

  // Call the first before the Dispatcher delivers, and the second after it.
  void expire();
  void advance();
  [[nodiscard]] Time next_deadline() const { return agenda_.changed.empty() ? agenda_.expiries.next() : Time{}; }

 private:
  PullFace& core_;
  LeaseAgenda agenda_;
  std::map<std::pair<std::string, std::string>, LeasePool> pools_;
};

// One client's membership of a group, for one topic. It lasts as long as this object, which must not outlive the core.
class DemandConsumer {
 public:
  // Throws a Refusal if a name is wrong.
  DemandConsumer(PullFace& core, Leases& leases, const std::string& group, const std::string& topic)
      : core_(core), pool_(leases.pool(group, topic)), holder_(pool_.add_consumer()) {}
  DemandConsumer(const DemandConsumer&) = delete;
  DemandConsumer& operator=(const DemandConsumer&) = delete;
  ~DemandConsumer();

  // As LeasePool::take(). From now on, the group skips no message that the demand's filter takes.
  [[nodiscard]] std::vector<Found> take(const Demand& demand);
  [[nodiscard]] LeasePool& pool() { return pool_; }

  // Without this call it is lost, which counts as a failed attempt at the messages that it was working on.
  void set_parting(Dispatcher::Parting parting) { parting_ = parting; }

 private:
  PullFace& core_;
  LeasePool& pool_;
  LeasePool::Holder holder_;
  Dispatcher::Parting parting_ = Dispatcher::Parting::lost;
  std::optional<record::Terms> filter_;
  Registration wish_;
};

}  // namespace halfmq::broker
