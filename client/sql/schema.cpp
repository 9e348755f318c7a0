#include "halfmq/database.hpp"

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

}  // namespace

std::vector<std::string> schema_of(Dialect dialect) {
  const Types types = types_of(dialect);
  const std::string name = types.name + " NOT NULL";
  const std::string key = types.key + " NOT NULL";
  std::vector<std::string> schema;

  const auto create = [&](const std::string& table, const std::vector<std::string>& lines) {
    std::string body;
    for (const std::string& line : lines) body += (body.empty() ? "\n  " : ",\n  ") + line;
    schema.push_back("CREATE TABLE IF NOT EXISTS " + table + " (" + body + "\n)" + types.table_options);
  };
  // A table of rows that expire, and whose clean-up goes by `scope`.
  const auto expiring = [&](const std::string& table, std::vector<std::string> lines, const std::string& primary_key,
                            const std::string& scope) {
    const std::string index = table + "_expiry";
    const std::string columns = "(" + scope + ", expires_at)";
    lines.insert(lines.end(), {"repeats BIGINT NOT NULL DEFAULT 0", "expires_at BIGINT NOT NULL",
                               "PRIMARY KEY (" + primary_key + ")"});
    // MySQL has no CREATE INDEX IF NOT EXISTS, and the others have no index inside CREATE TABLE.
    if (dialect == Dialect::mysql) lines.push_back("INDEX " + index + " " + columns);
    create(table, lines);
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
  // Last, so that where it exists, the others do.
  create("halfmq_identity", {"one INTEGER NOT NULL PRIMARY KEY", "database_id " + name, "version INTEGER NOT NULL"});
  return schema;
}

}  // namespace halfmq
