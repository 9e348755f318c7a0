#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "halfmq/batch.hpp"
#include "halfmq/checker.hpp"
#include "halfmq/connection.hpp"
#include "halfmq/database.hpp"
#include "halfmq/message.hpp"
#include "halfmq/operation.hpp"
#include "halfmq/outbox.hpp"
#include "halfmq/result.hpp"
#include "halfmq/stored_result.hpp"
#include "halfmq/transaction.hpp"

namespace halfmq {

struct ProducerOptions {
  ConnectionOptions connection{};

  // Processes that can answer for each other's transactions share a group, and a database or the name of a checker.
  std::string group{};

  // The databases that transact() will use. Each has a built-in checker.
  std::vector<std::shared_ptr<Database>> databases{};
  Retention retention{};

  // The checkers, by name, for prepare() and execute().
  std::map<std::string, Checker> checkers{};

  // Connecting with a transactional id fences every earlier producer with the same id: their sends, batches and
  // prepares fail with `fenced` from then on. Their verdicts on half transactions still count.
  std::string transactional_id{};
};

struct SendOptions {
  std::optional<std::chrono::milliseconds> timeout{};  // By default, the connection's timeout.
};

struct TransactionOptions {
  std::string checker{};  // May be left out if the producer has just one, or one named "default".
  std::optional<std::chrono::milliseconds> first_check_after{};  // By default, the broker's setting.
  std::optional<std::chrono::milliseconds> timeout{};            // For the prepare. By default, the connection's.
};

// Identifies a call of transact(), so that the call can be repeated safely.
struct Request {
  std::string id{};  // 1 to 1,024 bytes.
  // What was asked for, such as the request's body, of any length. Only a hash is stored.
  std::string fingerprint{};
};

// Runs one statement in the application's transaction, and returns how many rows it has changed. It throws on an error.
using RunSql = std::function<std::uint64_t(const std::string& statement)>;

// What a hook returns when it has a value for the caller as well as a verdict.
template <class T>
struct Decision {
  Verdict verdict = Verdict::unknown;
  T value;
};
template <class T>
Decision(Verdict, T) -> Decision<T>;

// The result of Producer::execute(), once the hook has run.
template <class T = std::monostate>
struct Execution {
  TransactionId id;
  Verdict verdict = Verdict::unknown;  // Unknown if the hook said so or threw: then the checker decides.
  Status reported;                     // Whether the broker has accepted a commit or a rollback.
  std::variant<std::exception_ptr, T> returned;

  // The hook's value. Throws what the hook threw.
  T& value() {
    if (returned.index() == 0) std::rethrow_exception(std::get<0>(returned));
    return std::get<1>(returned);
  }
};

// Sends messages and half transactions. Thread-safe.
//
// A call is resent across reconnects until its deadline, and the broker stores it once. Success means it is on disk.
// The calls of one thread reach the broker in order.
class Producer {
 public:
  // Once connected, the producer answers checks, even if it never sends.
  static Result<Producer> connect(ProducerOptions options = {});

  Producer(Producer&& other) noexcept;
  Producer& operator=(Producer&& other) noexcept;
  ~Producer();

  // Calls `function(connection, outbox)` inside a database transaction. What it publishes is delivered if and only if
  // that transaction commits, whatever crashes. Returns the function's value, or rolls back and throws what it threw.
  //
  // Success means that the database has committed, even if the broker has just gone away. Any error but outcome_unknown
  // means that it has not. After a deadlock or a serialization failure the function runs again, so it should have no
  // effect outside the database and the outbox. It must not commit or roll back.
  template <class Adapter, class Function>
  auto transact(const std::shared_ptr<Adapter>& database, Function function, const TransactOptions& options = {});

  // Like transact() above, but takes effect once for each request id in the group. A repeat, concurrent or later,
  // returns the first call's value and publishes nothing. A repeat with another fingerprint fails with conflict. A call
  // that rolled back leaves no trace, and can be made again.
  template <class Adapter, std::invocable<typename Adapter::Connection&, Outbox&> Function>
  auto transact(const std::shared_ptr<Adapter>& database, const Request& request, Function function,
                const TransactOptions& options = {});

  // A shorthand for a request that needs no fingerprint. It returns the value alone, not a Once.
  template <class Adapter, detail::Text Id, std::invocable<typename Adapter::Connection&, Outbox&> Function>
  auto transact(const std::shared_ptr<Adapter>& database, const Id& request_id, Function function,
                const TransactOptions& options = {});

  // Publishes in a transaction that the application has begun, on a connection of its own to `database`. The messages
  // are delivered if and only if that transaction commits, and no further call is needed. After an error, they never
  // are, so roll back. It throws what `run` throws. The timeout is by default 3 s, since the transaction holds its
  // locks.
  Result<TransactionId> publish_in(const std::shared_ptr<Database>& database, const RunSql& run,
                                   std::vector<Message> messages, const SendOptions& options = {});

  Result<MessageId> send(Message message, const SendOptions& options = {});

  // Begins an atomic batch. A producer can have any number at once.
  [[nodiscard]] Batch batch();

  // Withdraws a delayed message. Success means that it will never be delivered; once it is due, this fails with
  // conflict. While its transaction is undecided, this fails with not_committed.
  Status cancel(const MessageId& id);

  // Stores the messages as a half transaction, hidden from consumers. They become visible together, or never. After an
  // error, do not do the local work: the producer rolls back whatever may have been stored.
  Result<Transaction> prepare(std::vector<Message> messages, const TransactionOptions& options = {});

  // Prepares, calls `hook(id)` on this thread to do the local work, and reports its verdict. The hook returns a Verdict
  // or a Decision. An error means that the hook did not run. Needs a checker.
  template <class Hook>
  auto execute(std::vector<Message> messages, Hook hook, const TransactionOptions& options = {});

