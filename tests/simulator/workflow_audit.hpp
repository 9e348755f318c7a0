// Models the participants' databases, and checks the broker's commands and answers against its guarantees. A check that
// fails throws a Violation.
#pragma once

#include "tests/simulator/transcript.hpp"
#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {

class WorkflowAudit {
 public:
  // `remembered_for` is how long the broker remembers an id. Only after that may the id start another workflow.
  explicit WorkflowAudit(Duration remembered_for) : remembered_for_(remembered_for) {}

  void commit_sent(const std::string& id) { commits_sent_.insert(id); }
  void told(const Workflow& workflow);
  void commanded(const wire::Command& command);
  void judged(std::uint64_t serial, bool commit);

  // These apply a command as the barrier or the database would. `refuses` counts only if the step has no row yet.
  // act() returns false if the step has been refused or undone.
  bool act(const wire::Command& command, bool refuses);
  void finish(std::uint64_t serial, std::uint32_t step, bool commit);

  // The serials and steps of the transactions that are prepared.
  [[nodiscard]] std::vector<std::pair<std::uint64_t, std::uint32_t>> prepared() const;
  [[nodiscard]] std::size_t workflows() const { return runs_.size(); }

  // Call this after all workflows have finished, with every message of the topics "outcomes" and "branches".
  void require_complete(const std::vector<wire::Delivery>& deliveries) const;

 private:
  enum class Row : std::uint8_t { done, refused, confirmed, undone };

  struct Run {
    std::string id;
    Workflow::Mode mode{};
    std::optional<bool> commits;
    std::optional<broker::Time> started_at;
    std::set<std::uint32_t> accepted;  // The steps that a commit must reach.
    bool has_messages = false;
    std::map<std::uint32_t, Row> rows;
  };

  Run& run_of(std::uint64_t serial, const std::string& id, Workflow::Mode mode);
  void decided(Run& run, bool commits);
  static void require_settled(const Run& run, bool commits);

  Duration remembered_for_;
  std::map<std::uint64_t, Run> runs_;
  std::set<std::string> commits_sent_;
};

}  // namespace halfmq::test
