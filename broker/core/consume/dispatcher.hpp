#pragma once

#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "broker/core/common/catalog.hpp"
#include "broker/core/common/journal.hpp"
#include "broker/core/consume/broadcasts.hpp"
#include "broker/core/consume/failures.hpp"
#include "broker/core/consume/membership.hpp"
#include "broker/core/consume/offset_epochs.hpp"
#include "broker/core/consume/pullers.hpp"

namespace halfmq::broker {

// Hands messages to the members of groups, and decides what their acknowledgements and failures mean.
//
// A member holds a message from its delivery until it acknowledges it, fails it, or leaves. One lease covers all that
// it holds. Who holds what is not recorded: after a restart, whatever is unsettled is delivered again.
class Dispatcher {
 public:
  using Acknowledgements = google::protobuf::RepeatedPtrField<wire::Acknowledge>;

  enum class Parting : std::uint8_t {
    for_good,
    sent_away,
    // Counts as a failed attempt at the messages that the member was working on. Otherwise a message that kills its
    // consumer would be delivered for ever. They are redelivered without back-off, since they are probably innocent.
    lost,
  };

  // The kinds of consumer: the SDK's members, those that a LeasePool serves, and those that pull by offset.
  enum class Kind : std::uint8_t { member, on_demand, puller };

  Dispatcher(Journal& journal, Catalog& catalog, Failures& failures, OffsetEpochs& epochs, Matcher& matcher,
             Traffic& traffic, Host& host)
      : journal_(journal),
        state_(journal.state()),
        catalog_(catalog),
        failures_(failures),
        epochs_(epochs),
        matcher_(matcher),
        traffic_(traffic),
        host_(host),
        broadcasts_(state_.groups(), host) {}

  // ---- Members, in dispatcher.cpp ----

  // Creates the group and the topics on first use. May throw a Refusal or NotLoaded.
  [[nodiscard]] GroupId join(Recipient& recipient, const wire::Subscribe& request);
  // For a LeasePool, which keeps its own leases. The group must read the topic already.
  void join_on_demand(Recipient& pool, const Group& group, const Topic& topic, std::uint32_t credit);

  // These do nothing if the recipient is not a member.
  void renew(Recipient& recipient);
  void resume(Recipient& recipient);
  void set_credit(Recipient& recipient, std::uint32_t credit);
  void leave(Recipient& recipient, Parting parting);

  // Evicts the group's members, or just those that read `only`. They drop the messages not yet begun, and reconnect.
  void evict(const Group& group, const Topic* only, const std::string& reason);
  // Call this when the group has been resumed, has another filter, or has had messages reopened or unblocked.
  void reconsider(const Group& group);

  void react_to(const Effects& effects);

  void renew_all();
  void expire_leases();
  // Delivers what can be delivered. `grown` are the topics with new messages since the last call.
  void deliver(const std::vector<TopicId>& grown);
  [[nodiscard]] Time next_deadline() const;

  // Null if the group has no member that reads the topic.
  [[nodiscard]] const Subscription* subscription(TopicId topic, GroupId group) const;
  // A group has one kind of consumer at a time. A committed offset would settle messages that others hold, and
  // RocketMQ's consumers change the filter that the SDK's rely on.
  [[nodiscard]] std::optional<Kind> kind_in(const Group& group) const;
  // Throws a Refusal if the group has consumers of another kind.
  void require_kind(const Group& group, Kind kind) const;
  [[nodiscard]] Registration add_puller(const Group& group, TopicId topic);

  // These cover all kinds.
  [[nodiscard]] std::size_t consumers(const Group& group, TopicId topic) const;
  [[nodiscard]] const Group* any_reader_of(TopicId topic) const;

  // ---- Acknowledgements and failures, in settlement.cpp ----

  // Settles each message unless another member holds it, so an acknowledgement can follow a reconnect.
  // Returns the addresses that it left alone.
  [[nodiscard]] std::vector<Address> acknowledge(Recipient& recipient, const wire::Acknowledge& request);

  // Schedules a retry, or after the last attempt makes a dead letter. Throws a Refusal unless `recipient` holds it.
  void fail(Recipient& recipient, const wire::Fail& request);

  // Has a message that the member holds delivered again, once any retry that has been recorded for it is due.
  void give_back(Recipient& recipient, Address address);
  // The message's bytes are damaged, and it was not sent. It stays unsettled, and is tried again much later.
  void withhold(Recipient& recipient, Address address);
  // For a batch whose own record settles messages. Call require_held() before writing the record: it throws a Refusal
  // unless each message is held by the consumer named with it. Call settled_by_batch() afterwards.
  void require_held(const Acknowledgements& acknowledgements) const;
  void settled_by_batch(const Acknowledgements& acknowledgements);

 private:
  void assign(Member& member, const std::vector<const Topic*>& topics);
  void offer_room(Member& member);
  [[nodiscard]] bool deliver_one(Subscription& subscription, Time now);
  void end_round(Subscription& subscription);

  [[nodiscard]] Member* member_of(Recipient& recipient, GroupId group);
  [[nodiscard]] Member* holder_of(GroupId group, Address address) const;
  // Takes the message from the member and returns its Hold, or nothing if the member did not hold it.
  std::optional<Hold> release(Member& member, Address address);
  void record_failure(const Hold& hold, Address address, const wire::Fail& failure);

  Journal& journal_;
  const State& state_;
  Catalog& catalog_;
  Failures& failures_;
  OffsetEpochs& epochs_;
  Matcher& matcher_;
  Traffic& traffic_;
  Host& host_;
  Broadcasts broadcasts_;
  Pullers pullers_;
  Timers<Recipient*> leases_;
  Timers<SubscriptionId> retry_timers_;
  std::map<Recipient*, Member> members_;
  std::map<SubscriptionId, Subscription> subscriptions_;
  std::set<SubscriptionId> to_serve_;
  std::uint64_t delivered_ = 0;
  int budget_ = 0;  // How many more messages this turn may look at.
  bool has_more_ = false;
};

}  // namespace halfmq::broker
