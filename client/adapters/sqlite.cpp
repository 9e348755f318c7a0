#include "halfmq/sqlite.hpp"

#include <pthread.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <map>
#include <thread>
#include <utility>

#include <list>
#include <mutex>
#include "client/connection/process_owner.hpp"
#include "client/sql/statements.hpp"

namespace halfmq {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kMaxPrepared = 256;

using Handle = std::unique_ptr<sqlite3, decltype([](sqlite3* handle) { sqlite3_close_v2(handle); })>;
using Prepared = std::unique_ptr<sqlite3_stmt, decltype([](sqlite3_stmt* prepared) { sqlite3_finalize(prepared); })>;
using Running = std::unique_ptr<sqlite3_stmt, decltype([](sqlite3_stmt* prepared) { sqlite3_reset(prepared); })>;

int bind(sqlite3_stmt* prepared, int place, const SqlValue& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return sqlite3_bind_int64(prepared, place, *number);
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(prepared, place, text->data(), text->size(), nullptr, SQLITE_UTF8);
  }
  const std::string& bytes = std::get<Bytes>(value).data;
  return sqlite3_bind_blob64(prepared, place, bytes.data(), bytes.size(), nullptr);
}

std::optional<std::string> cell(sqlite3_stmt* prepared, int column) {
  const int type = sqlite3_column_type(prepared, column);
  if (type == SQLITE_NULL) return std::nullopt;
  const double real = type == SQLITE_FLOAT ? sqlite3_column_double(prepared, column) : 0;
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(prepared, column));
  std::string text(bytes, bytes + sqlite3_column_bytes(prepared, column));
  // SQLite's own text has only 15 digits.
  double written = 0;
  if (type == SQLITE_FLOAT) std::from_chars(text.data(), text.data() + text.size(), written);
  if (written == real) return text;
  std::array<char, 32> exact{};
  return std::string(exact.begin(), std::to_chars(exact.begin(), exact.end(), real).ptr);
}

// SQLite has no SQLSTATE. These are PostgreSQL's for the same faults.
const char* sqlstate_of(int code) {
  if (code == SQLITE_CONSTRAINT_UNIQUE || code == SQLITE_CONSTRAINT_PRIMARYKEY) return "23505";
  if (code == SQLITE_CONSTRAINT_NOTNULL) return "23502";
  if (code == SQLITE_CONSTRAINT_FOREIGNKEY) return "23503";
  if (code == SQLITE_CONSTRAINT_CHECK) return "23514";
  return code % 256 == SQLITE_CONSTRAINT ? "23000" : "HY000";
}

// Notes that this process has a file open. SQLite keeps one record of a process's locks on a file, and a forked child
// inherits that record but not the locks. Even a new connection could then corrupt the file.
class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& file) {
    std::error_code opening_will_tell;
    const auto name = std::filesystem::weakly_canonical(file, opening_will_tell);
    const std::lock_guard lock(all().mutex);
    for (const auto& [other, owner] : all().files) {
      if (other == name && !owner.is_this_process())
        throw SqlError("'" + file.string() +
                       "' was open at fork(), and SQLite cannot use it in the child; open it after forking");
    }
    entry_ = all().files.emplace(all().files.end(), name, client::ProcessOwner());
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    const std::lock_guard lock(all().mutex);
    all().files.erase(entry_);
  }

  [[nodiscard]] const client::ProcessOwner& owner() const { return entry_->second; }

 private:
  using Files = std::list<std::pair<std::filesystem::path, client::ProcessOwner>>;
  struct All {
    All() {
      const auto unlock = [] { all().mutex.unlock(); };
      ::pthread_atfork([] { all().mutex.lock(); }, unlock, unlock);
    }
    std::mutex mutex;
    Files files;
  };

  // It is never destroyed, since a database in a static variable may be closed later.
  static All& all() {
    static All& all = *new All;
    return all;
  }

  Files::iterator entry_;
};

class SqliteConnection final : public Sqlite::Connection {
 public:
  SqliteConnection(const std::filesystem::path& file, Clock::duration lock_timeout)
      : file_(file), lock_timeout_(lock_timeout) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(file.c_str(), &opened,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_FULLMUTEX, nullptr);
    handle_.reset(opened);
    if (status != SQLITE_OK) throw SqlError("cannot open " + file.string() + ": " + sqlite3_errstr(status));

    sqlite3_busy_handler(opened, [](void* self, int tries) { return of(self).wait_for_lock(tries) ? 1 : 0; }, this);
    sqlite3_rollback_hook(opened, [](void* self) { of(self).lost_ = of(self).guarded_.load(); }, this);
    sqlite3_commit_hook(opened, [](void* self) { return of(self).may_commit() ? 0 : 1; }, this);

    // Changing the mode needs the file to itself, and does not use the busy handler.
    for (int tries = 0; sqlite3_exec(opened, "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr) == SQLITE_BUSY;) {
      if (!wait_for_lock(tries++)) break;
    }
    if (run({"PRAGMA journal_mode"}).text() != "wal") {
      throw SqlError("'" + file.string() + "' cannot be put in WAL mode; it must be a writable file on a local disk");
    }
    run({"PRAGMA synchronous = FULL"});
  }

  sqlite3* handle() override { return handle_.get(); }

