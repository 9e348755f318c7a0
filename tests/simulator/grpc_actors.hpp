// The simulator's gRPC clients. They share their topic with the remoting clients.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tests/simulator/rocketmq_actors.hpp"
#include "tests/support/sim_grpc.hpp"

namespace halfmq::test {

inline constexpr auto kGrpcGroup = "leasers";

// It resends under the same message id. Like Go's, it does not say which verdicts answer a check, and its checker
// guesses "rolled back" for a local transaction that has not run yet.
class GrpcProducerActor {
 public:
  GrpcProducerActor(World& world, RocketAudit& audit) : world_(world), audit_(audit), client_(world.sim, "producer") {
    client_.topic = kRocketTopic;
    client_.drop();
  }

  void act();
  void drop() { client_.drop(); }
  [[nodiscard]] bool is_idle() const { return sends_.empty(); }

 private:
  struct Send {
    std::string body;
    bool is_half = false;
    std::optional<int> stream;
    std::string transaction;  // Set once the half is stored, and the local transaction has committed.
  };

  void answer_checks();
  // These return true once the send needs nothing more.
  [[nodiscard]] bool go_on(Send& send);
  [[nodiscard]] bool take_answer(Send& send, const GrpcReply& answer);

  World& world_;
  RocketAudit& audit_;
  SimGrpc client_;
  std::list<Send> sends_;
  std::set<std::string> guessed_;
};

// A push consumer, or with an invisible time a simple one. It keeps its receipts across connections.
class GrpcConsumerActor {
 public:
  GrpcConsumerActor(World& world, RocketAudit& audit, std::optional<Duration> invisible)
      : world_(world), audit_(audit), client_(world.sim, invisible ? "simple" : "pushed"), invisible_(invisible) {
    client_.drop();
  }

  void act();
  void drop() { client_.drop(); }

 private:
  void take_messages(const GrpcReply& answer);

  World& world_;
  RocketAudit& audit_;
  SimGrpc client_;
  std::optional<Duration> invisible_;
  std::optional<int> receive_;
  Tick asked_ = 0;
  std::list<messaging::Message> held_;
  std::map<int, std::string> acknowledgements_;  // The ids of their messages.
};

}  // namespace halfmq::test
