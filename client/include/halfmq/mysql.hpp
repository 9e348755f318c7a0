// Link halfmq::mysql.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "halfmq/pooled_database.hpp"

struct st_mysql;  // NOLINT(readability-identifier-naming): the driver names it.

namespace halfmq {

// A MySQL or MariaDB database, through MariaDB Connector/C. The application's tables must be InnoDB.
class MySql final : public PooledDatabase {
 public:
  class Connection : public SqlConnection {
   public:
    // The driver's own handle, a MYSQL*.
    [[nodiscard]] virtual st_mysql* handle() = 0;
  };

  // Called before each connection is made, to set options such as a client certificate.
  using Configure = std::function<void(st_mysql*)>;

  // `url` is mysql://user:password@host:3306/database, percent-encoded. It may end in ?ssl-mode=MODE&ssl-ca=FILE.
  static Result<std::shared_ptr<MySql>> open(std::string url, DatabaseOptions options = {}, Configure configure = {});

  [[nodiscard]] Dialect dialect() const override { return Dialect::mysql; }

 private:
  MySql(std::string url, DatabaseOptions options, Configure configure)
      : PooledDatabase(std::move(options)), url_(std::move(url)), configure_(std::move(configure)) {}
  [[nodiscard]] std::unique_ptr<SqlConnection> connect(Purpose purpose) override;

  std::string url_;
  Configure configure_;
};

}  // namespace halfmq