  SqlResult run(const SqlStatement& statement) override {
    file_.owner().require_for_sql();
    require_allowed(statement.text);
    if (is_interrupted_) throw SqlError("the connection has been interrupted");
    const Running running(prepare(statement.text));
    const std::unique_ptr<bool, decltype([](bool* flag) { *flag = false; })> until_done(&is_committing_);
    is_committing_ = statement.text == "COMMIT";
    if (std::cmp_not_equal(sqlite3_bind_parameter_count(running.get()), statement.values.size())) {
      throw SqlError("the statement does not have one ? for each value");
    }
    int place = 0;
    for (const SqlValue& value : statement.values) require(bind(running.get(), ++place, value), SQLITE_OK);

    SqlResult result;
    const int changes_before = sqlite3_total_changes(handle_.get());
    int status = sqlite3_step(running.get());
    for (; status == SQLITE_ROW; status = sqlite3_step(running.get())) {
      auto& row = result.rows.emplace_back();
      for (int column = 0; column < sqlite3_column_count(running.get()); ++column)
        row.push_back(cell(running.get(), column));
    }
    require(status, SQLITE_DONE);
    for (int column = 0; column < sqlite3_column_count(running.get()); ++column)
      result.columns.emplace_back(sqlite3_column_name(running.get(), column));
    // sqlite3_changes() keeps the count of the last statement that could change rows.
    if (sqlite3_total_changes(handle_.get()) != changes_before) {
      result.changed = static_cast<std::uint64_t>(sqlite3_changes(handle_.get()));
    }
    return result;
  }

  // A transaction takes the one write lock at its start, so it can neither deadlock nor fail to serialize.
  bool met_conflict() override { return false; }

  // The connection's mutex is free once its running statement has noticed, unless that hangs in a function.
  void interrupt() noexcept override {
    is_interrupted_ = true;
    sqlite3_mutex* mutex = sqlite3_db_mutex(handle_.get());
    for (int tries = 0; tries < 100; ++tries, std::this_thread::sleep_for(1ms)) {
      if (sqlite3_mutex_try(mutex) == SQLITE_OK) {
        sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
        return sqlite3_mutex_leave(mutex);
      }
      sqlite3_interrupt(handle_.get());  // Only if need be: while a cursor is open, this fails a ROLLBACK too.
    }
  }

  void guard(bool on) override {
    guarded_ = on;
    lost_ = false;
    tried_to_commit_ = false;
  }

 private:
  static SqliteConnection& of(void* self) { return *static_cast<SqliteConnection*>(self); }

  // Decides for the commit hook. If this returns false, SQLite turns the commit into a rollback.
  [[nodiscard]] bool may_commit() {
    if (guarded_ && !lost_ && !is_committing_) tried_to_commit_ = true;
    return !lost_ && !tried_to_commit_ && !is_interrupted_;
  }

  // SQLite's own handler soon sleeps 100 ms at a time, and a busy writer then starves the others.
  bool wait_for_lock(int tries) {
    if (tries == 0) give_up_at_ = Clock::now() + lock_timeout_;
    std::this_thread::sleep_for(std::min<Clock::duration>(50us * (tries + 1), 1ms));
    return Clock::now() < give_up_at_ && !is_interrupted_;
  }

  sqlite3_stmt* prepare(const std::string& text) {
    if (const auto found = prepared_.find(text); found != prepared_.end()) return found->second.get();
    sqlite3_stmt* made = nullptr;
    const char* rest = nullptr;
    require(sqlite3_prepare_v2(handle_.get(), text.c_str(), -1, &made, &rest), SQLITE_OK);
    Prepared prepared(made);
    if (!prepared || std::string_view(rest).find_first_not_of(" \t\r\n;") != std::string_view::npos) {
      throw SqlError("the text must be exactly one statement");
    }
    if (prepared_.size() >= kMaxPrepared) prepared_.clear();
    return (prepared_[text] = std::move(prepared)).get();
  }

  void require(int status, int wanted) const {
    if (status == wanted) return;
    if (tried_to_commit_) throw SqlError(client::sql::kMustNotEnd);
    // The message is valid only until the next call, which interrupt() may make on another thread.
    sqlite3_mutex* mutex = sqlite3_db_mutex(handle_.get());
    sqlite3_mutex_enter(mutex);
    const std::unique_ptr<sqlite3_mutex, decltype(&sqlite3_mutex_leave)> lock(mutex, sqlite3_mutex_leave);
    const int code = sqlite3_extended_errcode(handle_.get());
    throw SqlError(sqlite3_errmsg(handle_.get()), sqlstate_of(code), code);
  }

  OpenFile file_;
  Clock::duration lock_timeout_;
  Clock::time_point give_up_at_;
  std::atomic<bool> is_interrupted_ = false;
  std::atomic<bool> guarded_ = false;
  bool tried_to_commit_ = false;
  bool is_committing_ = false;      // The COMMIT is the SDK's, not one on the application's handle.
  std::atomic<bool> lost_ = false;  // The guarded transaction has been rolled back.
  Handle handle_;
  std::map<std::string, Prepared> prepared_;
};

}  // namespace

Result<std::shared_ptr<Sqlite>> Sqlite::open(const std::filesystem::path& file, DatabaseOptions options) {
  if (file.empty() || file == ":memory:")
    return Error{ErrorCode::invalid, "a SQLite database must be a file, to outlast a crash"};
  // Connections are opened later too, perhaps after the process has changed its directory.
  return tried(std::shared_ptr<Sqlite>(new Sqlite(std::filesystem::absolute(file), std::move(options))));
}

std::unique_ptr<SqlConnection> Sqlite::connect(Purpose purpose) {
  return std::make_unique<SqliteConnection>(file_, purpose == Purpose::work ? 30s : 1s);
}

}  // namespace halfmq
