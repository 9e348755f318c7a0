#include "workflow/local_steps.hpp"

#include "client/sql/transact.hpp"

namespace halfmq::client {

std::optional<wire::Report> misdirected(const wire::Command& command, const AttachedDatabase& attached) {
  if (command.database().empty() || command.database() == attached.identity()) return std::nullopt;
  return report_on(command, wire::Report::FAILED, "the service's database is not the one that has this step");
}

wire::Reports LocalSteps::run(std::span<const wire::Command> commands) const {
  wire::Reports reports;
  const auto body = [&](SqlConnection& connection, const SqlResult&, Effects& effects) {
    reports.Clear();
    sql::Statements owed;
    try {
      for (const wire::Command& command : commands) {
        const auto fault = misdirected(command, attached_);
        *reports.add_items() = fault ? *fault : barrier_.pass(connection, command, effects, owed).report;
      }
    } catch (const SqlError&) {
      if (!connection.met_conflict()) connection.discard();  // After a failover, a new one may reach the new server.
      throw;
    }
    return owed;
  };
  // No marker is needed to learn a lost COMMIT's outcome: the next attempt finds the rows, or does not.
  const Status status =
      transact(attached_, sender_, {.body = body, .always_mark = false, .settles_input = true}, options_);
  if (status) return reports;

  // The transaction failed as a whole, and only running the commands one by one shows which is at fault.
  const bool is_final = commands.size() == 1 || status.error().code == ErrorCode::unavailable;
  reports.Clear();
  for (const wire::Command& command : commands) {
    *reports.add_items() =
        is_final ? report_on(command, wire::Report::FAILED, status.error().message) : run({&command, 1}).items(0);
  }
  return reports;
}

}  // namespace halfmq::client
