// Makes each step's functions take effect once, in whatever order and however often they are commanded. A row of
// halfmq_step says how far the step has come, and is written, and so locked, before anything is decided:
//
//   the row:  none              done              refused    confirmed   undone, voided
//   act       action: done      stored result     refuses    result      refuses
//   confirm   error             confirm           error      -           error
//   undo      empty: voided     undo: undone      -          error       -
//
// Each broker's workflows have their own rows. The first broker to use a workflow's id in a step has the plain key,
// which is the one that SDKs of version 1 look for. Any other broker adds its own id to the key.
#pragma once

#include <map>
#include <optional>

#include "client/sql/transact.hpp"
#include "halfmq/steps.hpp"

namespace halfmq::client {

[[nodiscard]] wire::Report report_on(const wire::Command& command, wire::Report::Ending ending, std::string text = "");

// Runs a service's step functions by the table above, inside the caller's database transaction.
class Barrier {
 public:
  // Fails if a step lacks a function, or has the name of another.
  static Status check(const std::vector<StepDefinition>& steps);

  Barrier(const AttachedDatabase& attached, const Sender& sender, const std::vector<StepDefinition>& steps);

  // Null if the service has no such step.
  [[nodiscard]] const StepDefinition* find(wire::Workflow::Mode mode, const std::string& name) const;

  struct Passage {
    wire::Report report;
    bool took_effect = false;  // True if this call changed the step, rather than finding it done, refusing or failing.
  };

  // Runs the command inside the connection's transaction. The report is valid once that has committed. A step function
  // that fails leaves no trace. An exception from here means that the whole transaction has failed.
  //
  // The last statements are left in `owed`, to share a round trip with the next command's first. The caller must run
  // what remains in `owed` before it commits.
  [[nodiscard]] Passage pass(SqlConnection& connection, const wire::Command& command, Effects& effects,
                             sql::Statements& owed) const;

  // The row of halfmq_step for a command's step.
  struct Row {
    std::string state;
    std::string result;
    // The row was written by a finished workflow that had the same id. Its work stands, whatever this workflow does.
    bool is_inherited = false;
    std::int64_t repeats = 0;
  };
  [[nodiscard]] std::optional<Row> read(SqlConnection& connection, const wire::Command& command) const;

 private:
  // The step's row, once it has been written and so locked.
  struct Entry {
    sql::StepKey key;
    std::optional<Row> row;  // The row as it was before the write, if it existed.
    bool reuses_id = false;  // The workflow's id has rows of another submission.
  };

  [[nodiscard]] Entry enter(SqlConnection& connection, const wire::Command& command, sql::Statements opening) const;
  // Ends the savepoint around a step's function. Throws SqlError if the function has lost the transaction's work.
  void release(SqlConnection& connection, const wire::Command& command, const Entry& entry) const;
  [[nodiscard]] sql::StepKey key_of(const wire::Command& command) const;
  [[nodiscard]] sql::StepKey own_key_of(const wire::Command& command) const;

  const AttachedDatabase& attached_;
  const Sender& sender_;
  std::map<std::pair<WorkflowMode, std::string>, StepDefinition> steps_;
};

}  // namespace halfmq::client
