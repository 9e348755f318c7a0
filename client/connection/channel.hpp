#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <optional>

#include "client/connection/call_table.hpp"
#include "client/connection/link.hpp"
#include "client/connection/process_owner.hpp"
#include "halfmq/connection.hpp"
#include "proto/limits.hpp"

namespace halfmq::client {

// Passes the line to the application's logger, as printable text.
void log(const ConnectionOptions& options, LogLevel level, std::string_view line);

// Makes calls to the broker across reconnects: a call is resent, if its CallKind allows, until it is answered or its
// deadline passes. Thread-safe. Replies and events run on the network thread, with no lock held.
class Channel final : private Link::Owner {
 public:
  // Callbacks for the channel's owner. Each is optional.
  struct Events {
    std::function<void(wire::Hello&)> greeting;
    std::function<void(const wire::Welcome&)> welcomed;
    std::function<void()> connected;  // Calls made from here on follow the resent ones.
    std::function<void()> disconnected;
    std::function<void(wire::Response&)> pushed;  // A delivery, a check or a command.
    std::function<void()> caught_up;              // No more pushes for now, or the time of wake_at() has come.
    bool needs_consent = false;                   // The client has started only once the owner calls note_consent().
  };

  // What start() does when the limits on pending calls are reached.
  enum class WhenFull : std::uint8_t {
    refuse,
    wait,
    // Exceeds the limits. For verdicts and acknowledgements, which free resources and are bounded by other limits.
    admit,
  };

  struct Terms {
    CallKind kind = CallKind::repeatable;
    WhenFull when_full = WhenFull::wait;
    std::optional<Clock::time_point> deadline;  // By default, the connection's timeout from now.
  };

  Channel(ConnectionOptions options, Events events,
          std::chrono::milliseconds heartbeat_interval = wire::kHeartbeatInterval);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() override { close(); }

  [[nodiscard]] const ConnectionOptions& options() const { return options_; }

  [[nodiscard]] const ProcessOwner& owner() const { return owner_; }

  // Blocks until the client has started. Unless the options require the broker, it also succeeds if that is down.
  Status open();
  // Waits until the first connection has been welcomed, and any consent given. Fails at once if the client is refused.
  Status await_start(Clock::time_point deadline);
  [[nodiscard]] bool has_started() const { return has_started_; }

  // Takes the broker's answer to the request that the owner's work depends on, such as its subscription. After a
  // refusal, the channel counts as refused until the next success.
  void note_consent(const Status& answer);
  // Like note_consent(), for a request that each connection makes anew. After a refusal, it reconnects.
  void note_consent_or_reconnect(const Status& answer);

  // If this succeeds, `reply` is called exactly once; if it fails, never.
  Status start(wire::Request& request, const Terms& terms, Reply reply);
  Result<wire::Response> call(wire::Request& request, const Terms& terms);

  // Turns an asynchronous call into a blocking one. `begin` takes a callback for a T, and returns a Status.
  template <class T, class Begin>
  T await(Begin begin) {
    if (auto status = may_block(); !status) return status.error();
    const auto promise = std::make_shared<std::promise<T>>();
    auto future = promise->get_future();
    if (const Status status = begin([promise](T result) { promise->set_value(std::move(result)); }); !status) {
      return status.error();
    }
    return future.get();
  }

  // Fails on the network thread, where waiting for an answer would wait for ever, and in a forked child.
  Status may_block() const;

  // Waits until every call made so far has finished, and its reply callback has returned.
  Status flush(Clock::time_point deadline);
  [[nodiscard]] bool idle();

  // Fails if the client is closed or refused, or the broker is out of reach at the moment.
  Status connection_status();
  [[nodiscard]] ClientStatus status();
  void count(std::uint64_t Statistics::* what, std::uint64_t more = 1);

  // Asks for the event caught_up by that time.
  void wake_at(Clock::time_point time);

  void log(LogLevel level, const std::string& line) const { client::log(options_, level, line); }
  void warn(const std::string& line) const { log(LogLevel::warning, line); }

  // Fails the pending calls and all later ones. Must not be called from the network thread.
  void close();

 private:
  struct Flush {
    std::uint64_t before_serial;
    std::size_t unfinished;
  };

  wire::Hello hello() override;
  void connected(const wire::Welcome& welcome) override;
  void disconnected(const Error& cause) override;
  void fill(std::string& out) override;
  void received(wire::Response response) override;
  void caught_up() override;
  void alarm() override;

  // The next three require `mutex_` to be held.
  [[nodiscard]] Status standing() const;
  [[nodiscard]] bool has_room(std::size_t bytes) const;
  [[nodiscard]] Error unavailable() const;
  void refuse(const Error& cause);
  void finish(const Call& call, Result<wire::Response> result);
  void abandon(const std::vector<Call>& calls, const Error& cause);

  ProcessOwner owner_;
  ConnectionOptions options_;
  Events events_;
  std::vector<wire::Endpoint> servers_;
  std::atomic<std::uint64_t> next_call_ = Link::kFirstFreeCall;

  std::mutex mutex_;
  std::condition_variable changed_;
  CallTable calls_;
  std::uint64_t admitted_ = 0;
  std::size_t unfinished_ = 0;  // Calls whose reply callbacks have not returned.
  std::list<Flush> flushes_;
  Clock::time_point alarm_at_ = kNoDeadline;
  Clock::time_point wake_at_ = kNoDeadline;
  Statistics statistics_;
  std::optional<Error> last_failure_;
  std::optional<Error> refusal_;  // Of a connection. It stands until one is welcomed, through any other failures.
  std::optional<Status> consent_;
  std::atomic<bool> has_started_ = false;
  bool connected_ = false;
  bool was_connected_ = false;
  bool closed_ = false;

  std::once_flag closing_;
  Link link_;
};

// A heartbeat interval that is short enough to keep `lease` renewed.
[[nodiscard]] inline std::chrono::milliseconds heartbeat_for(std::chrono::milliseconds lease) {
  return std::clamp<std::chrono::milliseconds>(lease / 4, std::chrono::milliseconds(10), wire::kHeartbeatInterval);
}

// Returns the text of the exception that is being handled. Call it only inside a catch block.
[[nodiscard]] std::string describe_current_exception();

}  // namespace halfmq::client
