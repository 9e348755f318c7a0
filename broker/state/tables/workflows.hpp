#pragma once

#include <deque>
#include <map>
#include <optional>

#include "broker/state/base/rows.hpp"
#include "broker/state/base/sharded_map.hpp"
#include "broker/state/base/types.hpp"
#include "proto/record.pb.h"
#include "storage/index/named_rows.hpp"

namespace halfmq::broker {

struct OpenWorkflow {
  wire::Workflow workflow;
  storage::Position position{};  // The position of the latest record that holds the whole workflow.
  std::uint64_t bytes = 0;
};

void apply_change(const record::WorkflowChanged& change, wire::Workflow& workflow);

// The state of the workflows. Open workflows are in memory. Finished ones are rows of the index, and keep their records
// in the log until their cohort expires, so that a rebuilt index has them too. A cohort is the workflows that finished
// in one period of time.
class Workflows {
 public:
  [[nodiscard]] static constexpr std::uint64_t weight_of(std::size_t encoded) { return encoded + kBlockBytes / 2; }

  [[nodiscard]] const std::map<Serial, OpenWorkflow>& open() const { return open_; }
  // Null unless the workflow is open.
  [[nodiscard]] const OpenWorkflow* find(Serial serial) const;
  [[nodiscard]] const OpenWorkflow* find(std::string_view id) const;

  // A finished workflow is forgotten only once its record is below `log_start`. Otherwise compaction could copy that
  // record over a later workflow with the same id. May throw NotLoaded.
  [[nodiscard]] std::optional<wire::Workflow> finished(const std::string& id, storage::Position log_start) const;
  // Starts loading the id's row of finished workflows if that is needed. True until the row is loaded.
  bool is_loading(const std::string& id) const;
  // Visits the finished workflows. It may include expired ones, and may visit one twice. Blocks.
  void visit_finished(storage::Index& index, const std::function<void(const storage::NamedRows::Row&)>& visit) const {
    finished_.visit_all(index, visit);
  }
  [[nodiscard]] bool was_committed_by_hand(Serial serial) const;

  // Oldest first. A workflow that finishes joins the last cohort.
  [[nodiscard]] const std::deque<record::Cohort>& cohorts() const { return cohorts_; }
  [[nodiscard]] bool has_cohort(std::uint64_t number) const { return number >= cohorts_.front().number(); }

  // The log space that the workflows are charged for.
  [[nodiscard]] std::uint64_t open_bytes() const { return open_bytes_; }
  [[nodiscard]] std::uint64_t finished_bytes() const;
  [[nodiscard]] std::uint64_t bytes() const { return open_bytes_ + finished_bytes(); }

  void state(const record::WorkflowStated& stated, storage::Position position, std::string_view encoded);
  void change(const record::WorkflowChanged& changed);
  void close_cohort(const record::CohortClosed& closed, Duration uptime);

  void add_to_snapshot(record::Snapshot& snapshot) const;
  void restore(const record::Snapshot& snapshot);
  // Adds the rows of open workflows that changed since the last call. load() reads them back; it blocks.
  void save(storage::RowChanges& changes);
  void load(storage::Index& index);
  [[nodiscard]] storage::CachedTable& finished_rows() { return finished_; }
  [[nodiscard]] std::size_t unsaved_rows() const { return unsaved_.size() + finished_.unsaved_rows(); }

 private:
  void insert(wire::Workflow workflow, storage::Position position);
  bool erase(Serial serial);
  void note_if_committed_by_hand(const wire::Workflow& workflow);

  std::map<Serial, OpenWorkflow> open_;
  ShardedMap<std::string_view, const OpenWorkflow*> by_id_;
  std::uint64_t open_bytes_ = 0;
  UnsavedRows<Serial> unsaved_;
  storage::NamedRows finished_{kFinishedWorkflowRows};
  std::deque<record::Cohort> cohorts_{1};
  std::deque<Serial> committed_by_hand_;
};

}  // namespace halfmq::broker
