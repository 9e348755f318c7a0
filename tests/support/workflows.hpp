// A real broker, a real database and a service whose steps leave a note of each effect.
#pragma once

#include "halfmq/initiator.hpp"
#include "halfmq/participant.hpp"
#include "tests/support/databases.hpp"

namespace halfmq::test {

// The note is "WORKFLOW VERB".
inline auto noting(std::string verb) {
  return [verb = std::move(verb)](SqlConnection& sql, const Step& step) {
    sql.query("INSERT INTO effects VALUES (?)", step.workflow + " " + verb);
  };
}

inline Steps<>::TccStep noted_tcc(Steps<>::Action action = noting("tried")) {
  return {std::move(action), noting("confirmed"), noting("cancelled")};
}

inline constexpr RetryPolicy kQuickRetries{.first_delay = 1ms, .max_delay = 10ms};
inline WorkflowOptions unhurried() { return {.timeout = 1h, .retry = kQuickRetries}; }

struct WorkflowRig {
  explicit WorkflowRig(Dialect dialect, Strings flags = {}) : test(dialect), broker(std::move(flags)) {}

  [[nodiscard]] Participant serve(const Steps<>& steps, ParticipantOptions options = {},
                                  const std::shared_ptr<Database>& db = nullptr) const {
    if (options.connection.timeout != kPatience) options.connection = to(broker);
    if (options.service.empty()) options.service = "shop";
    options.transact = kPatient;
    return Participant::serve(options, db ? db : test.db, steps).value();
  }

  [[nodiscard]] Strings effects() const { return test.notes("effects"); }
  [[nodiscard]] std::string outcome(const std::string& id) { return std::string(to_string(initiator.wait(id)->state)); }

  TestDatabase test;
  BrokerProcess broker;
  Initiator initiator = Initiator::connect(to(broker)).value();
};

}  // namespace halfmq::test
