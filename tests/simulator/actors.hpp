// The simulator's clients. None waits for the broker: each posts requests, and takes what has come when it next acts.
#pragma once

#include <list>
#include <random>

#include "tests/simulator/transcript.hpp"

namespace halfmq::test {

// The simulator's seeded source of random choices.
class Luck {
 public:
  explicit Luck(std::uint32_t seed) : engine_(seed) {}
  [[nodiscard]] std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(engine_() % limit); }
  [[nodiscard]] bool one_in(std::size_t count) { return below(count) == 0; }
  [[nodiscard]] std::mt19937& engine() { return engine_; }

 private:
  std::mt19937 engine_;
};

// What all actors share.
struct World {
  SimBroker& sim;
  Luck luck;
  Transcript transcript;
  Duration skew{};    // How far a node's clock can be behind `sim`'s, and so how early a failover can end a delay.
  bool calm = false;  // Once set, actors begin no new work and cause no failures.
};

// Sends, prepares and decides at random, answers checks, and resends its calls after a reconnect.
class ProducerActor : public SimConnection {
 public:
  explicit ProducerActor(World& world) : SimConnection(world.sim), world_(world) { drop(); }

  void act();
  [[nodiscard]] bool is_idle() const { return calls_.empty(); }

 private:
  struct Call {
    wire::Request request;
    TxnId id;
    std::optional<std::uint64_t> number;  // The call's number on the current connection, once it has been posted.
    Tick made = 0;
  };

  [[nodiscard]] bool is_greeted();
  void begin();
  void answer_checks();
  void take_answer(const Call& call, const wire::Response& answer);
  void report(SimTxn& txn);

  World& world_;
  std::optional<std::uint64_t> hello_;
  TxnId last_;
  std::list<Call> calls_;
  std::vector<wire::Request> answered_;
};

// A member of a group, which acknowledges or fails its deliveries at random times.
class ConsumerActor : public SimConnection {
 public:
  // On each act(), a held delivery is settled with a chance of one in `sloth`.
  ConsumerActor(World& world, std::string group, std::uint32_t sloth)
      : SimConnection(world.sim), world_(world), group_(std::move(group)), sloth_(sloth) {
    drop();
  }

  [[nodiscard]] static wire::Request subscription(const std::string& group);
  void act();

 private:
  void settle(const wire::Delivery& delivery, std::uint64_t group_id);

  World& world_;
  std::string group_;
  std::uint32_t sloth_;
  std::uint64_t subscribe_ = 0;
  Tick joined_ = 0;
  std::vector<wire::Delivery> held_;
  std::map<std::uint64_t, wire::Delivery> acknowledgements_;
};

}  // namespace halfmq::test
