#pragma once

#include <memory>
#include <string>
#include <vector>

#include "halfmq/database.hpp"
#include "halfmq/result.hpp"

namespace halfmq {

struct DatabaseOptions {
  // Statements to run on each new connection: "PRAGMA foreign_keys = ON", "SET search_path = shop".
  std::vector<std::string> setup{};

  // Refuses a server that is set to confirm commits before they are on disk. If such a server crashed, it could lose
  // rows whose messages have been delivered.
  bool require_durable_server = true;
};

// The base of the ready-made adapters. It opens connections as threads need them, and keeps them for reuse.
class PooledDatabase : public Database {
 public:
  [[nodiscard]] std::shared_ptr<SqlConnection> acquire(Purpose purpose) final;

 protected:
  explicit PooledDatabase(DatabaseOptions options);

  [[nodiscard]] const DatabaseOptions& options() const { return options_; }

  // Returns `database` if a first connection can be opened.
  template <class Adapter>
  static Result<std::shared_ptr<Adapter>> tried(std::shared_ptr<Adapter> database) {
    try {
      const auto connection = database->acquire(Purpose::work);
      return database;
    } catch (const SqlError& error) {
      return Error{ErrorCode::database, error.what()};
    }
  }

 private:
  struct Idle;

  // Throws SqlError.
  [[nodiscard]] virtual std::unique_ptr<SqlConnection> connect(Purpose purpose) = 0;

  DatabaseOptions options_;
  std::shared_ptr<Idle> idle_;
};

}  // namespace halfmq