  // These never block. If one succeeds, `done` is called exactly once, on the producer's network thread (or within
  // close()); if it fails, never. `done` may start asynchronous calls, but must not block, close or destroy the
  // producer.
  Status send_async(Message message, Callback<Result<MessageId>> done, const SendOptions& options = {});
  Status prepare_async(std::vector<Message> messages, Callback<Result<Transaction>> done,
                       const TransactionOptions& options = {});

  // The same, for an event loop to await. They are templates only so that {} for a callback is not ambiguous.
  template <class = void>
  Operation<Result<MessageId>> send_async(detail::Given<Message> message, const SendOptions& options = {}) {
    return Operation<Result<MessageId>>(
        [this, message = std::move(message), options](Callback<Result<MessageId>> done) mutable {
          return send_async(std::move(message), std::move(done), options);
        });
  }
  template <class = void>
  Operation<Result<Transaction>> prepare_async(
      detail::Given<std::vector<Message>> messages,
      detail::Given<TransactionOptions> options = detail::kDefault<TransactionOptions>) {
    return Operation<Result<Transaction>>([this, messages = std::move(messages),
                                           options = std::move(options)](Callback<Result<Transaction>> done) mutable {
      return prepare_async(std::move(messages), std::move(done), options);
    });
  }

  // Looks up the state of a transaction or a send, such as one whose call failed with outcome_unknown.
  Result<TransactionInfo> outcome(const TransactionId& id);

  // Waits, up to the connection's timeout, until every call so far has finished.
  Status flush();

  // Flushes, waits for running checkers, and fails whatever is left. The destructor does this too.
  void close();
  // Like close(), but after `timeout` it fails the pending calls, and returns timed_out. The destructor then does not
  // wait for running checkers either, so what they use must stay valid, or the process must exit.
  Status close(std::chrono::milliseconds timeout);

  [[nodiscard]] ClientStatus status() const;

 private:
  struct State;
  // Returns the result to store for the request id.
  using StoredFunction = std::function<std::string(SqlConnection&, Outbox&)>;

  explicit Producer(std::unique_ptr<State> state);

  Result<Once<std::string>> run_in_database(const Database* database, const Request* request,
                                            const StoredFunction& function, const TransactOptions& options);
  Result<Transaction> prepare_for_hook(std::vector<Message> messages, const TransactionOptions& options);

  static Decision<std::monostate> as_decision(Verdict verdict) { return {verdict, {}}; }
  template <class T>
  static Decision<T> as_decision(Decision<T> decision) {
    return decision;
  }

  std::shared_ptr<State> state_;
};

template <class Adapter, class Function>
auto Producer::transact(const std::shared_ptr<Adapter>& database, Function function, const TransactOptions& options) {
  using Connection = typename Adapter::Connection;
  using Value = std::invoke_result_t<Function&, Connection&, Outbox&>;

  std::optional<ResultOf<Value>> returned;
  const auto call = [&](SqlConnection& connection, Outbox& outbox) {
    if constexpr (std::is_void_v<Value>) {
      function(static_cast<Connection&>(connection), outbox);
      returned.emplace();
    } else {
      returned.emplace(function(static_cast<Connection&>(connection), outbox));
    }
    return std::string();
  };
  const auto ran = run_in_database(database.get(), nullptr, call, options);
  return ran && returned ? std::move(*returned) : ResultOf<Value>(ran.error());
}

template <class Adapter, std::invocable<typename Adapter::Connection&, Outbox&> Function>
auto Producer::transact(const std::shared_ptr<Adapter>& database, const Request& request, Function function,
                        const TransactOptions& options) {
  using Connection = typename Adapter::Connection;
  using Value = std::invoke_result_t<Function&, Connection&, Outbox&>;
  static_assert(StorableResult<Value>,
                "a repeat gets the stored value, so it must be a std::string, an integer or nothing");

  const auto call = [&](SqlConnection& connection, Outbox& outbox) {
    return detail::call_and_encode([&] { return function(static_cast<Connection&>(connection), outbox); });
  };
  return detail::decode_result<Value>(run_in_database(database.get(), &request, call, options));
}

template <class Adapter, detail::Text Id, std::invocable<typename Adapter::Connection&, Outbox&> Function>
auto Producer::transact(const std::shared_ptr<Adapter>& database, const Id& request_id, Function function,
                        const TransactOptions& options) {
  return detail::value_alone(transact(database, Request{.id = request_id}, std::move(function), options));
}

template <class Hook>
auto Producer::execute(std::vector<Message> messages, Hook hook, const TransactionOptions& options) {
  using Value = decltype(as_decision(hook(TransactionId{})).value);
  using Outcome = Result<Execution<Value>>;

  auto transaction = prepare_for_hook(std::move(messages), options);
  if (!transaction) return Outcome(transaction.error());

  Execution<Value> execution{transaction->id(), Verdict::unknown, {}, {}};
  try {
    auto decision = as_decision(hook(transaction->id()));
    execution.returned.template emplace<1>(std::move(decision.value));
    execution.verdict = decision.verdict;
  } catch (...) {
    // Not a rollback: the exception may have come from a COMMIT whose reply was lost.
    execution.returned.template emplace<0>(std::current_exception());
  }

  if (execution.verdict == Verdict::unknown) {
    execution.reported = Error{ErrorCode::outcome_unknown, "the hook gave no verdict; the checker will", execution.id};
  } else {
    execution.reported = execution.verdict == Verdict::commit ? transaction->commit() : transaction->roll_back();
  }
  return Outcome(std::move(execution));
}

}  // namespace halfmq
