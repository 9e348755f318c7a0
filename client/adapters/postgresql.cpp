#include "halfmq/postgresql.hpp"

#include <libpq-events.h>
#include <libpq-fe.h>

#include <array>
#include <cstdlib>
#include <map>
#include <utility>

#include <sys/socket.h>
#include "client/adapters/socket_copy.hpp"
#include "client/connection/process_owner.hpp"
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
  return replace_placeholders(Dialect::postgresql, statement,
                              [](std::size_t index) { return "$" + std::to_string(index + 1); });
}

// The server is read-only, as a primary is that has become a replica.
bool calls_for_new_connection(std::string_view state) { return state == "25006"; }

// The fence keeps the application from committing. A WITH HOLD cursor is evaluated at COMMIT, and this one's query
// fails, so every COMMIT fails until the cursor is closed.
const SqlStatement& fence() {
  static const SqlStatement statement{
      std::string("DECLARE halfmq_fence NO SCROLL CURSOR WITH HOLD FOR SELECT current_setting('") +
      client::sql::kMustNotEnd + "')"};
  return statement;
}

const SqlStatement& unfence() {
  static const SqlStatement statement{"CLOSE halfmq_fence"};
  return statement;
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
  for (int column = 0; column < PQnfields(answer); ++column) result.columns.emplace_back(PQfname(answer, column));
  for (int row = 0; row < PQntuples(answer); ++row) {
    auto& cells = result.rows.emplace_back();
    for (int column = 0; column < PQnfields(answer); ++column) cells.push_back(cell(answer, row, column));
  }
  result.changed = std::strtoull(PQcmdTuples(answer), nullptr, 10);
  return result;
}

class PostgreSqlConnection final : public PostgreSql::Connection {
 public:
  PostgreSqlConnection(const std::string& url, const DatabaseOptions& options, Database::Purpose purpose) {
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
    socket_.emplace(PQsocket(handle_.get()));
    PQsetNoticeReceiver(handle_.get(), watch_notices, this);
    PQregisterEventProc(handle_.get(), watch_results, "halfmq", this);
    // A pooler makes up the process id that it tells its clients.
    const SqlResult server =
        run({"SELECT pg_backend_pid(), current_setting('fsync'), current_setting('synchronous_commit')"});
    if (server.text(0, 1) != "on" && options.require_durable_server)
      throw SqlError("the PostgreSQL server runs with fsync off, so its commits are not durable");
    // Any value but "off" is durable, and may be the operator's choice. Setting it keeps a reload from changing it.
    const std::string durable = server.text(0, 2) == "off" ? "on" : server.text(0, 2);
    const bool is_background = purpose == Database::Purpose::background;
    owns_session_ = server.number() == PQbackendPID(handle_.get());
    if (!owns_session_) {
      settings_.push_back({"SET LOCAL synchronous_commit = " + durable});
      if (is_background) settings_.push_back({"SET LOCAL lock_timeout = '1s'"});
      return;
    }

    query("SET synchronous_commit = " + durable);
    // Without these, the server keeps the locks of a host that has vanished for two hours.
    query(
        "SELECT set_config(name, value, false) FROM (VALUES ('tcp_keepalives_idle', '10'), "
        "('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'), ('tcp_user_timeout', '30000')) "
        "AS wanted (name, value) JOIN pg_settings USING (name) WHERE source = 'default'");
    // Without this, a statement that is running would outlast interrupt(). Only a server on Linux is sure to have it.
    query(
        "SELECT set_config(name, '1s', false) FROM pg_settings "
        "WHERE name = 'client_connection_check_interval' AND source = 'default' AND version() LIKE '%linux%'");
    if (is_background) query("SET lock_timeout = '1s'");
    // These have no values, but run in every transaction. They are prepared here, as an aborted transaction cannot.
    for (const SqlStatement& statement :
         {client::sql::savepoint(), client::sql::release_savepoint(), client::sql::open_bracket(),
          client::sql::close_bracket(), fence(), unfence()})
      prepare(statement);
  }

  PGconn* handle() override { return handle_.get(); }
  bool met_conflict() override { return conflict_; }
  void interrupt() noexcept override {
    if (socket_) socket_->shut_down();
  }
  bool is_surely_in_transaction() override { return PQtransactionStatus(handle_.get()) == PQTRANS_INTRANS; }
  // After an error, PostgreSQL itself refuses further statements in the transaction.
  void guard(bool on) override {
    conflict_ = false;
    guarded_ = on;
    is_fenced_ = false;
    saw_commit_ = false;
    // Read here rather than on connecting, since a setup statement may change the default.
    if (on && !keeps_snapshot_by_default_)
      keeps_snapshot_by_default_ = !query("SHOW default_transaction_isolation").text().starts_with("read ");
  }
  bool may_have_committed() override {
    return !hit_fence_ && (saw_commit_ || PQtransactionStatus(handle_.get()) == PQTRANS_IDLE);
  }
  SqlResult run(const SqlStatement& statement) override { return std::move(run_all({&statement, 1}).front()); }

