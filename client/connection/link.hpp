#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "client/connection/call_table.hpp"
#include "halfmq/connection.hpp"
#include "proto/endpoint.hpp"
#include "proto/wire.pb.h"

namespace halfmq::client {

// Keeps a connection to the broker open, on a thread of its own: it connects, says Hello, sends heartbeats and
// reconnects. In a cluster it finds the leader, and moves when another node takes over.
class Link {
 public:
  // The link's callbacks. They run on the link's thread.
  class Owner {
   public:
    virtual ~Owner() = default;
    [[nodiscard]] virtual wire::Hello hello() = 0;
    virtual void connected(const wire::Welcome& welcome) = 0;
    // A connection, or an attempt at one, has ended. The link tries again, with back-off.
    virtual void disconnected(const Error& cause) = 0;
    // Appends frames that should be sent now.
    virtual void fill(std::string& out) = 0;
    // May throw wire::MalformedFrame.
    virtual void received(wire::Response response) = 0;
    // Every response from one read has been passed to received().
    virtual void caught_up() = 0;
    virtual void alarm() = 0;
  };

  // Call numbers from this one up are the owner's.
  static constexpr std::uint64_t kFirstFreeCall = 2;

  Link(Owner& owner, std::vector<wire::Endpoint> servers, std::chrono::milliseconds heartbeat_interval);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  // Starts the thread. Throws if the options' TLS authorities cannot be read.
  void start(const ConnectionOptions& options);
  // Closes the connection and ends the thread. Must not be called from that thread.
  void stop();

  // These are thread-safe.
  void send_soon();
  void set_alarm(Clock::time_point time);  // Replaces any earlier alarm.
  void reconnect(Error cause);
  [[nodiscard]] bool on_own_thread() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace halfmq::client
