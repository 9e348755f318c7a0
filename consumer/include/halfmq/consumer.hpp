#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include "halfmq/database.hpp"
#include "halfmq/outbox.hpp"
#include "halfmq/receiver.hpp"

namespace halfmq {

struct DedupOptions {
  // Returns a message's dedup key, of 1 to 1,024 bytes. Messages of a topic that have the same key take effect once for
  // the group. By default, a message is identified by its id and by its dedup ids.
  std::function<std::string(const ReceivedMessage&)> key{};

  // Up to this many messages that are waiting share one database transaction, and so one sync. Each has a savepoint,
  // and one that fails undoes no other.
  std::uint32_t batch = 1;

  TransactOptions transact{};
  Retention retention{};

  // If true, a key takes effect once across all of the group's topics, rather than once in each.
  bool across_topics = false;
};

// Runs a handler for each message, on `concurrency` threads of its own.
//
// A handler that returns has its message acknowledged. One that throws has it retried with back-off, and dead-lettered
// after the group's last attempt. It can choose otherwise by throwing RetryAfter or Reject.
class Consumer {
 public:
  // At least once: `handler(message)` may see a message again.
  template <class Handler>
  static Result<Consumer> subscribe(ConsumerOptions options, Handler handler) {
    require_no_value<std::invoke_result_t<Handler&, const ReceivedMessage&>>();
    return start(std::move(options), std::move(handler));
  }

  // Once in the database: `handler(connection, message, outbox)` runs inside a transaction that also records the
  // message's key, and is not called for a key that is recorded already. What it publishes is delivered if and only if
  // that transaction commits.
  //
  // The handler may run again after a rollback, so it should have no effect outside the database and the outbox. It
  // must not commit or roll back. While the database or the broker is out of reach, messages wait and lose no attempts.
  template <class Adapter, class Handler>
  static Result<Consumer> subscribe(ConsumerOptions options, const std::shared_ptr<Adapter>& database, Handler handler,
                                    DedupOptions dedup = {}) {
    using Connection = typename Adapter::Connection;
    require_no_value<std::invoke_result_t<Handler&, Connection&, const ReceivedMessage&, Outbox&>>();
    auto untyped = [handler = std::move(handler)](SqlConnection& connection, const ReceivedMessage& message,
                                                  Outbox& outbox) mutable {
      handler(static_cast<Connection&>(connection), message, outbox);
    };
    return start(std::move(options), database, std::move(untyped), std::move(dedup));
  }

  Consumer(Consumer&& other) noexcept;
  Consumer& operator=(Consumer&& other) noexcept;
  ~Consumer();

  // Lets the running handlers finish, has their messages acknowledged, and gives the rest back to the group.
  // The destructor does this too. Neither may be called from a handler.
  Status close();
  // Like close(), but after `timeout` it gives the running handlers up, as at their time limit, and fails with
  // timed_out. The destructor then does not wait for them either, so what they use must stay valid, or the process must
  // exit.
  Status close(std::chrono::milliseconds timeout);

  [[nodiscard]] ClientStatus status() const;

 private:
  class Pool;

  template <class Returned>
  static constexpr void require_no_value() {
    static_assert(std::is_void_v<Returned>,
                  "a handler's value would be ignored and the message acknowledged: throw to have it retried");
  }

  static Result<Consumer> start(ConsumerOptions options, std::function<void(const ReceivedMessage&)> handler);
  static Result<Consumer> start(ConsumerOptions options, std::shared_ptr<Database> database,
                                std::function<void(SqlConnection&, const ReceivedMessage&, Outbox&)> handler,
                                DedupOptions dedup);
  explicit Consumer(std::unique_ptr<Pool> pool);

  std::shared_ptr<Pool> pool_;
};

}  // namespace halfmq