  // The adapter's own statements, such as the fence, share a round trip with the caller's.
  std::vector<SqlResult> run_all(std::span<const SqlStatement> statements) override {
    owner_.require_for_sql();
    std::vector<const SqlStatement*> all;
    std::vector<std::size_t> places;
    for (const SqlStatement& statement : statements) {
      require_allowed(statement.text);
      const bool ends = statement.text == "COMMIT" || statement.text.starts_with("PREPARE TRANSACTION");
      if (ends && std::exchange(is_fenced_, false)) all.push_back(&unfence());
      // A function that begins with LOCK TABLE relies on the snapshot being taken after that.
      const bool would_take_snapshot = !places.empty() && keeps_snapshot(all[places.back()]->text);
      places.push_back(all.size());
      all.push_back(&statement);
      if (statement.text.starts_with("BEGIN")) {
        for (const SqlStatement& setting : settings_) all.push_back(&setting);
      }
      // Only the application's code comes after a savepoint. The fence has to be outside it, to outlast its rollback.
      const bool may_fence = guarded_ && !would_take_snapshot && !is_fenced_;
      if (may_fence && statement.text == client::sql::savepoint().text) {
        is_fenced_ = true;
        all.insert(all.end() - 1, &fence());
        ++places.back();
      }
      // The fence also does a bracket's job, since it ends with the transaction.
      if (may_fence && statement.text == client::sql::open_bracket().text) {
        is_fenced_ = true;
        all.back() = &fence();
      }
      if (statement.text == client::sql::close_bracket().text && std::exchange(is_fenced_, false))
        all.back() = &unfence();
    }
    std::vector<SqlResult> answers = send(all);
    std::vector<SqlResult> results;
    results.reserve(places.size());
    for (const std::size_t place : places) results.push_back(std::move(answers[place]));
    return results;
  }

 private:
  // Whether the statement begins a transaction that has one snapshot throughout.
  [[nodiscard]] bool keeps_snapshot(std::string_view text) const {
    return text == "BEGIN" ? keeps_snapshot_by_default_ == true
                           : text.starts_with("BEGIN ") && !text.ends_with("READ COMMITTED");
  }

  // Runs all the statements in one round trip, in libpq's pipeline mode.
  std::vector<SqlResult> send(const std::vector<const SqlStatement*>& statements) {
    std::vector<Parameters> parameters;
    std::vector<const std::string*> names;
    std::vector<std::string> texts(statements.size());  // Only for the statements that are not prepared.
    parameters.reserve(statements.size());
    for (const SqlStatement* statement : statements) {
      parameters.emplace_back(statement->values);
      // A statement without values is not prepared: it may have literals in its text, and so never come again.
      const bool is_named = prepared_.contains(statement->text) ||
                            (owns_session_ && !statement->values.empty() && prepares_ < kMaxPrepared);
      if (!is_named) texts[names.size()] = numbered(*statement);
      names.push_back(is_named ? &prepare(*statement) : nullptr);
    }

    is_unreplicated_ = false;
    PGconn* handle = handle_.get();
    bool sent = PQenterPipelineMode(handle) == 1;
    for (std::size_t i = 0; sent && i < statements.size(); ++i) {
      const Parameters& with = parameters[i];
      sent = 1 == (names[i] == nullptr ? PQsendQueryParams(handle, texts[i].c_str(), with.count, nullptr,
                                                           with.data.data(), with.sizes.data(), with.binary.data(), 0)
                                       : PQsendQueryPrepared(handle, names[i]->c_str(), with.count, with.data.data(),
                                                             with.sizes.data(), with.binary.data(), 0));
    }
    if (!sent || PQpipelineSync(handle) != 1) {
      discard();
      fail(nullptr);
    }
    return collect(statements);
  }

  // Receives the server's notices, which libpq would otherwise print.
  static void watch_notices(void* self, const PGresult* notice) {
    // Match the source function, because the notice's text is in the server's language.
    if (field(notice, PG_DIAG_SOURCE_FUNCTION) == "SyncRepWaitForLSN")
      static_cast<PostgreSqlConnection*>(self)->is_unreplicated_ = true;
  }
  // libpq calls this for every result on the connection, which is how the application's own errors are seen.
  static int watch_results(PGEventId event, void* details, void* self) {
    if (event == PGEVT_RESULTCREATE) {
      auto& connection = *static_cast<PostgreSqlConnection*>(self);
      PGresult* result = static_cast<PGEventResultCreate*>(details)->result;
      if (std::string_view(PQcmdStatus(result)) == "COMMIT") connection.saw_commit_ = true;
      const auto state = field(result, PG_DIAG_SQLSTATE);
      if (state == "40001" || state == "40P01") connection.conflict_ = true;
      if (calls_for_new_connection(state)) connection.discard();
      if (state == "42704" &&
          field(result, PG_DIAG_MESSAGE_PRIMARY).find(client::sql::kMustNotEnd) != std::string_view::npos) {
        // The transaction is over, and whatever the function ran next would commit by itself.
        connection.hit_fence_ = true;
        connection.discard();
        ::shutdown(PQsocket(connection.handle_.get()), SHUT_WR);
      }
    }
    return 1;
  }

