#include "halfmq/postgresql.hpp"

#include <libpq-events.h>
#include <libpq-fe.h>

#include <array>
#include <cstdlib>
#include <map>
#include <utility>

#include "client/sql/placeholders.hpp"
#include "client/sql/statements.hpp"

namespace halfmq {
namespace {

constexpr std::size_t kMaxPrepared = 256;
constexpr Oid kByteaType = 17;

using Handle = std::unique_ptr<PGconn, decltype([](PGconn* handle) { PQfinish(handle); })>;
using Answer = std::unique_ptr<PGresult, decltype([](PGresult* answer) { PQclear(answer); })>;
using Unescaped = std::unique_ptr<unsigned char, decltype([](unsigned char* bytes) { PQfreemem(bytes); })>;

std::string_view field(const PGresult* answer, int name) {
  const char* value = PQresultErrorField(answer, name);
  return value == nullptr ? "" : value;
}

std::string numbered(const SqlStatement& statement) {
  return client::replace_placeholders(statement, [](std::size_t index) { return "$" + std::to_string(index + 1); });
}

// A statement's values, in the three arrays that libpq takes.
struct Parameters {
  explicit Parameters(const std::vector<SqlValue>& values) : count(static_cast<int>(values.size())) {
    numbers.reserve(values.size());
    for (const SqlValue& value : values) {
      const auto* bytes = std::get_if<Bytes>(&value);
      const auto* text = bytes != nullptr ? &bytes->data : std::get_if<std::string>(&value);
      if (text == nullptr) text = &numbers.emplace_back(std::to_string(std::get<std::int64_t>(value)));
      if (bytes == nullptr && text->find('\0') != std::string::npos)
        throw SqlError("PostgreSQL text cannot hold a NUL byte");
      data.push_back(text->c_str());
      sizes.push_back(static_cast<int>(text->size()));
      binary.push_back(bytes != nullptr ? 1 : 0);
    }
  }

  int count;
  std::vector<std::string> numbers;
  std::vector<const char*> data;
  std::vector<int> sizes;
  std::vector<int> binary;
};

std::optional<std::string> cell(const PGresult* answer, int row, int column) {
  if (PQgetisnull(answer, row, column) != 0) return std::nullopt;
  const char* text = PQgetvalue(answer, row, column);
  if (PQftype(answer, column) != kByteaType) return text;
  std::size_t size = 0;
  const Unescaped bytes(PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size));
  return std::string(reinterpret_cast<const char*>(bytes.get()), size);
}

SqlResult read(PGresult* answer) {
  SqlResult result;
  for (int row = 0; row < PQntuples(answer); ++row) {
    auto& cells = result.rows.emplace_back();
    for (int column = 0; column < PQnfields(answer); ++column) cells.push_back(cell(answer, row, column));
  }
  result.changed = std::strtoull(PQcmdTuples(answer), nullptr, 10);
  return result;
}

class PostgreSqlConnection final : public PostgreSql::Connection {
 public:
  explicit PostgreSqlConnection(const std::string& url) {
    // What the URL says overrides what comes before it.
    const std::array<const char*, 7> names{"connect_timeout",
                                           "keepalives_idle",
                                           "keepalives_interval",
                                           "tcp_user_timeout",
                                           "client_encoding",
                                           "dbname",
                                           nullptr};
    const std::array<const char*, 7> values{"10", "10", "5", "30000", "UTF8", url.c_str(), nullptr};
    handle_.reset(PQconnectdbParams(names.data(), values.data(), 1));
    if (PQstatus(handle_.get()) != CONNECTION_OK) fail(nullptr);
    PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);  // It would print them.
    PQregisterEventProc(handle_.get(), watch_results, "halfmq", this);
    // They have no values, but come with every step and message. Now, because an aborted transaction prepares nothing.
    prepare(client::sql::savepoint());
    prepare(client::sql::release_savepoint());
  }

  PGconn* handle() override { return handle_.get(); }
  bool met_conflict() override { return conflict_; }
  bool is_surely_in_transaction() override { return PQtransactionStatus(handle_.get()) == PQTRANS_INTRANS; }
  void guard(bool) override { conflict_ = false; }  // After an error, PostgreSQL refuses all else by itself.
  SqlResult run(const SqlStatement& statement) override { return std::move(run_all({&statement, 1}).front()); }

