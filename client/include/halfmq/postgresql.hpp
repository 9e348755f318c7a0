// Link halfmq::postgresql.
#pragma once

#include <memory>
#include <string>

#include "halfmq/pooled_database.hpp"

struct pg_conn;

namespace halfmq {

// A PostgreSQL database, through libpq.
class PostgreSql final : public PooledDatabase {
 public:
  class Connection : public SqlConnection {
   public:
    // The driver's own handle, a PGconn*.
    [[nodiscard]] virtual pg_conn* handle() = 0;
  };

  // `url` is anything that libpq takes, such as postgresql://user:password@host:5432/database.
  static Result<std::shared_ptr<PostgreSql>> open(std::string url, DatabaseOptions options = {});

  [[nodiscard]] Dialect dialect() const override { return Dialect::postgresql; }

 private:
  PostgreSql(std::string url, DatabaseOptions options) : PooledDatabase(std::move(options)), url_(std::move(url)) {}
  [[nodiscard]] std::unique_ptr<SqlConnection> connect(Purpose purpose) override;

  std::string url_;
};

}  // namespace halfmq
