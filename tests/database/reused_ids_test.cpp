// One id or key for two things: on two brokers, on two topics, or in two submissions.
#include "tests/support/cli.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

DedupOptions keyed_by_body(const Retention& retention = {}) {
  return {
      .key = [](const ReceivedMessage& message) { return message.body; }, .transact = kPatient, .retention = retention};
}

Saga saga_with(const std::string& input, const Strings& names) {
  Saga saga{.id = "t", .input = input, .options = unhurried()};
  for (const std::string& name : names) saga.steps.push_back({"shop", name});
  return saga;
}

// Each notes its name and its input.
Steps<> transfer_steps() {
  const auto note = [](const std::string& prefix) {
    return [prefix](SqlConnection& sql, const Step& step) {
      sql.query("INSERT INTO effects VALUES (?)", prefix + step.name + " " + step.input);
    };
  };
  Steps steps;
  for (const auto* name : {"debit", "credit", "fee"}) steps.saga(name, {note(""), note("undone ")});
  return steps.tcc("hold", {note(""), nothing_to_do, note("cancelled ")});
}

TEST_CASE("two brokers that share a database each have their own saga under one id") {
  WorkflowRig first(EACH_DIALECT);
  const BrokerProcess second;
  auto initiator = Initiator::connect(to(second)).value();
  const auto one = first.serve(transfer_steps());
  const auto other = first.serve(transfer_steps(), {.connection = to(second)});
  CHECK(first.initiator.run(saga_with("100", {"debit", "credit"}))->committed());
  initiator.start(saga_with("700", {"debit", "missing"})).value();
  REQUIRE(wait_until([&] { return initiator.show("t")->steps[0].state == StepState::done; }));

  // The second broker's row is still found once the first broker's have expired.
  first.test.query("DELETE FROM halfmq_step WHERE workflow_serial = " +
                   first.test.query("SELECT MIN(workflow_serial) FROM halfmq_step").text());
  initiator.roll_back("t").value();
  CHECK(initiator.wait("t")->state == WorkflowState::rolled_back);
  CHECK(first.effects() == Strings{"credit 100", "debit 100", "debit 700", "undone debit 700"});
}

TEST_CASE("a business key counts once across two brokers, and neither cleans up the other's rows") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess first;
  const BrokerProcess second;
  const auto idle = apply_once(second, test.db, keyed_by_body({.dedup = 1ms}));
  send_all(first, "orders", {"both", "first"});
  {
    const auto consumer = apply_once(first, test.db, keyed_by_body());
    await_no_backlog(first);
  }
  send_all(second, "orders", {"both"});
  await_no_backlog(second);
  test.query("UPDATE halfmq_dedup SET expires_at = " +
             std::to_string(test.query("SELECT MAX(written_at) FROM halfmq_broker").number() + 100));
  const auto expiry =
      Timestamp(std::chrono::milliseconds(test.query("SELECT MAX(expires_at) FROM halfmq_dedup").number()));
  REQUIRE(wait_until([&] { return std::chrono::system_clock::now() > expiry; }));

  // Its own row going shows that the cleaner has run.
  send_all(second, "orders", {"second"});
  await_no_backlog(second);
  CHECK(wait_until([&] { return test.count("halfmq_dedup") <= 2; }));
  CHECK(test.count("halfmq_dedup") == 2);
  CHECK(test.notes("effects") == Strings{"both", "first", "second"});
}

TEST_CASE("a workflow's id with other steps or inputs is a conflict, also when only the barrier remembers it") {
  WorkflowRig rig(EACH_DIALECT, {"--keep-outcomes", "200ms", "--retention", "200ms"});
  const auto shop = rig.serve(transfer_steps());
  const auto await_forgotten = [&] { REQUIRE(wait_until([&] { return !rig.initiator.show("t"); })); };
  const auto is_conflict = Catch::Matches("conflict: .* with other steps or inputs");
  const Saga original = saga_with("100", {"debit", "credit"});
  CHECK(rig.initiator.run(original)->committed());

  for (const Saga& other : {saga_with("700", {"debit", "credit"}), saga_with("100", {"debit", "credit", "fee"}),
                            saga_with("100", {"fee"})}) {
    CHECK_THAT(error_of(rig.initiator.run(other)), is_conflict);
    await_forgotten();
  }
  CHECK(rig.initiator.run(original)->committed());
  CHECK(rig.effects() == Strings{"credit 100", "debit 100"});
}

TEST_CASE("a branch under a forgotten workflow's id is a conflict unless it is the same") {
  WorkflowRig rig(EACH_DIALECT, {"--keep-outcomes", "200ms", "--retention", "200ms"});
  auto shop = rig.serve(transfer_steps());
  const auto submit = [&](const std::string& input, const std::string& key) {
    REQUIRE(wait_until([&] { return !rig.initiator.show("t"); }));
    rig.initiator.begin_tcc("t", unhurried()).value();
    const auto tried = shop.try_branch({.workflow = "t", .step = "hold", .input = input, .key = key});
    if (tried) rig.initiator.commit("t").value();
    return error_of(tried);
  };
  CHECK(submit("100", "a") == "ok");
  CHECK_THAT(submit("700", "a"), Catch::StartsWith("conflict"));
  CHECK_THAT(submit("100", "b"), Catch::StartsWith("conflict"));
  CHECK(submit("100", "a") == "ok");
  CHECK(rig.effects() == Strings{"hold 100"});
}

TEST_CASE("a business key counts once in each topic, or across them on request, and the trace names duplicates") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  DedupOptions options = keyed_by_body();
  options.across_topics = GENERATE(false, true);
  const auto note_topic = [](SqlConnection& sql, const ReceivedMessage& message, Outbox&) {
    sql.query("INSERT INTO effects VALUES (?)", message.topic);
  };
  const auto consumer =
      Consumer::subscribe({.connection = to(broker), .group = "wallet", .topics = {"payments", "refunds"}}, test.db,
                          note_topic, options)
          .value();
  auto producer = Producer::connect({.connection = to(broker)}).value();
  auto admin = admin_of(broker);
  std::vector<MessageId> ids;
  const auto standing_of = [&](const MessageId& id) {
    REQUIRE(wait_until([&] { return admin.trace(id)->groups.at(0).standing >= Standing::acknowledged; }));
    return std::string(to_string(admin.trace(id)->groups.at(0).standing));
  };
  const Strings expected{"acknowledged", "duplicate", options.across_topics ? "duplicate" : "acknowledged",
                         "duplicate"};
  for (const auto* topic : {"payments", "payments", "refunds", "refunds"}) {
    ids.push_back(producer.send({.topic = topic, .body = "17"}).value());
    CHECK(standing_of(ids.back()) == expected.at(ids.size() - 1));
  }
  CHECK_THAT(succeed(broker, {"message", "show", to_string(ids[1])}), Mentions("duplicate"));

  admin.rewind("wallet", kOldest).value();
  for (std::size_t index = 0; index < ids.size(); ++index) CHECK(standing_of(ids[index]) == expected[index]);
  CHECK(test.notes("effects") == (options.across_topics ? Strings{"payments"} : Strings{"payments", "refunds"}));
}

}  // namespace
}  // namespace halfmq::test
