// Tables of version 1, and clients of that version that go on using them.
#include <boost/algorithm/string/split.hpp>
#include <fstream>
#include <future>

#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

constexpr std::array kDialectNames{"sqlite", "postgresql", "mysql"};
constexpr std::int64_t kFarExpiry = 9'000'000'000'000;

void run_script(const TestDatabase& test, const std::string& script) {
  Strings statements;
  boost::split(statements, script, [](char c) { return c == ';'; });
  statements.pop_back();
  for (const std::string& statement : statements) test.query(statement);
}

void create_version_1(const TestDatabase& test) {
  std::ifstream file(std::string(HALFMQ_SOURCE_DIR "/tests/fixtures/tables-1/") +
                     kDialectNames.at(static_cast<std::size_t>(test.dialect)) + ".sql");
  run_script(test, {std::istreambuf_iterator<char>(file), {}});
  test.query("INSERT INTO halfmq_identity VALUES (1, 'of-version-1', 1)");
}

// Whether a consumer of version 1 would take the key for new. It records the key.
bool is_new_to_version_1(const TestDatabase& test, const std::string& key) {
  const auto sql = test.borrow();
  if (!sql->query("SELECT 1 FROM halfmq_dedup WHERE consumer_group = 'stock' AND dedup_key = ?", Bytes{key})
           .rows.empty())
    return false;
  sql->query("INSERT INTO halfmq_dedup (consumer_group, dedup_key, expires_at) VALUES ('stock', ?, ?)", Bytes{key},
             kFarExpiry);
  return true;
}

TEST_CASE("tables of version 1 are upgraded by several clients at once, or by hand, and their rows still count") {
  WorkflowRig rig(EACH_DIALECT);
  const TestDatabase& test = rig.test;
  create_version_1(test);
  test.borrow()->query(
      "INSERT INTO halfmq_request (producer_group, request_id, result, expires_at) VALUES ('shop', ?, ?, ?)",
      Bytes{"17"}, Bytes{"first"}, kFarExpiry);
  send_all(rig.broker, "orders", {"old", "new"});
  REQUIRE(is_new_to_version_1(test, "old"));
  if (GENERATE(false, true))
    run_script(test,
               run("halfmq", {"schema", kDialectNames.at(static_cast<std::size_t>(test.dialect)), "--upgrade"}).output);

  const auto start = [&] {
    return std::async(std::launch::async, [&] {
      return apply_once(rig.broker, open_database(test.url).value(),
                        {.key = [](const auto& message) { return message.body; }});
    });
  };
  std::array starting{start(), start(), start()};
  auto producer = attach(to(rig.broker), test.db);
  const std::array consumers{starting[0].get(), starting[1].get(), starting[2].get()};
  const auto again = [](SqlConnection&, Outbox&) { return std::string("second"); };
  CHECK(producer.transact(test.db, {.id = "17", .fingerprint = "any"}, again, kPatient)->returned == "first");
  await_no_backlog(rig.broker);
  CHECK(rig.effects() == Strings{"new"});

  CHECK_FALSE(is_new_to_version_1(test, "new"));
  CHECK(is_new_to_version_1(test, "newer"));
  CHECK(test.query("SELECT database_id, version FROM halfmq_identity").rows.at(0) ==
        std::vector<std::optional<std::string>>{"of-version-1", "1"});
}

TEST_CASE("a message with dedup ids counts once between consumers of both versions") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  create_version_1(test);
  auto producer = attach(to(broker), test.db);
  const auto publish = [&](const std::string& body) {
    const auto work = [&](SqlConnection&, Outbox& out) {
      return to_string(out.publish({.topic = "orders", .body = body}));
    };
    return producer.transact(test.db, body, work, kPatient).value();
  };
  REQUIRE(is_new_to_version_1(test, publish("old")));
  const std::string id = publish("new");
  REQUIRE(settled(broker).size() == 2);
  const auto consumer = apply_once(broker, test.db);
  await_no_backlog(broker);
  CHECK(test.notes("effects") == Strings{"new"});
  CHECK_FALSE(is_new_to_version_1(test, id));
}

TEST_CASE("a step of version 1 is not done again, and a prepared one does not block the upgrade") {
  WorkflowRig rig(EACH_SERVER);
  const TestDatabase& test = rig.test;
  create_version_1(test);
  std::ignore = attach(to(rig.broker), test.db);
  const std::int64_t broker = test.query("SELECT broker FROM halfmq_broker").number();
  const std::string insert_step =
      "INSERT INTO halfmq_step (workflow_id, step, state, result, broker, workflow_serial, expires_at) VALUES (?, ?, "
      "'done', ?, ?, 1, ?)";
  test.borrow()->query(insert_step, Bytes{"old"}, Bytes{"shop/a/1/saga"}, Bytes{"stored"}, broker, kFarExpiry);
  {
    const auto sql = test.borrow();
    const std::string xid = " 'halfmq-" + std::to_string(static_cast<std::uint64_t>(broker)) + "-1-0'";
    const bool is_mysql = test.dialect == Dialect::mysql;
    sql->query(is_mysql ? "XA START" + xid : "BEGIN");
    sql->query(insert_step, Bytes{"orphan"}, Bytes{"shop/b//two_phase"}, Bytes{""}, broker, kFarExpiry);
    if (is_mysql) sql->query("XA END" + xid);
    sql->query((is_mysql ? "XA PREPARE" : "PREPARE TRANSACTION") + xid);
    sql->discard();
  }
  const auto shop = rig.serve(Steps().saga("a", {noting("a"), noting("undone")}));
  CHECK(rig.initiator.run({.id = "old", .steps = {{"shop", "a"}}})->steps.at(0).result == "stored");
  CHECK(rig.initiator.run({.id = "new", .steps = {{"shop", "a"}}})->committed());
  CHECK(rig.effects() == Strings{"new a"});
}

TEST_CASE("a client that may not upgrade the tables says how to") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  create_version_1(test);
  const std::string refused = GENERATE("ALTER", "CREATE");
  const auto restricted = std::make_shared<WatchedDatabase>(test.db, [&](SqlConnection& real, const SqlStatement& sql) {
    if (sql.text.starts_with(refused)) throw SqlError("permission denied");
    return real.run(sql);
  });
  CHECK_THROWS_WITH(attach(to(broker), restricted), Mentions("permission denied") && Mentions("--upgrade"));
}

}  // namespace
}  // namespace halfmq::test
