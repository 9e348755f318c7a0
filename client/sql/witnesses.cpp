#include "client/sql/witnesses.hpp"

#include <algorithm>
#include <utility>

namespace halfmq::client {

void Witnesses::add(std::vector<sql::Witness> committed) {
  const std::lock_guard lock(mutex_);
  if (open_.rows.empty()) open_.begun_at = wall_clock();
  std::ranges::move(committed, std::back_inserter(open_.rows));
}

void Witnesses::close_batch() {
  const std::lock_guard lock(mutex_);
  if (!open_.rows.empty()) closed_.push_back(std::exchange(open_, {}));
  // Forget old batches, whose rows may have been cleaned up. Half the retention is a margin for other machines' clocks.
  std::erase_if(closed_, [this](const Batch& batch) { return wall_clock() >= batch.begun_at + retention_ / 2; });
}

void Witnesses::note_generation(std::uint64_t generation) {
  for (Batch& batch : closed_) batch.generation = batch.generation.value_or(generation);
}

void Witnesses::forget_before(std::uint64_t generation) {
  std::erase_if(closed_, [&](const Batch& batch) { return batch.generation.value_or(generation) < generation; });
}

void Witnesses::forget_all() {
  close_batch();
  closed_.clear();
}

bool Witnesses::find_lost(SqlConnection& connection, const std::function<void(std::string_view)>& log) {
  close_batch();
  bool has_lost = false;
  for (const Batch& batch : closed_) {
    for (const sql::Witness& row : batch.rows) {
      if (!connection.run(row.lookup).rows.empty()) continue;
      has_lost = true;
      log("the database has lost " + row.subject + ", which it had committed");
    }
  }
  return has_lost;
}

}  // namespace halfmq::client
