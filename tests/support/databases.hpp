// Real databases for tests. scripts/with-databases starts the servers.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "halfmq/open_database.hpp"
#include "tests/support/real.hpp"

namespace halfmq::test {

// Repeats the test for each database.
#define EACH_DIALECT GENERATE(Dialect::sqlite, Dialect::postgresql, Dialect::mysql)
#define EACH_SERVER GENERATE(Dialect::postgresql, Dialect::mysql)

// A new database with only `notes (note VARCHAR PRIMARY KEY)` and `effects (note VARCHAR)`. The destructor drops it.
class TestDatabase {
 public:
  explicit TestDatabase(Dialect kind);
  TestDatabase(const TestDatabase&) = delete;
  TestDatabase& operator=(const TestDatabase&) = delete;
  ~TestDatabase();

  // address() is the server's HOST:PORT. url_through() is the database's URL with `proxy` in place of that address.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::string url_through(const std::string& proxy) const;

  [[nodiscard]] std::shared_ptr<SqlConnection> borrow() const { return db->acquire(Database::Purpose::work); }
  SqlResult query(const std::string& text) const { return borrow()->query(text); }

  // The notes in a table, sorted.
  [[nodiscard]] Strings notes(const std::string& table = "notes") const;
  [[nodiscard]] std::int64_t count(const std::string& table) const {
    return query("SELECT COUNT(*) FROM " + table).number();
  }

  // The rows of the tables above and of the SDKs' tables. load() replaces all that a database has in those.
  using Dump = std::map<std::string, SqlResult>;
  [[nodiscard]] Dump dump() const;
  void load(const Dump& dump) const;

  Dialect dialect;
  std::string url;
  std::shared_ptr<Database> db;

 private:
  TemporaryDirectory directory_;
  std::string server_url_;
  std::string name_;
};

// Runs a statement on the driver's own handle, as an application would. False if it fails.
bool run_on_handle(Dialect dialect, SqlConnection& connection, const std::string& text);

// A custom adapter that passes each statement to `watch` to run, except in transactions that raise the generation.
class WatchedDatabase final : public Database {
 public:
  using Watch = std::function<SqlResult(SqlConnection& real, const SqlStatement&)>;

  WatchedDatabase(std::shared_ptr<Database> real, Watch watch) : real_(std::move(real)), watch_(std::move(watch)) {}

  [[nodiscard]] Dialect dialect() const override { return real_->dialect(); }
  [[nodiscard]] std::shared_ptr<SqlConnection> acquire(Purpose purpose) override;

 private:
  std::shared_ptr<Database> real_;
  Watch watch_;
};

// A producer of the group "shop".
[[nodiscard]] Producer attach(const ConnectionOptions& connection, const std::shared_ptr<Database>& database,
                              const Retention& retention = {});

// A long prepare timeout, so that a slow machine is not taken for a frozen broker.
inline constexpr TransactOptions kPatient{.prepare_timeout = kPatience};

// A function that stores `note` and publishes it to "orders".
[[nodiscard]] inline auto write_note(std::string note) {
  return [note = std::move(note)](SqlConnection& sql, Outbox& out) {
    sql.query("INSERT INTO notes VALUES (?)", note);
    out.publish({.topic = "orders", .body = note});
  };
}

// A handler that notes the effect, and passes the message on to "results".
inline void take_effect(SqlConnection& sql, const ReceivedMessage& message, Outbox& out) {
  sql.query("INSERT INTO effects VALUES (?)", message.body);
  out.publish({.topic = "results", .body = message.body});
}

inline ConsumerOptions reading_orders(const ConnectionOptions& connection, const std::string& group = "stock") {
  return {.connection = connection, .group = group, .topics = {"orders"}};
}

template <class Handler = decltype(&take_effect)>
Consumer apply_once(const BrokerProcess& broker, const std::shared_ptr<Database>& db, DedupOptions options = {},
                    Handler handler = take_effect) {
  options.transact.prepare_timeout = kPatience;
  return Consumer::subscribe(reading_orders(to(broker)), db, handler, options).value();
}

inline void await_no_backlog(const BrokerProcess& broker, const std::string& group = "stock") {
  REQUIRE(wait_until([&] { return progress(broker, group).backlog == 0; }));
}

// The topic's bodies, once no transaction is open.
[[nodiscard]] Strings settled(const BrokerProcess& broker, const std::string& topic = "orders");

}  // namespace halfmq::test
