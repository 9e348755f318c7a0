#include "client/sql/schema.hpp"

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <thread>

#include "client/sql/local_transaction.hpp"

namespace halfmq {
namespace {

// Column types that compare byte for byte. MySQL's text types ignore letter case and trailing spaces.
struct Types {
  std::string name;
  std::string key;
  std::string blob;
  std::string table_options;
};

Types types_of(Dialect dialect) {
  if (dialect == Dialect::sqlite) return {"TEXT", "BLOB", "BLOB", " WITHOUT ROWID"};
  if (dialect == Dialect::postgresql) return {"text COLLATE \"C\"", "bytea", "bytea", ""};
  return {"VARBINARY(160)", "VARBINARY(1024)", "LONGBLOB", " ENGINE = InnoDB ROW_FORMAT = DYNAMIC"};
}

struct AddedColumn {
  std::string table;
  std::string name;
  std::string type;

  [[nodiscard]] std::string addition(Dialect dialect) const {
    return "ALTER TABLE " + table + " ADD COLUMN " + (dialect == Dialect::postgresql ? "IF NOT EXISTS " : "") + name +
           " " + type;
  }
};

std::vector<AddedColumn> columns_of_version_2(Dialect dialect) {
  const std::string text = types_of(dialect).name + " NOT NULL DEFAULT ''";
  const std::string number = "BIGINT NOT NULL DEFAULT 0";
  return {{"halfmq_request", "fingerprint", text},
          {"halfmq_dedup", "broker", number},
          {"halfmq_dedup", "topic", text},
          {"halfmq_dedup", "message_id", text},
          {"halfmq_step", "checksum", number}};
}

std::string create_table(Dialect dialect, const std::string& table, const std::vector<std::string>& lines) {
  std::string body;
  for (const std::string& line : lines) body += (body.empty() ? "\n  " : ",\n  ") + line;
  return "CREATE TABLE IF NOT EXISTS " + table + " (" + body + "\n)" + types_of(dialect).table_options;
}

std::string create_broker_table(Dialect dialect) {
  return create_table(
      dialect, "halfmq_broker",
      {"database_id " + types_of(dialect).name + " NOT NULL", "broker BIGINT NOT NULL", "generation BIGINT NOT NULL",
       "written_at BIGINT NOT NULL", "secret BIGINT NOT NULL", "PRIMARY KEY (database_id, broker)"});
}

}  // namespace

std::vector<std::string> schema_of(Dialect dialect) {
  const Types types = types_of(dialect);
  const std::string name = types.name + " NOT NULL";
  const std::string key = types.key + " NOT NULL";
  std::vector<std::string> schema;

  // Adds a table whose rows expire. Clean-up finds them through an index on `scope` and the expiry.
  const auto expiring = [&](const std::string& table, std::vector<std::string> lines, const std::string& primary_key,
                            const std::string& scope) {
    const std::string index = table + "_expiry";
    const std::string columns = "(" + scope + ", expires_at)";
    lines.insert(lines.end(), {"repeats BIGINT NOT NULL DEFAULT 0", "expires_at BIGINT NOT NULL"});
    for (const AddedColumn& column : columns_of_version_2(dialect)) {
      if (column.table == table) lines.push_back(column.name + " " + column.type);
    }
    lines.push_back("PRIMARY KEY (" + primary_key + ")");
    // MySQL has no CREATE INDEX IF NOT EXISTS, and the others have no index inside CREATE TABLE.
    if (dialect == Dialect::mysql) lines.push_back("INDEX " + index + " " + columns);
    schema.push_back(create_table(dialect, table, lines));
    if (dialect != Dialect::mysql)
      schema.push_back("CREATE INDEX IF NOT EXISTS " + index + " ON " + table + " " + columns);
  };

  expiring("halfmq_marker", {"transaction_id " + name, "outcome " + name, "broker BIGINT NOT NULL"}, "transaction_id",
           "broker");
  expiring("halfmq_request", {"producer_group " + name, "request_id " + key, "result " + types.blob},
           "producer_group, request_id", "producer_group");
  expiring("halfmq_dedup", {"consumer_group " + name, "dedup_key " + key}, "consumer_group, dedup_key",
           "consumer_group");
  expiring("halfmq_step",
           {"workflow_id " + key, "step " + key, "state " + name, "result " + types.blob, "broker BIGINT NOT NULL",
            "workflow_serial BIGINT NOT NULL"},
           "workflow_id, step", "broker");
  schema.push_back(create_broker_table(dialect));
  // This table comes last, so that if it exists, the others do.
  schema.push_back(
      create_table(dialect, "halfmq_identity",
                   {"one INTEGER NOT NULL PRIMARY KEY", "database_id " + name, "version INTEGER NOT NULL"}));
  return schema;
}

std::vector<std::string> schema_upgrade_of(Dialect dialect) {
  std::vector<std::string> upgrade{create_broker_table(dialect)};
  for (const AddedColumn& column : columns_of_version_2(dialect)) upgrade.push_back(column.addition(dialect));
  return upgrade;
}

namespace client::sql {
namespace {

using namespace std::chrono_literals;
using Purpose = Database::Purpose;

constexpr std::int64_t kSchemaVersion = 2;
constexpr std::int64_t kOldestUsableVersion = 1;

// Any number will do, so long as all who create the tables use the same.
constexpr auto kPostgreSqlSchemaLock = "SELECT pg_advisory_xact_lock(7650765076507650)";

bool has_column(Database& database, const std::string& table, const std::string& column) {
  LocalTransaction transaction(database, Purpose::work);
  transaction.begin(Isolation::read_committed, {});
  try {
    transaction.connection().run({"SELECT " + column + " FROM " + table + " WHERE 1 = 0"});
    return true;
  } catch (const SqlError&) {
    return false;
  }
}

void create_tables(Database& database, std::vector<std::string> texts) {
  Statements statements;
  // In PostgreSQL, two sessions that both create a table "if not exists" collide.
  if (database.dialect() == Dialect::postgresql) statements.push_back({kPostgreSqlSchemaLock});
  for (std::string& text : texts) statements.push_back({std::move(text)});
  LocalTransaction transaction(database, Purpose::work);
  transaction.begin(Isolation::read_committed, statements);
  transaction.commit();
}

[[noreturn]] void fail_upgrade(const SqlError& cause) {
  throw SqlError(std::string("its HalfMQ tables could not be upgraded to version 2 (") + cause.what() +
                 "); run the output of 'halfmq schema DIALECT --upgrade', and grant the use of halfmq_broker");
}

}  // namespace

std::string find_identity(Database& database) {
  const Dialect dialect = database.dialect();
  // A team that manages its own schema may have given us no right to create tables.
  if (!has_column(database, "halfmq_identity", "version")) create_tables(database, schema_of(dialect));

  const SqlStatement read{"SELECT database_id, version FROM halfmq_identity"};
  LocalTransaction transaction(database, Purpose::work);
  if (transaction.begin(Isolation::read_committed, {read}).rows.empty()) {
    transaction.connection().run(
        {std::string("INSERT INTO halfmq_identity (one, database_id, version) VALUES (1, ?, ?)") +
             (dialect == Dialect::mysql ? " ON DUPLICATE KEY UPDATE one = 1" : " ON CONFLICT DO NOTHING"),
         {boost::uuids::to_string(boost::uuids::random_generator()()), kOldestUsableVersion}});
  }
  transaction.commit();

  // Read outside that transaction, whose snapshot may not have the row that a quicker process inserted.
  const SqlResult found = database.acquire(Purpose::work)->run(read);
  if (found.number(0, 1) > kSchemaVersion) {
    throw SqlError("its HalfMQ tables are of version " + found.text(0, 1) + "; this SDK knows version " +
                   std::to_string(kSchemaVersion));
  }
  try {
    if (!has_column(database, "halfmq_broker", "generation")) create_tables(database, {create_broker_table(dialect)});
  } catch (const SqlError& error) {
    fail_upgrade(error);
  }
  return found.text(0, 0);
}

void upgrade_table(Database& database, std::string_view table) {
  const auto now = std::chrono::steady_clock::now;
  const auto deadline = now() + 1min;
  for (const AddedColumn& column : columns_of_version_2(database.dialect())) {
    while (column.table == table && !has_column(database, column.table, column.name)) {
      const auto begun_at = now();
      try {
        LocalTransaction transaction(database, Purpose::background);
        transaction.begin(Isolation::read_committed, {{column.addition(database.dialect())}});
        transaction.commit();
        break;
      } catch (const SqlError& error) {
        if (has_column(database, column.table, column.name)) break;  // Another process was quicker.
        // A background connection gives up on a lock after a second. What fails at once would fail again.
        if (now() < begun_at + 500ms || now() > deadline) fail_upgrade(error);
        std::this_thread::sleep_for(1s);
      }
    }
  }
}

}  // namespace client::sql
}  // namespace halfmq