  // One round trip for all of them, in libpq's pipeline mode.
  std::vector<SqlResult> run_all(std::span<const SqlStatement> statements) override {
    std::vector<Parameters> parameters;
    std::vector<const std::string*> names;
    parameters.reserve(statements.size());
    if (prepared_.size() >= kMaxPrepared) discard();  // It is lent no more, which frees them on the server too.
    for (const SqlStatement& statement : statements) {
      parameters.emplace_back(statement.values);
      // One without values may have them written into its text, and so never come again.
      names.push_back(statement.values.empty() && !prepared_.contains(statement.text) ? nullptr : &prepare(statement));
    }

    PGconn* handle = handle_.get();
    bool sent = PQenterPipelineMode(handle) == 1;
    for (std::size_t i = 0; sent && i < statements.size(); ++i) {
      const Parameters& with = parameters[i];
      sent = 1 == (names[i] == nullptr
                       ? PQsendQueryParams(handle, statements[i].text.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0)
                       : PQsendQueryPrepared(handle, names[i]->c_str(), with.count, with.data.data(), with.sizes.data(),
                                             with.binary.data(), 0));
    }
    if (!sent || PQpipelineSync(handle) != 1) {
      discard();
      fail(nullptr);
    }
    return collect(statements.size());
  }

 private:
  // libpq calls this for every result on the connection, which is how the application's own errors are seen.
  static int watch_results(PGEventId event, void* details, void* self) {
    if (event == PGEVT_RESULTCREATE) {
      const auto state = field(static_cast<PGEventResultCreate*>(details)->result, PG_DIAG_SQLSTATE);
      if (state == "40001" || state == "40P01") static_cast<PostgreSqlConnection*>(self)->conflict_ = true;
    }
    return 1;
  }

  static bool succeeded(const Answer& answer) {
    return PQresultStatus(answer.get()) == PGRES_COMMAND_OK || PQresultStatus(answer.get()) == PGRES_TUPLES_OK;
  }

  const std::string& prepare(const SqlStatement& statement) {
    if (const auto found = prepared_.find(statement.text); found != prepared_.end()) return found->second;
    const std::string name = "halfmq_" + std::to_string(prepared_.size());
    const Answer answer(PQprepare(handle_.get(), name.c_str(), numbered(statement).c_str(), 0, nullptr));
    if (!succeeded(answer)) fail(answer.get());
    return prepared_[statement.text] = name;
  }

  // Reads a pipeline to its end. Throws the first error.
  std::vector<SqlResult> collect(std::size_t statements) {
    std::vector<Answer> answers(statements);
    for (Answer& answer : answers) {
      answer.reset(PQgetResult(handle_.get()));
      const Answer end_of_statement(PQgetResult(handle_.get()));
    }
    // Outside a transaction block, the commit comes with the end of the pipeline, and can fail too.
    const Answer end(PQgetResult(handle_.get()));
    const bool ended = PQresultStatus(end.get()) == PGRES_PIPELINE_SYNC && PQexitPipelineMode(handle_.get()) == 1;
    if (!ended) discard();
    std::vector<SqlResult> results;
    results.reserve(statements);
    for (const Answer& answer : answers) {
      if (!succeeded(answer)) fail(answer.get());
      results.push_back(read(answer.get()));
    }
    if (!ended) fail(end.get());
    return results;
  }

  [[noreturn]] void fail(const PGresult* answer) {
    const auto state = field(answer, PG_DIAG_SQLSTATE);
    // 26000: someone has dropped our prepared statements. 0A000: a migration has changed what one of them returns.
    if (PQstatus(handle_.get()) != CONNECTION_OK || state == "26000" || state == "0A000") discard();
    if (!state.empty()) {
      throw SqlError(std::string(field(answer, PG_DIAG_MESSAGE_PRIMARY)) + " (SQLSTATE " + std::string(state) + ")");
    }
    const std::string message = PQerrorMessage(handle_.get());
    throw SqlError(message.substr(0, message.find('\n')));
  }

  bool conflict_ = false;
  Handle handle_;
  std::map<std::string, std::string> prepared_;  // From a statement's text to its name.
};

}  // namespace

Result<std::shared_ptr<PostgreSql>> PostgreSql::open(std::string url, DatabaseOptions options) {
  return tried(std::shared_ptr<PostgreSql>(new PostgreSql(std::move(url), std::move(options))));
}

std::unique_ptr<SqlConnection> PostgreSql::connect(Purpose purpose) {
  auto connection = std::make_unique<PostgreSqlConnection>(url_);
  const auto settings = connection->query("SELECT current_setting('fsync'), current_setting('synchronous_commit')");
  if (settings.text(0, 0) != "on" && options().require_durable_server) {
    throw SqlError("the PostgreSQL server runs with fsync off, so its commits are not durable");
  }
  // Any other value is durable, and may be the operator's choice. Setting it keeps a reload from changing it.
  const std::string& inherited = settings.text(0, 1);
  connection->query("SELECT set_config('synchronous_commit', ?, false)", inherited == "off" ? "on" : inherited);
  if (purpose == Purpose::background) connection->query("SET lock_timeout = '1s'");
  return connection;
}

}  // namespace halfmq
