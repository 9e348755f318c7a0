#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/core/lease/leases.hpp"
#include "broker/protocols/rocketmq/codec/listing.hpp"

namespace halfmq::broker::rocketmq {

// One connection's requests for messages on demand: gRPC's receives, or remoting's pops. A request that finds nothing
// is parked until messages arrive or its time is up.
class Receives {
 public:
  static constexpr std::size_t kMaxConsumers = 16'384;
  static constexpr std::size_t kMaxParked = 16'384;

  struct Consumer {
    std::string client;
    std::string group;
    std::string topic;

    friend auto operator<=>(const Consumer&, const Consumer&) = default;
  };
  // With neither messages nor a refusal, the time is up.
  struct Received {
    std::vector<Listing> messages;
    GroupId group{};
    std::optional<Refusal> refusal;
  };
  using Then = std::function<void(Received)>;
  enum class Serial : std::uint64_t {};

  // `changed` asks for a call of resume(). Requests wait while `has_room` says that the output cannot take messages.
  Receives(PullFace& core, Leases& leases, std::function<void()> changed, std::function<bool()> has_room)
      : core_(core), leases_(leases), changed_(std::move(changed)), has_room_(std::move(has_room)) {}

  // `then` is called once, from a later resume() or leave_if(), unless the request is cancelled. May throw a Refusal.
  Serial start(const Consumer& consumer, Demand demand, Duration patience, Then then);
  void cancel(Serial serial);

  // Retries the requests that have been woken. True if some wait for the engine's progress.
  [[nodiscard]] bool resume();

  // Takes those consumers out of their groups, and ends their requests.
  void leave_if(const std::function<bool(const Consumer&)>& has_left, Dispatcher::Parting parting);

 private:
  struct Request {
    const Consumer* names = nullptr;
    DemandConsumer* consumer = nullptr;
    Demand demand;
    Time deadline;
    Then then;
    Registration wait;
    Registration alarm;
    bool has_waited = false;
  };

  // Nothing if the request has been parked. May throw NotLoaded.
  [[nodiscard]] std::optional<Received> attempt(Serial serial, Request& request);
  void end(Serial serial, Received received);

  PullFace& core_;
  Leases& leases_;
  std::function<void()> changed_;
  std::function<bool()> has_room_;
  std::map<Consumer, DemandConsumer> consumers_;
  std::map<Serial, Request> requests_;
  std::set<Serial> woken_;  // A subset of the requests.
  std::uint64_t started_ = 0;
  std::set<std::string> logged_;  // Refusals.
};

}  // namespace halfmq::broker::rocketmq
