// A saga and a TCC transaction, with both sides of each in one process.
#include "examples/example.hpp"
#include "halfmq/initiator.hpp"
#include "halfmq/participant.hpp"
#include "halfmq/sqlite.hpp"

namespace {

using halfmq::SqlConnection;
using halfmq::Step;

void run_saga(const halfmq::ConnectionOptions& connection, const std::shared_ptr<halfmq::Sqlite>& db) {
  const auto book = [](SqlConnection& sql, const Step& step) {
    if (sql.query("UPDATE seats SET free = free - 1 WHERE flight = ? AND free > 0", step.input).changed == 0)
      throw halfmq::Refuse(step.input + " is full");
    return "ticket for " + step.input;
  };
  const auto release = [](SqlConnection& sql, const Step& step) {
    sql.query("UPDATE seats SET free = free + 1 WHERE flight = ?", step.input);
  };
  halfmq::Steps steps;
  steps.saga("book", {.action = book, .compensation = release});
  auto airline = halfmq::Participant::serve({.connection = connection, .service = "airline"}, db, steps).value();

  auto initiator = halfmq::Initiator::connect(connection).value();
  const halfmq::Saga trip{.id = "trip-17", .steps = {{"airline", "book", "outward"}, {"airline", "book", "return"}}};
  const halfmq::WorkflowInfo outcome = initiator.run(trip).value();
  std::cout << (outcome.committed() ? outcome.steps[0].result : "no trip: " + outcome.reason) << '\n';
}

void run_tcc(const halfmq::ConnectionOptions& connection, const std::shared_ptr<halfmq::Sqlite>& db) {
  const auto hold = [](SqlConnection& sql, const Step& step) {
    if (sql.query("UPDATE seats SET free = free - 1, held = held + 1 WHERE flight = ? AND free > 0", step.input)
            .changed == 0)
      throw halfmq::Refuse(step.input + " is full");
  };
  const auto sell = [](SqlConnection& sql, const Step& step) {
    sql.query("UPDATE seats SET held = held - 1 WHERE flight = ?", step.input);
  };
  const auto release = [](SqlConnection& sql, const Step& step) {
    sql.query("UPDATE seats SET free = free + 1, held = held - 1 WHERE flight = ?", step.input);
  };
  auto initiator = halfmq::Initiator::connect(connection).value();

  halfmq::Steps steps;
  steps.tcc("seat", {.action = hold, .confirm = sell, .cancel = release});
  auto airline = halfmq::Participant::serve({.connection = connection, .service = "airline"}, db, steps).value();

  initiator.begin_tcc("trip-18").value();
  const bool ready = airline.try_branch({.workflow = "trip-18", .step = "seat", .input = "outward"}) &&
                     initiator.publish("trip-18", "mail", {{.topic = "tickets", .body = "trip 18"}});
  (ready ? initiator.commit("trip-18") : initiator.roll_back("trip-18")).value();

  std::cout << to_string(initiator.wait("trip-18")->state) << '\n';
}

void example(const halfmq::ConnectionOptions& connection) {
  const auto db = halfmq::Sqlite::open("airline.db").value();
  const auto sql = db->acquire(halfmq::Database::Purpose::work);
  sql->query("CREATE TABLE IF NOT EXISTS seats (flight TEXT PRIMARY KEY, free INTEGER, held INTEGER)");
  sql->query("INSERT OR IGNORE INTO seats VALUES ('outward', 1, 0), ('return', 0, 0)");
  run_saga(connection, db);
  run_tcc(connection, db);
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
