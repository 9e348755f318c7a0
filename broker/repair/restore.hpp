#pragma once

#include "broker/core/common/journal.hpp"
#include "broker/replica/outcome_rows.hpp"
#include "broker/replica/recovery.hpp"
#include "storage/log/writer.hpp"

namespace halfmq::broker {

// Fills an empty disk from a backup, or from a cluster's last survivor. The result is a single broker with the same log
// id, which is held. It has a new cluster id, so the old nodes are refused. Its calls block.
class Restorer {
 public:
  Restorer(Disk disk, Host& host, std::uint64_t log_id) : disk_(disk), host_(host), writer_(disk.log, log_id) {}

  void add_rows(const IndexRows& rows) const { import_outcomes(disk_.index, rows); }
  void add_batch(const storage::Batch& batch);
  // Returns the time of the last record that was restored. Everything is durable on return.
  Time finish();

 private:
  void write();

  Disk disk_;
  Host& host_;
  storage::LogWriter writer_;
  std::vector<storage::Batch> unwritten_;
};

// Records that the log's history may have been longer, and so holds the broker.
void record_restore(Journal& journal, const Host& host);

}  // namespace halfmq::broker
