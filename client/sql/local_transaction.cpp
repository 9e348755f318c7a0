#include "client/sql/local_transaction.hpp"

namespace halfmq::client {

SqlResult LocalTransaction::begin(Isolation isolation, const sql::Statements& opening) {
  auto statements = sql::begin(database_.dialect(), isolation);
  statements.insert(statements.end(), opening.begin(), opening.end());
  for (bool last_try = false;; last_try = true) {
    connection_ = database_.acquire(purpose_);
    connection_->set_dialect(database_.dialect());
    if (watchdog_ != nullptr) interrupter_.emplace(*watchdog_, deadline_, *connection_);
    try {
      connection_->guard(true);
      auto results = connection_->run_all(statements);
      connection_->keep_transaction(true);
      return std::move(results.back());
    } catch (const SqlError&) {
      if (last_try || !connection_->discarded() || is_overdue()) throw;
      roll_back();
    }
  }
}

void LocalTransaction::commit() {
  connection_->keep_transaction(false);
  connection_->run({"COMMIT"});
  give_back();
}

void LocalTransaction::roll_back() noexcept {
  if (!connection_) return;
  connection_->keep_transaction(false);
  try {
    connection_->run({"ROLLBACK"});
  } catch (...) {
    connection_->discard();  // Closing it rolls back too.
  }
  give_back();
}

void LocalTransaction::give_back() noexcept {
  try {
    // A discarded connection's transaction may still be open, and in MySQL, lifting the guard would commit it.
    if (!connection_->discarded()) connection_->guard(false);
  } catch (...) {
    connection_->discard();
  }
  interrupter_.reset();
  connection_.reset();
}

}  // namespace halfmq::client
