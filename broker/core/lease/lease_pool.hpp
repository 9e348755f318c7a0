#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/pull/face.hpp"

namespace halfmq::broker {

class LeasePool;

inline constexpr Duration kLongestLease = std::chrono::hours(12);

// One request for messages.
struct Demand {
  record::Terms filter;
  ScanLimits limits;
  // How long the messages stay leased. Without it, they stay leased until their consumer leaves.
  std::optional<Duration> term;
  std::uint64_t mark = 0;  // Tells these leases from earlier and later ones of the same messages.
  // A group that is new to the topic starts at its oldest message, even if that is older than kYoungQueue.
  bool starts_at_oldest = false;
};

// Names one delivery of a message.
struct Receipt {
  GroupId group{};
  Address address{};
  std::uint64_t mark = 0;
};

// What the pools have left for Leases::advance() to do.
struct LeaseAgenda {
  Timers<std::pair<LeasePool*, Address>> expiries;
  std::vector<LeasePool*> changed;
};

// Serves the consumers of one group that take messages from one topic on demand, each under a lease of its own.
//
// To the Dispatcher, the pool is one member, which has room only while some consumer waits. So order, retries and
// progress are the same as for any member.
//
//   Feed -> deliver() -> unclaimed -> take() -> leased -> acknowledged, or failed and back in the Feed
//
// A lease is recorded only if it is extended, or outlasts the pool's last consumer. The messages of other leases are
// delivered again at once after a restart.
class LeasePool final : private Recipient {
 public:
  static constexpr std::uint32_t kMaxLeases = 100'000;
  // A consumer that has never heard of a delivery would hold it for ever, so no lease is renewed for longer than this.
  static constexpr Duration kLongestRenewal = std::chrono::hours(3);
  // While filters differ, this many messages can wait for a consumer that wants them. Then the topic stops.
  static constexpr std::size_t kMaxUnclaimed = 1000;

  enum class Holder : std::uint64_t {};  // Stands for one consumer.

  LeasePool(PullFace& core, LeaseAgenda& agenda, std::string group, std::string topic)
      : core_(core), agenda_(agenda), group_name_(std::move(group)), topic_name_(std::move(topic)) {}
  LeasePool(const LeasePool&) = delete;
  LeasePool& operator=(const LeasePool&) = delete;
  ~LeasePool() override = default;

  [[nodiscard]] std::pair<std::string, std::string> names() const { return {group_name_, topic_name_}; }

  // ---- For consumers. Of these, only take() writes records. ----

  [[nodiscard]] Holder add_consumer();
  // Ends the leases that were renewed for this consumer.
  void remove_consumer(Holder holder, Dispatcher::Parting parting);
  // Leases the unclaimed messages that the demand's filter takes, and may return none. It creates the group and the
  // topic on first use. May throw a Refusal or NotLoaded.
  [[nodiscard]] std::vector<Found> take(Holder holder, const Demand& demand);
  // After a take() that returned nothing: asks for that many messages, and calls `wake` once when some have come.
  [[nodiscard]] Registration wait(std::size_t messages, std::function<void()> wake);
  // The messages that were taken with this mark have not reached their consumer, so no attempt is counted.
  void give_back(std::uint64_t mark);

  // ---- By receipt. Each throws a Refusal with the code LEASE_LOST if the delivery is over. ----

  // This one also works after the lease has ended, unless another consumer has the message.
  void acknowledge(const Receipt& receipt);
  // The lease now ends `term` from now, and the message is not delivered before that even after a restart.
  void extend(const Receipt& receipt, Duration term);
  // Schedules a retry after `delay` or the group's back-off, or after the last attempt makes a dead letter.
  void fail(const Receipt& receipt, std::optional<Duration> delay);
  void give_up(const Receipt& receipt);
  // The message's bytes are damaged, and it was not sent. This one does nothing if the delivery is over.
  void withhold(const Receipt& receipt);

  // ---- For Leases::advance(). ----

  // Has advance() called soon.
  void note_change();
  void expire(Address address);
  // Wakes the consumers that there are messages for. Returns false if there are no consumers, and the pool can go.
  [[nodiscard]] bool advance();

 private:
  struct Unclaimed {
    Address address{};
    std::uint32_t attempt = 0;
  };
  struct Lease {
    std::uint64_t mark = 0;
    std::uint64_t serial = 0;
    std::uint32_t attempt = 0;
    Holder renewed_for{};  // Zero if it has a fixed term.
    Time deadline;
    bool is_blameless = false;  // Its expiry counts as no attempt.
    Timers<std::pair<LeasePool*, Address>>::Timer timer;
  };
  struct Waiter {
    std::size_t messages = 0;  // Zero once it has been woken.
    std::uint64_t seen = 0;    // The number of arrivals when it last looked.
    std::function<void()> wake;
  };

  [[nodiscard]] bool is_ready() override;
  void deliver(const Delivery& delivery, std::uint32_t source) override;
  void evicted(const std::string& reason) override;
  // Until advance() has ended its leases, a pool keeps its group and its topic from being deleted.
  [[nodiscard]] std::size_t consumers() const override { return std::max<std::size_t>(consumers_, 1); }
  void introduce(wire::Groups::Member& member) const override {
    member.set_name("all RocketMQ consumers of " + topic_name_);
  }

  void join(const Demand& demand);
  void follow_filters(const record::Terms& own);
  // Drops a message that has been settled meanwhile, or that has had all its attempts. False if it is still to deliver.
  bool drop_if_spent(const Unclaimed& message);
  void set_deadline(Address address, Lease& lease, Time deadline);
  [[nodiscard]] std::vector<Address> oldest_first(const std::function<bool(const Lease&)>& is_wanted) const;
  [[nodiscard]] Lease* find_lease(const Receipt& receipt);
  [[nodiscard]] Lease& lease_of(const Receipt& receipt);
  // Ends the lease. `record` may write what becomes of the message, and is not called if that is settled.
  void end_lease(Address address, std::string_view error, const std::function<void(const FailedAttempt&)>& record);
  void wake(Waiter& waiter);
  [[nodiscard]] const Progress& progress() const { return group_->progress.at(topic_->id()); }

  PullFace& core_;
  LeaseAgenda& agenda_;
  std::string group_name_;
  std::string topic_name_;
  const Group* group_ = nullptr;  // This and the topic are set while the pool is a member.
  const Topic* topic_ = nullptr;
  std::size_t consumers_ = 0;
  std::uint64_t serial_ = 0;
  std::uint64_t arrivals_ = 0;
  std::deque<Unclaimed> unclaimed_;
  boost::unordered_flat_map<Address, Lease> leases_;
  std::list<Waiter> waiters_;
  std::size_t awaited_ = 0;  // The sum of the waiters' messages.
  bool has_changed_ = false;
};

}  // namespace halfmq::broker
