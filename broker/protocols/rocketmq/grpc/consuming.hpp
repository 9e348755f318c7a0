#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker/protocols/rocketmq/common/receives.hpp"
#include "broker/protocols/rocketmq/grpc/client.hpp"
#include "broker/protocols/rocketmq/grpc/translate.hpp"

namespace halfmq::broker::rocketmq::grpc {

// The calls of one connection's consumers. Each handler answers its call, now or later, or throws a CallError or a
// Refusal.
class Consuming {
 public:
  explicit Consuming(Context& context)
      : context_(context), receives_(context.core.pull(), context.core.leases(), context.changed, context.has_room) {}

  void receive(const Call& call, const messaging::ReceiveMessage& request);
  void acknowledge(const Call& call, const messaging::AckMessage& request);
  void change_invisible_duration(const Call& call, const messaging::Held& request);
  void forward_to_dead_letters(const Call& call, const messaging::Held& request);

  // Answers a receive with the error, after a pause. Some clients would repeat it within 20 ms.
  void refuse_receive(StreamId stream, const CallError& error);
  // Call it when any stream has ended. Messages that have not reached their consumer go back, with no attempt counted.
  void ended(StreamId stream, bool was_answered);

  // Takes the client out of the topics that its settings no longer list.
  void follow_settings(Client& client, const messaging::Settings::Subscription& subscription);
  void leave(const Client& client, Dispatcher::Parting parting);
  // Call it when the connection has gone, before its clients leave.
  void give_back_unanswered();

  // Serves the receives that have been woken. True if some wait for the engine's progress.
  [[nodiscard]] bool resume() { return receives_.resume(); }

 private:
  struct Receiving {
    Receives::Consumer consumer;
    Receives::Serial serial{};
    std::uint64_t mark = 0;
    std::string attempt_id;
    bool has_messages = false;
    Registration pause;
  };
  struct Answered {
    std::string attempt_id;
    std::uint64_t mark = 0;
  };

  void announce(const Call& call, const messaging::ReceiveMessage& request);
  void answer(StreamId stream, const messaging::Resource& topic, std::optional<Duration> term,
              Receives::Received received);
  [[nodiscard]] LeasePool& pool_for(const Call& call, const messaging::Resource& group,
                                    const messaging::Resource& topic, const Receipt& receipt) const;
  void leave_if(const std::function<bool(const Receives::Consumer&)>& has_left, Dispatcher::Parting parting);
  void give_back(const Receives::Consumer& consumer, std::uint64_t mark) const;

  Context& context_;
  Receives receives_;
  std::map<StreamId, Receiving> receiving_;
  std::map<Receives::Consumer, Answered> answered_;  // Each consumer's last receive that took messages.
};

}  // namespace halfmq::broker::rocketmq::grpc
