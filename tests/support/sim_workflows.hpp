// Initiators and participants of a SimBroker.
#pragma once

#include "tests/support/sim_clients.hpp"

namespace halfmq::test {

using wire::Workflow;

// A step is written "service/name".
namespace workflow_call {
[[nodiscard]] wire::Request start(const std::string& id, Workflow::Mode mode, const Strings& steps = {},
                                  Duration timeout = {});
[[nodiscard]] wire::Request join(const std::string& id, Workflow::Mode mode, const std::string& step);
[[nodiscard]] wire::Request publish(const std::string& id, const std::string& branch, const Outgoing& message);
// The result is "result of STEP".
[[nodiscard]] wire::Request vote(const Workflow& workflow, std::uint32_t step, bool refused = false);
[[nodiscard]] wire::Request decide(const std::string& id, bool commit);
[[nodiscard]] wire::Request show(const std::string& id);
}  // namespace workflow_call

[[nodiscard]] wire::Request serve_request(const std::string& service, Duration lease = 1h, std::uint32_t credit = 100);
[[nodiscard]] wire::Request report_request(const wire::Command& command, wire::Report::Ending ending,
                                           const std::string& text);

// The workflow's state, and then each step's: "ROLLING_BACK UNDOING REFUSED".
[[nodiscard]] std::string states_of(const Workflow& workflow);

class SimInitiator : public SimOperator {
 public:
  using SimOperator::SimOperator;

  // Requires success.
  Workflow ask(const wire::Request& request);
  // Joins, and votes for a commit.
  Workflow succeed(const std::string& id, Workflow::Mode mode, const std::string& step);
  // As states_of(), or the refusal.
  [[nodiscard]] std::string states(const std::string& id);
};

class SimParticipant : public SimConnection {
 public:
  SimParticipant(SimBroker& broker, std::string service, Duration lease = 1h);
  void reconnect();

  // The commands that have come since the last call, each as "ID NAME STATE". Later calls take those names.
  Strings take();
  void report(const std::string& command, wire::Report::Ending ending = wire::Report::DONE,
              const std::string& text = "");
  [[nodiscard]] const wire::Command& command(const std::string& name) const { return taken_.at(name); }

  // Takes and does commands until none comes.
  Strings drain();

 private:
  std::string service_;
  Duration lease_;
  std::map<std::string, wire::Command> taken_;
};

}  // namespace halfmq::test
