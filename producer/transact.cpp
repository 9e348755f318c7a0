#include "client/sql/transact.hpp"

#include "producer/producer_state.hpp"
#include "proto/text.hpp"

namespace halfmq {
namespace {

namespace sql = client::sql;

// A request's row in halfmq_request.
class RequestRow {
 public:
  RequestRow(const client::AttachedDatabase& attached, const std::string& group, const Request& request)
      : attached_(attached),
        group_(group),
        id_(request.id),
        fingerprint_(request.fingerprint.empty() ? "" : client::digest_of({request.fingerprint})) {}

  [[nodiscard]] SqlStatement barrier() const {
    return sql::request_barrier(attached_.database().dialect(), group_, id_, fingerprint_,
                                now_ + attached_.retention().requests);
  }

  // Reads the stored result, for a repeat of the request.
  [[nodiscard]] Result<Once<std::string>> read(SqlConnection& connection) const {
    const SqlResult row = connection.run(sql::read_result(group_, id_));
    // A call without a fingerprint, such as one of an earlier version of the service, cannot be compared.
    if (const std::string& first = row.text(0, 1); !first.empty() && !fingerprint_.empty() && first != fingerprint_)
      return Error{ErrorCode::conflict,
                   "the request id " + wire::in_quotes(id_) + " was used before, for another request"};
    if (const auto& stored = row.rows[0][0]) return Once<std::string>{*stored, true};
    return Error{ErrorCode::outcome_unknown,
                 std::string("outcome unknown: in an earlier call, ") + client::kCommittedByItself};
  }

  [[nodiscard]] SqlStatement store(const std::string& result) const { return sql::store_result(group_, id_, result); }

  // Each of a group's databases has request ids of its own.
  [[nodiscard]] client::DedupIds cause() const {
    return client::names_of_use(client::digest_of({"request", attached_.identity(), group_, id_, fingerprint_}), now_,
                                attached_.retention().requests);
  }

 private:
  const client::AttachedDatabase& attached_;
  const std::string& group_;
  const std::string& id_;
  std::string fingerprint_;
  Timestamp now_ = client::wall_clock();
};

}  // namespace

Result<Once<std::string>> Producer::run_in_database(const Database* database, const Request* request,
                                                    const StoredFunction& function, const TransactOptions& options) {
  const auto found = state_->find(database);
  if (!found) return found.error();
  if (request != nullptr && (request->id.empty() || request->id.size() > sql::kMaxKeyBytes)) {
    return Error{ErrorCode::invalid,
                 "a request id must have from 1 to " + std::to_string(sql::kMaxKeyBytes) + " bytes"};
  }
  const client::AttachedDatabase& attached = *found.value()->attached;
  std::optional<RequestRow> row;
  client::Work work{.opening = {sql::open_bracket()}};
  if (request != nullptr) work.opening.push_back(row.emplace(attached, state_->sender->group(), *request).barrier());

  Result<Once<std::string>> result = Once<std::string>{};
  std::exception_ptr thrown;
  work.body = [&](SqlConnection& connection, const SqlResult& opened, client::Effects& effects) -> sql::Statements {
    thrown = nullptr;
    if (row && sql::was_repeat(database->dialect(), opened)) {
      result = row->read(connection);
      return {};
    }
    try {
      result = Once<std::string>{function(connection, effects.outbox)};
    } catch (...) {
      thrown = std::current_exception();
      throw;
    }
    if (!row) return {sql::close_bracket()};
    if (!effects.outbox.messages().empty())
      effects.dedup_ids = client::dedup_ids_of(row->cause(), effects.outbox.messages());
    return {sql::close_bracket(), row->store(result->returned)};
  };

  const Status status = client::transact(attached, *state_->sender, work, options);
  if (status || !result) return result;
  // Do not rethrow after unavailable, where `thrown` may be from an earlier attempt, nor after outcome_unknown, since a
  // caller takes an exception to mean that the database has rolled back. After timed_out, the deadline is the cause.
  const ErrorCode code = status.error().code;
  if (thrown && code != ErrorCode::unavailable && code != ErrorCode::outcome_unknown && code != ErrorCode::timed_out)
    std::rethrow_exception(thrown);
  return status.error();
}

}  // namespace halfmq
