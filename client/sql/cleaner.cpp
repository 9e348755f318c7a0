#include "client/sql/cleaner.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "client/connection/convert.hpp"
#include "client/pause.hpp"
#include "client/sql/local_transaction.hpp"

namespace halfmq::client {
namespace {

using namespace std::chrono_literals;

// Short, because closing a client waits for its cleaner.
Channel::Terms brief_query() { return {CallKind::query, Channel::WhenFull::admit, deadline_after(1s)}; }

std::vector<std::string> keys_of(const SqlResult& result) {
  std::vector<std::string> keys;
  keys.reserve(result.rows.size());
  for (std::size_t row = 0; row < result.rows.size(); ++row) keys.push_back(result.text(row));
  return keys;
}

}  // namespace

Cleaner::Cleaner(std::shared_ptr<AttachedDatabase> attached, Sender& sender, Role role)
    : attached_(std::move(attached)),
      sender_(sender),
      role_(role),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Cleaner::run(const std::stop_token& stop) {
  const Retention& retention = attached_->retention();
  const std::array of_roles{retention.requests, retention.dedup, retention.steps};
  const auto shortest = std::min(retention.markers, of_roles.at(static_cast<std::size_t>(role_)));
  const auto period = std::clamp<std::chrono::milliseconds>(shortest / 4, 20ms, 10s);
  const auto batch_is_full = [this](const auto& clean) {
    try {
      return sender_.channel().has_started() && attached_->lockstep().standing() &&
             std::cmp_equal(clean(), sql::kCleanUpBatch);
    } catch (...) {
      sender_.channel().warn("cleaning up failed, and will be tried again: " + describe_current_exception());
      return false;
    }
  };

  while (!stop.stop_requested()) {
    const bool more_markers = batch_is_full([this] { return clean_markers(); });
    const bool more_keys = batch_is_full([this] { return clean_own_rows(); });
    // Pause even with a backlog, so that SQLite's other writers can get the lock.
    pause(more_markers || more_keys ? 2ms : period, stop);
  }
}

std::size_t Cleaner::clean_markers() {
  const std::int64_t from = std::exchange(markers_from_, 0);
  const SqlResult batch = select(sql::expired_markers(static_cast<std::int64_t>(sender_.broker()), from, wall_clock()));
  auto expired = keys_of(batch);
  if (expired.empty()) return 0;

  wire::Request request;
  auto& asked = *request.mutable_filter_undecided();
  for (const std::string& text : expired)
    to_wire(TransactionId::parse(text).value_or(TransactionId{}), *asked.add_ids());
  const auto response = sender_.channel().call(request, brief_query()).value();
  for (const auto& id : response.undecided().ids()) std::erase(expired, to_string(from_wire(id)));
  erase(expired, sql::delete_marker);
  if (std::cmp_equal(batch.rows.size(), sql::kCleanUpBatch)) {
    markers_from_ = batch.number(batch.rows.size() - 1, 1) + (expired.empty() ? 1 : 0);
  }
  return batch.rows.size();
}

std::size_t Cleaner::clean_own_rows() {
  if (role_ == Role::participant) return clean_steps();
  return role_ == Role::consumer ? clean_dedup() : clean_requests();
}

std::size_t Cleaner::clean_steps() {
  const std::int64_t from = std::exchange(steps_from_, 0);
  const Timestamp now = wall_clock();
  const std::uint64_t broker = sender_.broker();
  const SqlResult batch = select(sql::expired_steps(static_cast<std::int64_t>(broker), from, now));
  if (batch.rows.empty()) return 0;

  wire::Request request;
  for (std::string& id : keys_of(batch)) request.mutable_filter_remembered()->add_ids(std::move(id));
  const auto response = sender_.channel().call(request, brief_query()).value();
  if (sender_.broker() != broker) return 0;
  const std::set<std::string> remembered(response.remembered().ids().begin(), response.remembered().ids().end());
  sql::Statements deletions;
  for (std::size_t row = 0; row < batch.rows.size(); ++row) {
    if (!remembered.contains(batch.text(row)))
      deletions.push_back(sql::delete_expired_step({batch.text(row), batch.text(row, 1)}, now));
  }
  run_together(deletions);
  if (std::cmp_equal(batch.rows.size(), sql::kCleanUpBatch))
    steps_from_ = batch.number(batch.rows.size() - 1, 2) + (deletions.empty() ? 1 : 0);
  return batch.rows.size();
}

std::size_t Cleaner::clean_requests() {
  const Timestamp now = wall_clock();
  const std::string& group = sender_.group();
  return erase(keys_of(select(sql::expired_requests(group, now))),
               [&](const auto& id) { return sql::delete_request(group, id, now); });
}

std::size_t Cleaner::clean_dedup() {
  const sql::DedupOwner owner{sender_.group(), static_cast<std::int64_t>(sender_.broker()),
                              !attached_->lockstep().seen().has_other_brokers};
  wire::Request request;
  request.mutable_find_oldest_unsettled()->set_name(owner.group);
  const auto response = sender_.channel().call(request, brief_query()).value();
  // Expiry is measured against the oldest message that the group may yet be given. A row expires after its message's
  // own time, so it stays while that message is unacknowledged, and while a repeat waits in the backlog.
  const Timestamp now = std::min(wall_clock(), timestamp(response.oldest_unsettled().visible_at()));
  const SqlResult batch = select(sql::expired_dedup_keys(owner, dedup_from_, now));
  const std::size_t count =
      erase(keys_of(batch), [&](const auto& key) { return sql::delete_dedup_key(owner, key, now); });
  // The index also holds the rows of other brokers, which are not worth reading again.
  if (!owner.has_unnamed_rows)
    dedup_from_ =
        std::cmp_equal(count, sql::kCleanUpBatch) ? batch.number(count - 1, 1) : now.time_since_epoch().count();
  return count;
}

SqlResult Cleaner::select(const SqlStatement& keys) {
  return attached_->database().acquire(Database::Purpose::background)->run(keys);
}

std::size_t Cleaner::erase(const std::vector<std::string>& keys,
                           const std::function<SqlStatement(const std::string&)>& deletion) {
  sql::Statements deletions;
  std::ranges::transform(keys, std::back_inserter(deletions), deletion);
  run_together(deletions);
  return keys.size();
}

void Cleaner::run_together(const sql::Statements& deletions) {
  if (deletions.empty()) return;
  LocalTransaction transaction(attached_->database(), Database::Purpose::background);
  transaction.begin(Isolation::read_committed, deletions);
  transaction.commit();
}

}  // namespace halfmq::client
