#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

using wire::GenerationReport;
using wire::GenerationVerdict;

struct GenerationStage {
  // Reports a generation that the client has committed, having read the broker's just before.
  GenerationVerdict report(std::uint64_t generation, const std::function<void(GenerationReport&)>& change = nullptr) {
    wire::Request request;
    auto& report = *request.mutable_report_generation();
    report.set_broker(sim.engine().log().id());
    report.set_database("db");
    report.set_place("primary");
    report.set_group("shop");
    report.set_role(GenerationReport::PARTICIPANT);
    report.set_generation(generation);
    report.set_is_durable(true);
    report.set_secret(17);
    report.set_floor(sim.engine().core().state().databases().at("db").generation());
    if (change) change(report);
    const wire::Response response = client.call(request);
    refusal = response.refusal().reason();
    return response.generation();
  }

  void restart(Restart how) {
    sim.restart(how);
    client.reconnect();
  }

  SimBroker sim{SimBroker::cramped()};
  SimInitiator client{sim};
  std::string refusal;
};

void at_replica(GenerationReport& report) { report.set_place("replica"); }

TEST_CASE_METHOD(GenerationStage, "a database's generation and its service outlast restarts and their segments") {
  for (std::uint64_t generation = 1; generation <= 200; ++generation)
    REQUIRE(report(generation).generation() == generation);
  restart(EACH_RESTART);
  CHECK(report(199).standing() == GenerationVerdict::BEHIND);
  CHECK(report(201).standing() == GenerationVerdict::IN_STEP);
  CHECK(report(203).standing() == GenerationVerdict::BROKER_BEHIND);
  report(1, [](GenerationReport& other) { other.set_database("other"); });
  CHECK_THAT(refusal, Mentions("service shop belongs to another database"));
}

TEST_CASE_METHOD(GenerationStage, "a generation that was only read, or was overtaken, puts nobody behind") {
  report(1);
  CHECK(report(2, [](GenerationReport& read) { read.set_is_durable(false); }).generation() == 1);
  report(2);
  CHECK(report(1, [](GenerationReport& slow) { slow.clear_floor(); }).standing() == GenerationVerdict::READ_AGAIN);
  CHECK(report(1, [](GenerationReport& slow) { slow.set_floor(1); }).standing() == GenerationVerdict::IN_STEP);
}

TEST_CASE_METHOD(GenerationStage, "knowing a database's identity is not enough to put it behind, or the broker") {
  report(1);
  for (const std::uint64_t generation : {1U, 2U, 9U}) {
    const auto stranger = [](GenerationReport& forged) {
      forged.set_secret(4);
      forged.set_has_lost_rows(true);
    };
    CHECK(report(generation, stranger).standing() == GenerationVerdict::BEHIND);
  }
  CHECK(report(1).standing() == GenerationVerdict::IN_STEP);
}

TEST_CASE_METHOD(GenerationStage, "a broker that has gone back resumes with the database that has come furthest") {
  report(1);
  restart(Restart::clean);
  sim.pass(3s);
  const auto at_copy = [](GenerationReport& copy) { copy.set_place("a copy"); };
  CHECK(report(9).standing() == GenerationVerdict::BROKER_BEHIND);
  const auto generation_of_copy = GENERATE(1U, 5U);
  CHECK(report(generation_of_copy, at_copy).standing() == GenerationVerdict::BROKER_BEHIND);
  wire::Request resume;
  resume.mutable_resume();
  client.call(resume);
  CHECK(report(generation_of_copy, at_copy).standing() == GenerationVerdict::BEHIND);
  CHECK(report(9).standing() == GenerationVerdict::IN_STEP);
}

TEST_CASE_METHOD(GenerationStage, "a database at a new place waits until the old place has fallen silent") {
  report(1);
  sim.pass(2s);
  CHECK(report(1, at_replica).standing() == GenerationVerdict::WAIT);
  sim.pass(2s);
  restart(Restart::power_loss);
  CHECK(report(1, at_replica).standing() == GenerationVerdict::WAIT);
  sim.pass(3s);
  CHECK(report(1, at_replica).standing() == GenerationVerdict::IN_STEP);
}

TEST_CASE_METHOD(GenerationStage, "after a restart, a deadline waits for word from one of the workflow's databases") {
  report(1);
  client.ask(workflow_call::start("w", Workflow::SAGA, {"shop/a"}, 10s));
  restart(EACH_RESTART);
  sim.pass(1min);
  CHECK(client.states("w") == "RUNNING ACTING");

  SECTION("one that is in step") { report(1); }
  SECTION("a participant that reports no generations") {
    auto serve = serve_request("shop");
    serve.mutable_serve()->set_database("db");
    REQUIRE(client.attempt(serve) == "ok");
  }
  SECTION("one that shows the broker to have gone back, and then an operator") {
    report(9);
    sim.pass(1min);
    wire::Request resume;
    resume.mutable_resume();
    CHECK(client.call(resume).handled().done() == 1);
    CHECK(report(9).standing() == GenerationVerdict::IN_STEP);
    sim.pass(9s);
    CHECK(client.states("w") == "RUNNING ACTING");
    sim.pass(1s);
  }
  CHECK(client.states("w") == "ROLLING_BACK UNDOING");
}

}  // namespace
}  // namespace halfmq::test
