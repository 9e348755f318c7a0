// The simulator's clients of workflows.
#pragma once

#include "tests/simulator/actors.hpp"
#include "tests/simulator/workflow_audit.hpp"

namespace halfmq::test {

// Starts workflows of all modes. It stands for the branches too, which join, act and vote whenever they like.
class InitiatorActor : public SimConnection {
 public:
  InitiatorActor(World& world, WorkflowAudit& audit) : SimConnection(world.sim), world_(world), audit_(audit) {
    drop();
  }

  void act();
  [[nodiscard]] bool is_idle() const { return calls_.empty() && tries_.empty(); }

 private:
  struct Call {
    wire::Request request;
    std::optional<std::uint64_t> number;  // The call's number on the current connection, once it has been posted.
  };

  void begin();
  void take_answer(const wire::WorkflowCall& call, const wire::Response& answer);
  void add_branches(const Workflow& workflow);
  void try_and_vote(const Workflow& workflow, std::uint32_t step);

  World& world_;
  WorkflowAudit& audit_;
  std::uint32_t started_ = 0;
  std::list<Call> calls_;
  std::vector<std::pair<Workflow, std::uint32_t>> tries_;
  std::set<std::uint64_t> branched_;
};

class ParticipantActor : public SimConnection {
 public:
  ParticipantActor(World& world, WorkflowAudit& audit, std::string service)
      : SimConnection(world.sim), world_(world), audit_(audit), service_(std::move(service)) {
    drop();
  }

  void act();

 private:
  void obey(const wire::Command& command);
  void look_for_orphans();

  World& world_;
  WorkflowAudit& audit_;
  std::string service_;
  std::vector<wire::Command> held_;  // These outlast their connection, as work under way does.
  std::optional<std::uint64_t> question_;
};

}  // namespace halfmq::test
