#include "halfmq/mysql.hpp"

#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/case_conv.hpp>
#include <utility>

#include "client/adapters/mysql_url.hpp"
#include "client/adapters/socket_copy.hpp"
#include "client/connection/process_owner.hpp"

namespace halfmq {
namespace {

using Handle = std::unique_ptr<MYSQL, decltype([](MYSQL* handle) { mysql_close(handle); })>;
using Rows = std::unique_ptr<MYSQL_RES, decltype([](MYSQL_RES* rows) { mysql_free_result(rows); })>;

// In hexadecimal, a value stays a value whatever it holds and whatever the session's SQL mode.
std::string literal(const SqlValue& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return " " + std::to_string(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return " _utf8mb4 x'" + boost::algorithm::hex(*text) + "'";
  return " x'" + boost::algorithm::hex(std::get<Bytes>(value).data) + "'";
}

// Has the kernel end the connection once the server's host has been unreachable for 30 s. A slow statement is safe.
void notice_lost_host(int socket) {
  const int on = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  for (const auto& [name, value] : {std::pair{TCP_KEEPIDLE, 10}, {TCP_KEEPINTVL, 5}, {TCP_USER_TIMEOUT, 30'000}}) {
    ::setsockopt(socket, IPPROTO_TCP, name, &value, sizeof value);
  }
}

// ER_CHECKREAD is how MariaDB reports a serialization failure under snapshot isolation.
bool is_conflict(std::int64_t error) { return error == ER_LOCK_DEADLOCK || error == ER_CHECKREAD; }

// The server is read-only, is going away, or has ended the session. A new connection may reach a better one.
bool calls_for_new_connection(unsigned error) {
  constexpr std::array kOfServer{1053U, 1290U, 1792U, 1836U, 1927U, 4031U};
  return (error >= CR_MIN_ERROR && error <= CR_MAX_ERROR) || std::ranges::count(kOfServer, error) > 0;
}

// What the query of a URL asks for, in the words of MySQL's own client.
struct Encryption {
  explicit Encryption(const client::MySqlUrl& url) {
    for (const auto& [name, value] : url.parameters) {
      if (name != "ssl-mode" && name != "ssl-ca") throw SqlError("the URL's only parameters are ssl-mode and ssl-ca");
      (name == "ssl-ca" ? authority : mode) = value;
    }
    boost::to_upper(mode, std::locale::classic());
    if (mode.empty()) mode = authority.empty() ? "DISABLED" : "VERIFY_IDENTITY";
    constexpr std::array kModes{"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"};
    if (std::ranges::count(kModes, mode) == 0)
      throw SqlError("ssl-mode is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY");
  }

  void apply(MYSQL* handle) const {
    // Both are always set, since the driver's defaults depend on its version.
    const auto encrypts = static_cast<my_bool>(mode != "DISABLED");
    // The driver checks a certificate only together with its name.
    const auto verifies = static_cast<my_bool>(mode.starts_with("VERIFY") || (encrypts != 0 && !authority.empty()));
    mysql_options(handle, MYSQL_OPT_SSL_ENFORCE, &encrypts);
    mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
    if (verifies == 0) return;
    if (!authority.empty()) mysql_options(handle, MYSQL_OPT_SSL_CA, authority.c_str());
    // From version 3.4 on, it accepts a self-signed certificate unless it is told whom to trust.
    if (authority.empty() && MARIADB_PACKAGE_VERSION_ID >= 30400)
      mysql_options(handle, MYSQL_OPT_SSL_CAPATH, "/etc/ssl/certs");
  }

  [[nodiscard]] bool is_required() const { return mode != "DISABLED" && mode != "PREFERRED"; }

  std::string mode;
  std::string authority;
};

class MySqlConnection final : public MySql::Connection {
 public:
  MySqlConnection(const std::string& text, const MySql::Configure& configure) : handle_(mysql_init(nullptr)) {
    const client::MySqlUrl url(text);
    const unsigned connect_seconds = 10;
    const my_bool no = 0;
    const unsigned no_local_files = 0;
    mysql_options(handle_.get(), MYSQL_OPT_CONNECT_TIMEOUT, &connect_seconds);
    mysql_options(handle_.get(), MYSQL_OPT_LOCAL_INFILE, &no_local_files);
    mysql_options(handle_.get(), MYSQL_SET_CHARSET_NAME, "utf8mb4");
    const Encryption encryption(url);
    encryption.apply(handle_.get());
    if (configure) configure(handle_.get());
    mysql_options(handle_.get(), MYSQL_OPT_RECONNECT, &no);
    // With a port, "localhost" should not mean the default Unix socket, which may be another server's.
    const unsigned tcp = MYSQL_PROTOCOL_TCP;
    if (url.port != 0) mysql_options(handle_.get(), MYSQL_OPT_PROTOCOL, &tcp);
    if (mysql_real_connect(handle_.get(), url.host.c_str(), url.user.c_str(), url.password.c_str(),
                           url.database.c_str(), url.port, nullptr, CLIENT_MULTI_RESULTS) == nullptr) {
      fail();
    }
    if (encryption.is_required() && mysql_get_ssl_cipher(handle_.get()) == nullptr)
      throw SqlError("the URL requires TLS, and the server does not offer it");
    socket_.emplace(mysql_get_socket(handle_.get()));
    notice_lost_host(mysql_get_socket(handle_.get()));
  }

  MYSQL* handle() override { return handle_.get(); }
  void interrupt() noexcept override {
    if (socket_) socket_->shut_down();
  }

  SqlResult run(const SqlStatement& statement) override {
    owner_.require_for_sql();
    require_allowed(statement.text);
    // With auto-commit off, the next statement begins the transaction, and saves this one's round trip.
    if (statement.text == "BEGIN" && std::exchange(awaits_begin_, false)) return {};
    note_conflict();
    const std::string text =
        replace_placeholders(Dialect::mysql, statement, [&](std::size_t i) { return literal(statement.values[i]); });
    if (mysql_real_query(handle_.get(), text.data(), text.size()) != 0) fail();
    SqlResult result = read();
    // A CALL has a result for each SELECT in it, and then its own, which may be an error.
    while (mysql_more_results(handle_.get()) != 0) {
      if (mysql_next_result(handle_.get()) != 0) fail();
      result.changed = read().changed;
    }
    return result;
  }

  bool met_conflict() override {
    note_conflict();
    if (conflict_ || discarded()) return conflict_;
    // Closing a prepared statement clears the handle's error, but the server still has it.
    try {
      const SqlResult errors = run({"SHOW ERRORS"});
      conflict_ = !errors.rows.empty() && is_conflict(errors.number(0, 1));
    } catch (const SqlError&) {
      discard();
    }
    return conflict_;
  }

  // With auto-commit off, statements after a deadlock begin a new transaction, which the SDK then rolls back.
  // A session cannot ask the server for keepalives, so only a limit on idleness frees the locks of a host that has
  // vanished. A session that has set its own limit keeps it.
  void guard(bool on) override {
    run({on ? "SET @halfmq_wait = @@session.wait_timeout, SESSION autocommit = 0, SESSION wait_timeout = "
              "IF(@@session.wait_timeout = @halfmq_unset, LEAST(@@session.wait_timeout, 45), "
              "@@session.wait_timeout)"
            : "SET SESSION autocommit = 1, SESSION wait_timeout = @halfmq_wait"});
    conflict_ = false;
    awaits_begin_ = on;
  }

 private:
  SqlResult read() {
    const Rows rows(mysql_store_result(handle_.get()));
    if (!rows) {
      if (mysql_field_count(handle_.get()) != 0) fail();
      return {.changed = mysql_affected_rows(handle_.get())};
    }

    SqlResult result;
    while (const MYSQL_FIELD* field = mysql_fetch_field(rows.get())) result.columns.emplace_back(field->name);
    while (const char* const* row = mysql_fetch_row(rows.get())) {
      const auto* sizes = mysql_fetch_lengths(rows.get());
      auto& cells = result.rows.emplace_back(mysql_num_fields(rows.get()));
      for (std::size_t column = 0; column < cells.size(); ++column) {
        if (row[column] != nullptr) cells[column].emplace(row[column], sizes[column]);
      }
    }
    return result;
  }

  // The handle keeps only its last error, so this looks before every statement that would replace it.
  void note_conflict() { conflict_ = conflict_ || is_conflict(mysql_errno(handle_.get())); }

  [[noreturn]] void fail() {
    const unsigned error = mysql_errno(handle_.get());
    if (calls_for_new_connection(error)) discard();
    throw SqlError(std::string(mysql_error(handle_.get())) + " (error " + std::to_string(error) + ")",
                   mysql_sqlstate(handle_.get()), static_cast<int>(error));
  }

  client::ProcessOwner owner_;
  Handle handle_;
  std::optional<client::SocketCopy> socket_;
  bool conflict_ = false;
  bool awaits_begin_ = false;
};

}  // namespace

Result<std::shared_ptr<MySql>> MySql::open(std::string url, DatabaseOptions options, Configure configure) {
  return tried(std::shared_ptr<MySql>(new MySql(std::move(url), std::move(options), std::move(configure))));
}

std::unique_ptr<SqlConnection> MySql::connect(Purpose purpose) {
  auto connection = std::make_unique<MySqlConnection>(url_, configure_);
  // A session cannot change this setting. The value 1 syncs at each commit, and so does MariaDB's 3.
  const auto flush = connection->query("SELECT @@innodb_flush_log_at_trx_commit").number();
  if (flush != 1 && flush != 3 && options().require_durable_server) {
    throw SqlError("the server has innodb_flush_log_at_trx_commit = " + std::to_string(flush) +
                   ", so its commits are not durable; set it to 1");
  }
  // With a binary log, the value 1 leaves the commit's sync to that log.
  if (flush == 1 && options().require_durable_server &&
      connection->query("SELECT @@log_bin AND @@sync_binlog <> 1").number() != 0) {
    throw SqlError(
        "the server has a binary log that it does not sync, so its commits are not durable; set sync_binlog to 1");
  }
  // The server's defaults could have COMMIT begin the next transaction.
  connection->query("SET SESSION autocommit = 1, completion_type = 'NO_CHAIN'");
  // An unusual timeout, so that guard() can tell when a setup statement has set another, even the server's default.
  connection->query("SET SESSION wait_timeout = @@session.wait_timeout + 1");
  connection->query("SET @halfmq_unset = @@session.wait_timeout");
  if (purpose == Purpose::background)
    connection->query("SET SESSION innodb_lock_wait_timeout = 1, lock_wait_timeout = 1");
  return connection;
}

}  // namespace halfmq
