// The simulator's RocketMQ clients. They behave as Java's do: the producer resends under the same client id, and the
// consumer keeps its offsets across connections.
#pragma once

#include "tests/simulator/actors.hpp"
#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {

inline constexpr auto kRocketTopic = "rockets";
inline constexpr auto kRocketGroup = "pullers";

// Records what the RocketMQ clients have done, by message body. A check that fails throws a Violation.
class RocketAudit {
 public:
  struct Sent {
    std::optional<bool> commits;  // Set once the local transaction has run, and from the start for a plain send.
    bool must_arrive = false;
    std::string delivered_as;
    bool is_handled = false;
    bool is_handled_on_demand = false;
  };

  [[nodiscard]] Sent& operator[](const std::string& body) { return sent_[body]; }
  [[nodiscard]] std::size_t messages() const { return sent_.size(); }

  void delivered(const WireRecord& record);
  void require_complete() const;

  std::map<std::string, Tick>
      acknowledged;  // When the gRPC group's acknowledgement of a message was confirmed, by its id.

 private:
  std::map<std::string, Sent> sent_;
};

class RocketProducerActor {
 public:
  RocketProducerActor(World& world, RocketAudit& audit) : world_(world), audit_(audit), client_(world.sim) {}

  void act();
  void drop() { client_.drop(); }
  [[nodiscard]] bool is_idle() const { return sends_.empty(); }

 private:
  struct Send {
    std::string body;
    bool is_half = false;
    std::optional<int> request;
  };

  void post(Send& send);
  // Returns false if the message has to be sent again.
  [[nodiscard]] bool take_answer(const Send& send, const WireFrame& answer);
  void end(std::int64_t address, const std::string& body, Ending ending, bool is_checked);

  World& world_;
  RocketAudit& audit_;
  SimRocketMq client_;
  std::list<Send> sends_;
  std::int64_t attempts_ = 0;
};

// A pull consumer. Several read one queue at once, as real ones do for a while after each rebalance.
class RocketConsumerActor {
 public:
  RocketConsumerActor(World& world, RocketAudit& audit, const std::string& id)
      : world_(world), audit_(audit), client_(world.sim, id) {
    client_.drop();
  }

  void act();
  void drop() { client_.drop(); }
  // Simulates a restart of the consumer's process, which loses all its state.
  void restart();

 private:
  struct Held {
    WireRecord record;
    std::optional<int> send_back;
  };

  struct QueueReader {
    std::string topic;
    std::optional<std::int64_t> next;
    std::optional<int> request;  // The pending request: a query for the starting offset, or a pull.
    std::map<std::int64_t, Held> held;
  };

  void take_answer(QueueReader& queue, const WireFrame& answer);
  // Returns true once the message has been handled or sent back.
  [[nodiscard]] bool work_on(Held& held);
  void ask(QueueReader& queue);

  World& world_;
  RocketAudit& audit_;
  SimRocketMq client_;
  std::array<QueueReader, 2> queues_{{{kRocketTopic}, {std::string("%RETRY%") + kRocketGroup}}};
};

}  // namespace halfmq::test
