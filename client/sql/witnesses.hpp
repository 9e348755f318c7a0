#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "client/sql/statements.hpp"

namespace halfmq::client {

// Remembers the rows that this client has committed since the database's generation was last raised. A replica usually
// lags by less than a generation, so after a failover only these rows show what was lost. Only add() is thread-safe.
class Witnesses {
 public:
  // `retention` is how long the rows are sure to stay.
  explicit Witnesses(std::chrono::milliseconds retention) : retention_(retention) {}

  // Call this after the COMMIT.
  void add(std::vector<sql::Witness> committed);

  // Call close_batch() before reading the generation, and note_generation() with the value that was read.
  void close_batch();
  void note_generation(std::uint64_t generation);

  // Call this once the broker has recorded `generation`, which then covers the rows that were committed before it.
  void forget_before(std::uint64_t generation);
  void forget_all();

  // Looks up every row, logs those that are missing, and returns whether any is. Throws SqlError.
  [[nodiscard]] bool find_lost(SqlConnection& connection, const std::function<void(std::string_view)>& log);

 private:
  struct Batch {
    std::vector<sql::Witness> rows;
    Timestamp begun_at;
    std::optional<std::uint64_t> generation;  // A generation that was read after all these rows had committed.
  };

  std::chrono::milliseconds retention_;
  std::deque<Batch> closed_;
  std::mutex mutex_;
  Batch open_;
};

}  // namespace halfmq::client
