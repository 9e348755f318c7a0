// Publishing in a transaction that the application owns. It follows client/sql/transact.hpp, except that the verdict
// comes from the marker alone: a driver's commit can report success for a transaction that it has rolled back.
#include "client/sql/transact.hpp"
#include "producer/producer_state.hpp"

namespace halfmq {
namespace {

using namespace std::chrono_literals;
namespace sql = client::sql;

// A rollback is found only by a check, and until then it holds up the later messages with its ordering keys.
constexpr std::chrono::seconds kFirstCheck{1};

Status insert_marker(const client::AttachedDatabase& attached, const sql::Marker& marker, const RunSql& run) {
  const auto inserts_at = [&](const std::string& place) {
    return run(sql::insert_marker_at(attached.database().dialect(), marker, attached.identity(), place)) == 1;
  };
  const std::string place = attached.lockstep().seen().place;
  if (inserts_at(place)) return {};
  // The server may have restarted, or failed over, a moment ago.
  if (Status status = attached.lockstep().confirm(client::Clock::now()); !status) return status;
  if (const std::string now = attached.lockstep().seen().place; now != place && inserts_at(now)) return {};
  return Error{ErrorCode::invalid, "the transaction is not in the producer's database (" + place +
                                       "), or the function does not return how many rows the statement has changed"};
}

// Without a transaction, the messages would be delivered whatever became of the work.
Status require_hidden(const client::AttachedDatabase& attached, const sql::Marker& marker,
                      client::Clock::time_point deadline) try {
  if (attached.look_up(sql::visible_markers({marker.transaction}), deadline).rows.empty()) return {};
  return Error{ErrorCode::invalid, "the connection commits each statement by itself; begin a transaction first"};
} catch (...) {
  return Error{ErrorCode::unavailable, "cannot reach the database: " + client::describe_current_exception()};
}

}  // namespace

Result<TransactionId> Producer::publish_in(const std::shared_ptr<Database>& database, const RunSql& run,
                                           std::vector<Message> messages, const SendOptions& options) {
  const auto found = state_->find(database.get());
  if (!found) return found.error();
  const client::AttachedDatabase& attached = *found.value()->attached;
  client::Sender& sender = *state_->sender;
  const auto timeout = options.timeout.value_or(TransactOptions().prepare_timeout);
  if (const Status status = sender.channel().may_block(); !status) return status.error();
  if (const Status status = sender.await_start({.deadline = client::deadline_after(timeout)}); !status)
    return status.error();
  if (const Status status = attached.lockstep().standing(); !status) return status.error();

  const TransactionId id = sender.next_id();
  const sql::Marker marker = attached.marker(id, sender.broker());
  if (const Status status = insert_marker(attached, marker, run); !status) return status.error();
  Status status = require_hidden(attached, marker, client::deadline_after(timeout));
  if (status) {
    status = Status(sender.channel().await<Result<client::Sender::Running>>([&](auto done) {
      return sender.prepare({id, std::move(messages), attached.checker_name(), kFirstCheck},
                            {.deadline = client::deadline_after(timeout)}, std::move(done));
    }));
  }
  if (!status) {
    run(sql::remove_marker(marker));  // The application may commit all the same.
    return client::as_refusal(status.error(), "nothing was published: ");
  }
  found.value()->watch->add(id);
  return id;
}

}  // namespace halfmq
