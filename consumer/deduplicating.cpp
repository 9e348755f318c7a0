#include "consumer/deduplicating.hpp"

#include <algorithm>
#include <array>

#include "client/connection/convert.hpp"
#include "client/pause.hpp"

namespace halfmq::client {

using namespace std::chrono_literals;

Result<std::unique_ptr<Handling>> Deduplicating::open(const ConsumerOptions& consumer,
                                                      std::shared_ptr<Database> database, Handler handler,
                                                      DedupOptions options) {
  if (const auto violation = wire::check_name("group", consumer.group)) return from_wire(*violation);
  if (consumer.broadcast) {
    return Error{
        ErrorCode::invalid,
        "a broadcast consumer forgets its place when it stops; with a database, give each process a group of its own"};
  }
  auto attached = AttachedDatabase::open(std::move(database), options.retention,
                                         {consumer.connection, consumer.group, wire::GenerationReport::CONSUMER});
  if (!attached) return attached.error();
  auto handling = std::make_unique<Deduplicating>(consumer, attached.value(), std::move(handler), std::move(options));
  if (const Status status = handling->sender_.open(); !status) return status.error();
  handling->cleaner_.emplace(attached.value(), handling->sender_, Cleaner::Role::consumer);
  return {std::move(handling)};
}

Deduplicating::Deduplicating(const ConsumerOptions& consumer, std::shared_ptr<AttachedDatabase> attached,
                             Handler handler, DedupOptions options)
    : attached_(std::move(attached)),
      handler_(std::move(handler)),
      options_(std::move(options)),
      sender_(consumer.connection, consumer.group, {{attached_->checker_name(), attached_->checker()}}) {}

void Deduplicating::handle(std::vector<Delivery>& deliveries, const std::stop_token& stop) {
  // A message that has failed before goes alone, so that if it kills the process, the blame falls on no other.
  const auto failed_before = [](const Delivery& delivery) { return delivery.message().attempt > 1; };
  for (auto first = deliveries.begin(); first != deliveries.end();) {
    const auto end = failed_before(*first) ? std::next(first) : std::find_if(first, deliveries.end(), failed_before);
    if (!settle({first, end}, stop)) return;
    first = end;
  }
}

bool Deduplicating::settle(std::span<Delivery> deliveries, const std::stop_token& stop) {
  std::vector<Outcome> outcomes;
  Status status = transact(deliveries, outcomes);
  // An outage is no fault of the messages, and must not use up their attempts. Nor is a connection that was cut midway;
  // but a message that always breaks it looks the same, so that gets only one more try.
  bool doubted = false;
  const auto try_again = [&](const Error& error) {
    return error.code == ErrorCode::unavailable || !std::exchange(doubted, true);
  };
  for (auto wait = 50ms; !status && try_again(status.error()); wait = std::min(2 * wait, 2000ms)) {
    sender_.channel().log("waiting to try again: " + status.error().message);
    if (!pause(wait, stop)) return false;
    status = transact(deliveries, outcomes);
  }

  // The transaction failed as a whole, and only trying them one by one tells whose fault that was.
  if (!status && deliveries.size() > 1) {
    return std::ranges::all_of(deliveries, [&](Delivery& delivery) { return settle({&delivery, 1}, stop); });
  }
  for (std::size_t i = 0; i < deliveries.size(); ++i) {
    if (const auto& failure = outcomes[i].failure; failure || !status) {
      deliveries[i].fail(failure ? *failure : status.error().message);
    } else {
      if (outcomes[i].is_duplicate) deliveries[i].mark_duplicate();
      acknowledge(deliveries[i]);
    }
  }
  return true;
}

Status Deduplicating::transact(std::span<Delivery> deliveries, std::vector<Outcome>& outcomes) {
  outcomes.assign(deliveries.size(), {});
  bool at_barrier = false;
  const auto pass_barrier = [&](SqlConnection& connection, const ReceivedMessage& message, const std::string& key) {
    try {
      return table_.pass(connection, message, key);
    } catch (const SqlError&) {
      at_barrier = true;
      if (!connection.met_conflict()) connection.discard();  // After a failover, a new one may reach the new server.
      throw;
    }
  };
  const auto body = [&](SqlConnection& connection, const SqlResult&, Effects& effects) {
    outcomes.assign(deliveries.size(), {});
    at_barrier = false;
    for (std::size_t i = 0; i < deliveries.size(); ++i) {
      const ReceivedMessage& message = deliveries[i].message();
      std::string key;
      try {
        key = table_.key_of(message);
      } catch (...) {
        outcomes[i].failure = describe_current_exception();
        continue;
      }
      auto [novelty, row] = pass_barrier(connection, message, key);
      outcomes[i].is_duplicate = novelty == DedupTable::Novelty::duplicate;
      if (novelty != DedupTable::Novelty::fresh) {
        connection.run(sql::release_savepoint());
      } else if (auto published = apply(connection, message, row, Outbox(effects.outbox.next_id()), outcomes[i])) {
        if (!published->empty()) effects.publish(std::move(*published), table_.cause_of(message, key));
        effects.witnesses.push_back(std::move(row));
      }
    }
    return sql::Statements{};
  };
  // No marker is needed to learn a lost COMMIT's outcome: the next try finds the dedup rows, or does not.
  Status status = client::transact(*attached_, sender_, {.body = body, .always_mark = false, .settles_input = true},
                                   options_.transact);
  // A database that refuses the dedup row, because it is read-only or full, counts as unavailable.
  if (status || !at_barrier) return status;
  return Error{ErrorCode::unavailable, status.error().message};
}

std::optional<std::vector<Message>> Deduplicating::apply(SqlConnection& connection, const ReceivedMessage& message,
                                                         const sql::Witness& row, Outbox published,
                                                         Outcome& outcome) const {
  try {
    handler_(connection, message, published);
    const auto finds_row = [&] { return !connection.run(row.lookup).rows.empty(); };
    release_after_function(connection, attached_->database().dialect(), finds_row, sender_.channel());
  } catch (...) {
    outcome.failure = describe_current_exception();
    // A conflict fails the whole transaction. So does an error in undoing this one message's work.
    if (connection.met_conflict()) throw;
    connection.run_all(std::array{sql::roll_back_to_savepoint(), sql::release_savepoint()});
    return std::nullopt;
  }
  std::vector<Message> messages = published.take();
  for (Message& added : messages) {
    if (added.properties.contains(kTraceParent)) continue;
    for (const char* name : {kTraceParent, "tracestate"}) {
      if (const auto found = message.properties.find(name); found != message.properties.end())
        added.properties.insert(*found);
    }
  }
  return messages;
}

}  // namespace halfmq::client
