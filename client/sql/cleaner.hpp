#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "client/sender.hpp"
#include "client/sql/attached_database.hpp"

namespace halfmq::client {

// Deletes the expired rows that the broker no longer needs, in small transactions, on a thread of its own.
// Any number of processes may do so at once. The sender must outlive it.
class Cleaner {
 public:
  // Every role deletes markers. A producer also deletes request rows, a consumer dedup rows, a participant step rows.
  enum class Role : std::uint8_t { producer, consumer, participant };

  Cleaner(std::shared_ptr<AttachedDatabase> attached, Sender& sender, Role role);

 private:
  void run(const std::stop_token& stop);

  // Each of these handles one batch of expired rows, and returns the size of that batch.
  std::size_t clean_markers();
  std::size_t clean_own_rows();
  std::size_t clean_steps();
  std::size_t clean_requests();
  std::size_t clean_dedup();

  [[nodiscard]] SqlResult select(const SqlStatement& keys);
  void run_together(const sql::Statements& deletions);
  std::size_t erase(const std::vector<std::string>& keys,
                    const std::function<SqlStatement(const std::string&)>& deletion);

  std::shared_ptr<AttachedDatabase> attached_;
  Sender& sender_;
  Role role_;
  // The expiry time at which each table's next scan starts, so that it gets past rows that have to stay.
  std::int64_t markers_from_ = 0;
  std::int64_t steps_from_ = 0;
  std::int64_t dedup_from_ = 0;
  std::jthread thread_;
};

}  // namespace halfmq::client