  static bool succeeded(const Answer& answer) {
    return PQresultStatus(answer.get()) == PGRES_COMMAND_OK || PQresultStatus(answer.get()) == PGRES_TUPLES_OK;
  }

  const std::string& prepare(const SqlStatement& statement) {
    if (const auto found = prepared_.find(statement.text); found != prepared_.end()) return found->second;
    // If a session is shared after all, a name must not stand for another client's statement.
    const std::string name =
        "halfmq_" + std::to_string(prepares_++) + "_" + std::to_string(std::hash<std::string>{}(statement.text));
    const Answer answer(PQprepare(handle_.get(), name.c_str(), numbered(statement).c_str(), 0, nullptr));
    if (!succeeded(answer)) fail(answer.get());
    return prepared_[statement.text] = name;
  }

  // Reads a pipeline to its end. Throws the first error.
  std::vector<SqlResult> collect(const std::vector<const SqlStatement*>& statements) {
    std::vector<Answer> answers(statements.size());
    for (Answer& answer : answers) {
      answer.reset(PQgetResult(handle_.get()));
      const Answer end_of_statement(PQgetResult(handle_.get()));
    }
    // Outside a transaction block, the commit comes with the end of the pipeline, and can fail too.
    const Answer end(PQgetResult(handle_.get()));
    const bool ended = PQresultStatus(end.get()) == PGRES_PIPELINE_SYNC && PQexitPipelineMode(handle_.get()) == 1;
    if (!ended) discard();
    std::vector<SqlResult> results;
    results.reserve(answers.size());
    for (const Answer& answer : answers) {
      if (!succeeded(answer)) {
        doubt_preparation(*statements[results.size()], field(answer.get(), PG_DIAG_SQLSTATE));
        fail(answer.get());
      }
      results.push_back(read(answer.get()));
    }
    if (!ended) fail(end.get());
    if (is_unreplicated_)
      throw SqlError("the server has committed locally, but stopped waiting for its synchronous replica");
    return results;
  }

  // A prepared statement keeps the types that its values and its result had before a migration.
  void doubt_preparation(const SqlStatement& statement, std::string_view state) {
    if (!prepared_.contains(statement.text)) return;
    if (state.starts_with("42") || state == "0A000" || state == "26000") discard();
    if (state.starts_with("22")) prepared_.erase(statement.text);  // More likely, the value is at fault.
  }

  [[noreturn]] void fail(const PGresult* answer) {
    const auto state = field(answer, PG_DIAG_SQLSTATE);
    if (hit_fence_) throw SqlError(client::sql::kMustNotEnd);
    if (PQstatus(handle_.get()) != CONNECTION_OK) discard();
    if (!state.empty()) {
      throw SqlError(std::string(field(answer, PG_DIAG_MESSAGE_PRIMARY)) + " (SQLSTATE " + std::string(state) + ")",
                     std::string(state));
    }
    const std::string message = PQerrorMessage(handle_.get());
    throw SqlError(message.substr(0, message.find('\n')), PQstatus(handle_.get()) == CONNECTION_OK ? "" : "08006");
  }

  bool conflict_ = false;
  bool guarded_ = false;
  bool is_fenced_ = false;
  bool hit_fence_ = false;
  bool saw_commit_ = false;
  std::optional<bool> keeps_snapshot_by_default_;
  bool is_unreplicated_ = false;
  // False behind a pooler, where each transaction may get another session. The connection then prepares no statements,
  // and repeats `settings_` in each transaction.
  bool owns_session_ = false;
  client::sql::Statements settings_;
  std::size_t prepares_ = 0;
  client::ProcessOwner owner_;
  Handle handle_;
  std::optional<client::SocketCopy> socket_;
  std::map<std::string, std::string> prepared_;  // From a statement's text to its name.
};

}  // namespace

Result<std::shared_ptr<PostgreSql>> PostgreSql::open(std::string url, DatabaseOptions options) {
  return tried(std::shared_ptr<PostgreSql>(new PostgreSql(std::move(url), std::move(options))));
}

std::unique_ptr<SqlConnection> PostgreSql::connect(Purpose purpose) {
  return std::make_unique<PostgreSqlConnection>(url_, options(), purpose);
}

}  // namespace halfmq
