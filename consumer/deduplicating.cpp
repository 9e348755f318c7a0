#include "consumer/deduplicating.hpp"

#include <algorithm>
#include <array>

#include "client/connection/client_status.hpp"
#include "client/connection/convert.hpp"
#include "client/pause.hpp"

namespace halfmq::client {

namespace {

using namespace std::chrono_literals;

void pass_on_trace(const Message& from, Message& to) {
  if (to.properties.contains(kTraceParent)) return;
  for (const char* name : {kTraceParent, "tracestate"}) {
    if (const auto found = from.properties.find(name); found != from.properties.end()) to.properties.insert(*found);
  }
}

}  // namespace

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

ClientStatus Deduplicating::status() { return combined(sender_.channel().status(), attached_->lockstep().status()); }

void Deduplicating::close() {
  cleaner_.reset();
  sender_.close();
  attached_->lockstep().close();
}

void Deduplicating::handle(Workload& workload, const std::stop_token& stop) {
  std::vector<Delivery>& deliveries = workload.deliveries();
  // A message that has failed before goes alone, so that if it kills the process, the blame falls on no other.
  const auto failed_before = [](const Delivery& delivery) { return delivery.message().attempt > 1; };
  for (auto first = deliveries.begin(); first != deliveries.end();) {
    const auto end = failed_before(*first) ? std::next(first) : std::find_if(first, deliveries.end(), failed_before);
    if (!settle(workload, {first, end}, stop)) return;
    first = end;
  }
}

bool Deduplicating::settle(Workload& workload, std::span<Delivery> deliveries, const std::stop_token& stop) {
  std::vector<Outcome> outcomes;
  Status status = transact(workload, deliveries, outcomes);
  // An outage is no fault of the messages, and must not use up their attempts. Nor is a connection that was cut midway;
  // but a message that always breaks it looks the same, so that gets only one more try.
  bool doubted = false;
  const auto try_again = [&](const Error& error) {
    if (workload.is_overdue()) return false;
    const bool is_outage = error.code == ErrorCode::unavailable || error.code == ErrorCode::not_committed ||
                           !sender_.channel().connection_status();
    return is_outage || !std::exchange(doubted, true);
  };
  for (auto wait = 50ms; !status && try_again(status.error()); wait = std::min(2 * wait, 2000ms)) {
    sender_.channel().warn("waiting to try again: " + status.error().message);
    if (!pause(wait, stop)) return false;
    status = transact(workload, deliveries, outcomes);
  }

  if (!status && workload.is_overdue()) return false;
  // The transaction failed as a whole, and only trying them one by one tells whose fault that was.
  if (!status && deliveries.size() > 1) {
    return std::ranges::all_of(deliveries, [&](Delivery& delivery) { return settle(workload, {&delivery, 1}, stop); });
  }
  for (std::size_t i = 0; i < deliveries.size(); ++i) {
    if (outcomes[i].failure) {
      fail_with(deliveries[i], outcomes[i].failure);
    } else if (!status) {
      deliveries[i].fail(status.error().message);
    } else {
      if (outcomes[i].is_duplicate) deliveries[i].mark_duplicate();
      acknowledge(deliveries[i]);
    }
  }
  return !workload.is_overdue();
}

Status Deduplicating::transact(Workload& workload, std::span<Delivery> deliveries, std::vector<Outcome>& outcomes) {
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
        outcomes[i].failure = std::current_exception();
        continue;
      }
      auto [novelty, row] = pass_barrier(connection, message, key);
      outcomes[i].is_duplicate = novelty == DedupTable::Novelty::duplicate;
      Outbox published(effects.outbox.next_id());
      if (novelty != DedupTable::Novelty::fresh) {
        connection.run(sql::release_savepoint());
      } else if (apply(workload, connection, deliveries[i], row, published, outcomes[i])) {
        if (!published.messages().empty())
          std::ranges::move(dedup_ids_of(table_.cause_of(message, key), published.messages()),
                            std::back_inserter(effects.dedup_ids));
        effects.take_over(published);
        effects.witnesses.push_back(std::move(row));
      }
    }
    return sql::Statements{};
  };
  // Each handler has its own limit, and the SDK's part of the transaction gets as long again.
  TransactOptions options = options_.transact;
  const auto each = std::min<std::chrono::milliseconds>(workload.limit(), std::chrono::years(100));
  if (!options.timeout) options.timeout = each * (deliveries.size() + 1) + AttachedDatabase::kLongestCheck;
  // No marker is needed to learn a lost COMMIT's outcome: the next try finds the dedup rows, or does not.
  Status status =
      client::transact(*attached_, sender_, {.body = body, .always_mark = false, .settles_input = true}, options);
  // A database that refuses the dedup row, because it is read-only or full, counts as unavailable.
  if (status || !at_barrier) return status;
  return Error{ErrorCode::unavailable, status.error().message};
}

bool Deduplicating::apply(Workload& workload, SqlConnection& connection, Delivery& delivery, const sql::Witness& row,
                          Outbox& published, Outcome& outcome) const {
  try {
    workload.run(delivery, &connection, [&] { handler_(connection, delivery.message(), published); });
    if (workload.is_overdue()) throw SqlError("the handler ran out of time");
    const auto finds_row = [&] { return !connection.run(row.lookup).rows.empty(); };
    release_after_function(connection, attached_->database().dialect(), finds_row, sender_.channel());
  } catch (...) {
    outcome.failure = std::current_exception();
    if (workload.is_overdue()) connection.discard();
    // A conflict fails the whole transaction. So does an error in undoing this one message's work.
    if (workload.is_overdue() || connection.met_conflict()) throw;
    connection.run_all(std::array{sql::roll_back_to_savepoint(), sql::release_savepoint()});
    return false;
  }
  for (Message& added : published.messages()) pass_on_trace(delivery.message(), added);
  for (Callback<>& hook : published.hooks())
    hook = [&workload, &delivery, own = std::move(hook)] { workload.run(delivery, nullptr, own); };
  return true;
}

}  // namespace halfmq::client
