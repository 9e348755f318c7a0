#pragma once

#include <map>
#include <set>
#include <string>

#include "broker/protocols/rocketmq/grpc/consuming.hpp"

namespace halfmq::broker::rocketmq::grpc {

// RocketMQ's MessagingService for one connection. It signs each call in, finds its client, and passes it to its
// handler.
class Service {
 public:
  static constexpr std::size_t kMaxClients = 1024;
  // Clients send a heartbeat every 10 to 30 s.
  static constexpr std::chrono::seconds kSilenceLimit{120};

  // `caller` and `streams` must outlive this.
  Service(Context context, Caller& caller, Streams& streams)
      : context_(std::move(context)), caller_(caller), streams_(streams), consuming_(context_) {}

  [[nodiscard]] static bool stores_messages(const Metadata& metadata);

  // Serves one message of a call. If it throws NotLoaded or TooSoon, it must be called again later.
  void serve(StreamId stream, const Metadata& metadata, std::string_view message);
  void refuse(StreamId stream, const Metadata& metadata, const CallError& error);
  // The client will send no more on this stream, and all that it has sent has been served.
  void half_closed(StreamId stream);
  void ended(StreamId stream, bool was_answered);

  // Call it after each round of calls. True if some work waits for the engine's progress.
  [[nodiscard]] bool follow_up();
  [[nodiscard]] std::size_t bytes_being_read() const { return context_.reads.bytes(); }

  // Takes all clients out of their groups. Call it before this is destroyed, unless the core is about to be too.
  void withdraw(Dispatcher::Parting parting);

 private:
  void dispatch(std::string_view method, const Call& call, std::string_view message);
  void sign_in(const Metadata& metadata);
  [[nodiscard]] Client& client_of(const Metadata& metadata);
  void remove(const Client& client, Dispatcher::Parting parting);
  void warn(const Metadata& metadata, std::string_view reason);

  Context context_;
  Caller& caller_;
  Streams& streams_;
  std::map<std::string, Client> clients_;
  Consuming consuming_;
  std::set<StreamId> served_;  // The calls that take one message, and have had it.
  std::set<std::string> warned_of_;
  Time next_sweep_;
};

}  // namespace halfmq::broker::rocketmq::grpc
