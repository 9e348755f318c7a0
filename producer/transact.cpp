#include "client/sql/transact.hpp"

#include "producer/producer_state.hpp"

namespace halfmq {

namespace sql = client::sql;

Result<std::string> Producer::run_in_database(const Database* database, const std::string* request_id,
                                              const StoredFunction& function, const TransactOptions& options) {
  const auto attached = state_->attachments.find(database);
  if (attached == state_->attachments.end()) {
    return Error{ErrorCode::invalid, "the database is not among the producer's; list it in ProducerOptions::databases"};
  }
  if (request_id != nullptr && (request_id->empty() || request_id->size() > sql::kMaxKeyBytes)) {
    return Error{ErrorCode::invalid,
                 "a request id must have from 1 to " + std::to_string(sql::kMaxKeyBytes) + " bytes"};
  }
  const client::Attachment& attachment = *attached->second;
  const Dialect dialect = database->dialect();
  const std::string& group = state_->sender->group();

  std::string result;
  std::exception_ptr thrown;
  bool is_spoiled = false;  // An earlier call committed the request's row before it had a result.
  const auto call = [&](SqlConnection& connection, Outbox& outbox) {
    try {
      result = function(connection, outbox);
    } catch (...) {
      thrown = std::current_exception();
      throw;
    }
  };

  client::Work work{.opening = {sql::savepoint()}};
  if (request_id != nullptr) {
    const Timestamp expires_at = client::wall_clock() + attachment.retention().requests;
    work.opening.push_back(sql::request_barrier(dialect, group, *request_id, expires_at));
  }
  work.body = [&](SqlConnection& connection, const SqlResult& opened, Outbox& outbox) -> sql::Statements {
    thrown = nullptr;
    if (request_id != nullptr && sql::was_repeat(dialect, opened)) {
      const auto stored = connection.run(sql::read_result(group, *request_id)).rows.at(0).at(0);
      is_spoiled = !stored;
      result = stored.value_or("");
      return {};
    }
    call(connection, outbox);
    if (request_id == nullptr) return {sql::release_savepoint()};
    return {sql::release_savepoint(), sql::store_result(group, *request_id, result)};
  };

  const Status status = client::transact(attachment, *state_->sender, work, options);
  if (is_spoiled)
    return Error{ErrorCode::outcome_unknown,
                 std::string("outcome unknown: in an earlier call, ") + client::kCommittedByItself};
  if (status) return result;
  // An attempt that could not begin has left the exception of the one before it. And a caller takes an exception to
  // mean that the database has rolled back.
  const ErrorCode code = status.error().code;
  if (thrown && code != ErrorCode::unavailable && code != ErrorCode::outcome_unknown) std::rethrow_exception(thrown);
  return status.error();
}

}  // namespace halfmq
