#include <atomic>

#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("a message that is delivered again has no second effect and publishes nothing") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  send_all(broker, "orders", numbers(1, 5));
  for (int round = 0; round < 2; ++round) {
    auto consumer = apply_once(broker, test.db);
    await_no_backlog(broker);
    consumer.close().value();
    admin_of(broker).delete_group("stock").value();  // It starts from the oldest again.
  }
  CHECK(test.notes("effects") == numbers(1, 5));
  CHECK(settled(broker, "results") == numbers(1, 5));
}

TEST_CASE("two groups that share a dedup table each have their effect") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  send_all(broker, "orders", {"paid"});
  for (const auto* group : {"stock", "Stock"}) {
    const auto consumer =
        Consumer::subscribe(reading_orders(to(broker), group), test.db, take_effect, {.transact = kPatient}).value();
    await_no_backlog(broker, group);
  }
  CHECK(test.notes("effects") == Strings{"paid", "paid"});
}

TEST_CASE(
    "a business key makes separate messages one, even on several threads, and keys that differ at all are distinct") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  const std::string stem(199, 'k');
  const Strings keys{"key", "Key", "key ", stem + "a", stem + "b", "", std::string(1025, 'k')};
  auto producer = Producer::connect({.connection = to(broker)}).value();
  for (std::size_t i = 0; i < keys.size() * 3; ++i) {
    producer.send({.topic = "orders", .body = std::to_string(i / 3), .keys = {keys[i / 3]}}).value();
  }

  auto options = reading_orders(to(broker));
  options.concurrency = 3;
  const auto consumer =
      Consumer::subscribe(options, test.db, take_effect,
                          {.key = [](const auto& message) { return message.keys.at(0); }, .transact = kPatient})
          .value();
  await_no_backlog(broker);
  CHECK(test.notes("effects") == numbers(0, 4));
  CHECK(sorted(visible(broker, "%DLQ%stock")) == Strings{"5", "5", "5", "6", "6", "6"});
}

TEST_CASE("after the broker is wiped, no new message is mistaken for an old one") {
  const TestDatabase test(EACH_DIALECT);
  BrokerProcess broker;
  const auto consumer = apply_once(broker, test.db);
  send_all(broker, "orders", {"before"});
  await_no_backlog(broker);
  broker.stop(SIGKILL);
  std::filesystem::remove_all(broker.data_dir());
  broker.start();

  send_all(broker, "orders", {"since"});
  CHECK(wait_until([&] { return test.notes("effects") == Strings{"before", "since"}; }));
}

TEST_CASE("bad SQL in a connection's very first message fails that attempt, and no more") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  std::atomic<int> calls = 0;
  const auto consumer = apply_once(broker, test.db, {}, [&](SqlConnection& sql, const ReceivedMessage&, Outbox&) {
    ++calls;
    sql.query("INSERT INTO no_such_table VALUES (1)");
  });
  send_all(broker, "orders", {"1"});
  await_no_backlog(broker);
  CHECK(visible(broker, "%DLQ%stock") == Strings{"1"});
  CHECK(calls == 1);
}

TEST_CASE("a batch shares one COMMIT, and one message's failure undoes only its own work") {
  const TestDatabase test(EACH_DIALECT);
  const std::string failure = GENERATE("throws", "bad SQL", "ends the transaction", "bad message");
  CAPTURE(failure);
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  auto producer = Producer::connect({.connection = to(broker), .group = "shop"}).value();
  std::vector<Message> orders;
  for (const auto& body : numbers(1, 9)) orders.push_back({.topic = "orders", .body = body});

  std::atomic<int> commits = 0;
  const auto watched =
      std::make_shared<WatchedDatabase>(test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        if (statement.text == "COMMIT") ++commits;
        return real.run(statement);
      });
  const auto consumer =
      apply_once(broker, watched, {.batch = 16}, [&](SqlConnection& sql, const ReceivedMessage& message, Outbox& out) {
        take_effect(sql, message, out);
        if (message.body != "5") return;
        if (failure == "throws") throw std::runtime_error("out of stock");
        if (failure == "bad SQL") sql.query("INSERT INTO no_such_table VALUES (1)");
        if (failure == "ends the transaction") run_on_handle(test.dialect, sql, "ROLLBACK");
        if (failure == "bad message") out.publish({.topic = "not a name"});
      });
  commits = 0;
  producer.prepare(orders)->commit().value();  // They arrive together.
  await_no_backlog(broker);

  const Strings others{"1", "2", "3", "4", "6", "7", "8", "9"};
  CHECK(test.notes("effects") == others);
  CHECK(settled(broker, "results") == others);
  CHECK(visible(broker, "%DLQ%stock") == Strings{"5"});
  CHECK(test.count("halfmq_dedup") == 8);
  if (failure == "throws" || failure == "bad SQL") CHECK(commits == 1);
}

TEST_CASE("a consumer whose COMMIT's reply is lost has one effect") {
  const TestDatabase test(EACH_SERVER);
  const bool publishes = GENERATE(true, false);
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  Proxy proxy(test.address());
  const auto consumer = apply_once(broker, open_database(test.url_through(proxy.address())).value(), {},
                                   [&](SqlConnection& sql, const ReceivedMessage& message, Outbox& out) {
                                     Outbox dropped({});
                                     take_effect(sql, message, publishes ? out : dropped);
                                   });
  proxy.lose_reply_to("COMMIT");
  send_all(broker, "orders", {"paid"});
  await_no_backlog(broker);

  CHECK(proxy.replies_lost() == 1);
  CHECK(test.notes("effects") == Strings{"paid"});
  CHECK(settled(broker, "results").size() == (publishes ? 1 : 0));
  CHECK(admin_of(broker).group("stock")->dead_letters == 0);
}

TEST_CASE("while the database is away, messages wait and lose no attempts") {
  const TestDatabase test(EACH_SERVER);
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  Proxy proxy(test.address());
  Collected log;
  auto options = reading_orders(to(broker));
  options.connection.log = [&](std::string_view line) {
    if (line.starts_with("waiting")) log.add(std::string(line));
  };
  auto consumer = Consumer::subscribe(options, open_database(test.url_through(proxy.address())).value(), take_effect,
                                      {.transact = kPatient})
                      .value();
  proxy.cut();
  send_all(broker, "orders", {"paid"});
  log.await(3);

  SECTION("it comes back") { proxy.cut(false); }
  SECTION("the consumer is closed, and another takes over") {
    CHECK(consumer.close().ok());
    consumer = apply_once(broker, test.db);
  }
  await_no_backlog(broker);
  CHECK(test.notes("effects") == Strings{"paid"});
}

TEST_CASE("a database that refuses every write, or cuts one connection, costs a message no attempt") {
  const TestDatabase test(EACH_SERVER);
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  const auto [statement_start, failures] =
      GENERATE(table<std::string, int>({{"INSERT INTO halfmq_dedup", 4}, {"INSERT INTO effects", 1}}));
  std::atomic<int> left = failures;
  const auto watch = [&, start = statement_start](SqlConnection& real, const SqlStatement& statement) {
    if (!statement.text.starts_with(start) || left-- <= 0) return real.run(statement);
    if (start.ends_with("dedup")) throw SqlError("the server is read-only");
    return real.query(test.dialect == Dialect::mysql ? "KILL CONNECTION_ID()"
                                                     : "SELECT pg_terminate_backend(pg_backend_pid())");
  };
  const auto consumer = apply_once(broker, std::make_shared<WatchedDatabase>(test.db, watch));
  send_all(broker, "orders", {"paid"});
  await_no_backlog(broker);
  CHECK(left < 0);
  CHECK(test.notes("effects") == Strings{"paid"});
}

// ---- Clean-up ----

constexpr Retention kBrief{.markers = 50ms, .requests = 50ms, .dedup = 50ms};

TEST_CASE("marker, request and dedup rows all go once they are settled and old, and not before") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  const auto traffic = [&](const Retention& retention, int first, int last) {
    auto producer = attach(to(broker), test.db, retention);
    const auto consumer = apply_once(broker, test.db, {.batch = 50, .retention = retention});
    for (const auto& note : numbers(first, last)) producer.transact(test.db, note, write_note(note), kPatient).value();
    REQUIRE(wait_until([&] { return test.count("effects") == last; }));
    return std::pair(std::move(producer), apply_once(broker, test.db, {.retention = retention}));
  };
  traffic({}, 1, 1);
  const auto lasting = test.count("halfmq_dedup");
  const auto cleaning = traffic(kBrief, 2, 600);  // More than a batch.

  CHECK(wait_until([&] {
    return test.count("halfmq_marker") == 2 && test.count("halfmq_request") == 1 &&
           test.count("halfmq_dedup") == lasting;
  }));
  CHECK(test.query("SELECT request_id FROM halfmq_request").text() == "1");
}

TEST_CASE("an old marker stays for as long as its transaction is open, or is another broker's") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  const BrokerProcess elsewhere;
  // Nobody of this group is there to be asked, so the transaction stays open.
  Process doomed({harness::sibling_program("halfmq-shop"), "orders", "--server", broker.address(), "--orders-db",
                  test.url, "--orders", "1", "--die-after", "COMMIT"});
  REQUIRE(doomed.wait() == 128 + SIGKILL);
  test.query("UPDATE halfmq_marker SET expires_at = 0");

  for (const BrokerProcess* asked : {&broker, &elsewhere}) {
    auto producer = attach(to(*asked), test.db, kBrief);
    producer.transact(test.db, [](SqlConnection&, Outbox&) {}).value();
    REQUIRE(wait_until([&] { return test.count("halfmq_marker WHERE expires_at > 0") == 0; }));
    CHECK(test.count("halfmq_marker") == 1);
  }
  const auto sibling =
      Producer::connect({.connection = to(broker), .group = "shop-orders", .databases = {test.db}}).value();
  CHECK(settled(broker) == Strings{"1"});
}

TEST_CASE("a dead letter whose effect had committed takes effect once, however late it is redriven") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  Admin admin = admin_of(broker);
  admin.create_group("stock", {.retry = {.max_attempts = 1}}).value();
  send_all(broker, "orders", {"paid"});
  const DedupOptions brief{.retention = kBrief};
  {
    // The effect commits, and yet the message's last attempt is not acknowledged.
    const auto first = apply_once(broker, test.db);
    await_no_backlog(broker);
  }
  admin.rewind("stock", {}).value();
  Receiver::subscribe(reading_orders(to(broker)))->receive(kPatience)->fail("its consumer vanished");
  REQUIRE(wait_until([&] { return admin.group("stock")->dead_letters == 1; }));

  // Once a row from before the message has gone, the cleaner has had its chance.
  const auto visible_at =
      admin.trace(admin.dead_letters("stock")->at(0).id)->visible_at.value_or(Timestamp{}).time_since_epoch().count();
  test.query("UPDATE halfmq_dedup SET expires_at = " + std::to_string(visible_at + 1));
  test.borrow()->query("INSERT INTO halfmq_dedup (consumer_group, dedup_key, expires_at) VALUES ('stock', ?, 1)",
                       Bytes{"older"});
  const auto consumer = apply_once(broker, test.db, brief);
  REQUIRE(wait_until([&] { return test.count("halfmq_dedup WHERE expires_at = 1") == 0; }));

  CHECK(admin.redrive("stock")->done == 1);
  await_no_backlog(broker);
  CHECK(test.notes("effects") == Strings{"paid"});
}

TEST_CASE("a handler that publishes works off a backlog that has filled the quota") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker({"--max-log-size", "16MB", "--retention", "200ms"});
  Receiver::subscribe(reading_orders(to(broker))).value().close().value();
  auto producer = Producer::connect({.connection = to(broker)}).value();
  std::int64_t accepted = 0;
  for (const std::size_t size : {100'000U, 1000U}) {
    while (producer.send({.topic = "orders", .body = std::string(size, 'x')}).ok()) ++accepted;
  }

  const auto consumer = apply_once(broker, test.db);
  await_no_backlog(broker);
  CHECK(test.count("effects") == accepted);
}

TEST_CASE("a business key stays for as long as its repeat waits in another of the group's topics") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  const DedupOptions by_body{.key = [](const auto& message) { return message.body; },
                             .transact = kPatient,
                             .retention = kBrief,
                             .across_topics = true};
  auto refunds = reading_orders(to(broker));
  refunds.topics = {"refunds"};
  Receiver::subscribe(refunds).value().close().value();
  send_all(broker, "refunds", {"17"});
  send_all(broker, "orders", {"17"});
  const auto consumer = apply_once(broker, test.db, by_body);
  REQUIRE(wait_until([&] { return test.count("effects") == 1; }));

  // Once the row is past its time, a decoy shows that the cleaner has run.
  const Timestamp expiry(std::chrono::milliseconds(test.query("SELECT expires_at FROM halfmq_dedup").number()));
  REQUIRE(wait_until([&] { return std::chrono::system_clock::now() > expiry + 1ms; }));
  test.borrow()->query("INSERT INTO halfmq_dedup (consumer_group, dedup_key, expires_at) VALUES ('stock', ?, 0)",
                       Bytes{"decoy"});
  REQUIRE(wait_until([&] { return test.count("halfmq_dedup WHERE expires_at = 0") == 0; }));

  const auto late = Consumer::subscribe(refunds, test.db, take_effect, by_body).value();
  CHECK(wait_until([&] { return test.count("halfmq_dedup") == 0; }));
  CHECK(test.count("effects") == 1);
}

TEST_CASE("a rewind within the dedup window has no second effect, and one past it needs force") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto admin = admin_of(broker);
  send_all(broker, "orders", numbers(1, 5));
  auto consumer = apply_once(broker, test.db);
  await_no_backlog(broker);
  CHECK(admin.rewind("stock", kOldest).value() == 5);
  await_no_backlog(broker);
  CHECK(test.notes("effects") == numbers(1, 5));

  consumer = apply_once(broker, test.db, {.retention = {.dedup = 1ms}});
  CHECK_THAT(admin.rewind("stock", kOldest).error().message, Mentions("past the dedup window"));
  CHECK(admin.rewind("stock", kOldest, {.force = true}).value() == 5);
}

TEST_CASE("each message of a batch of handlers is published under the id that its handler was told") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  send_all(broker, "orders", numbers(1, 20));
  const auto consumer =
      apply_once(broker, test.db, {.batch = 20}, [](SqlConnection& sql, const ReceivedMessage& message, Outbox& out) {
        const MessageId id = out.publish({.topic = "timeouts", .body = message.body, .delay = 1h});
        sql.query("INSERT INTO effects VALUES (?)", message.body + " " + to_string(id));
        if (message.body == "2") throw std::runtime_error("undone");
      });
  await_no_backlog(broker);
  CHECK(settled(broker, "timeouts").empty());
  CHECK(test.count("effects") == 19);
  for (const std::string& note : test.notes("effects")) {
    const auto id = MessageId::parse(note.substr(note.find(' ') + 1)).value_or(MessageId{});
    CHECK(admin_of(broker).trace(id)->message.value_or(Message{}).body == note.substr(0, note.find(' ')));
  }
}

TEST_CASE("markers that have to stay keep no others from going") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db, kBrief);
  const auto nothing = [](SqlConnection&, Outbox&) {};
  attach(to(broker), test.db).transact(test.db, nothing).value();
  const auto broker_id = test.query("SELECT broker FROM halfmq_marker").number();

  auto stopped = Producer::connect({.connection = to(broker), .group = "stopped"}).value();
  for (int open = 0; open < 501; ++open) {
    test.borrow()->query(
        "INSERT INTO halfmq_marker (transaction_id, outcome, broker, expires_at) VALUES (?, 'committed', ?, 1)",
        to_string(stopped.prepare({{.topic = "orders"}})->id()), broker_id);
  }
  producer.transact(test.db, nothing).value();
  CHECK(wait_until([&] { return test.count("halfmq_marker") == 502; }));
  CHECK(test.count("halfmq_marker WHERE expires_at = 1") == 501);
}

TEST_CASE("an acknowledgement that is lost for longer than the dedup retention still leaves one effect") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  Proxy proxy(broker.address());
  const auto effect_only = [](SqlConnection& sql, const ReceivedMessage& message, Outbox&) {
    sql.query("INSERT INTO effects VALUES (?)", message.body);
  };
  send_all(broker, "orders", {"paid"});
  {
    auto options = reading_orders(to(proxy.address()));
    options.connection.timeout = kBriefPatience;  // How long closing waits for the lost acknowledgement.
    const auto consumer = Consumer::subscribe(options, test.db,
                                              [&](SqlConnection& sql, const ReceivedMessage& message, Outbox& out) {
                                                proxy.cut();
                                                effect_only(sql, message, out);
                                              },
                                              {.retention = kBrief})
                              .value();
    REQUIRE(wait_until([&] { return test.count("effects") == 1; }));
  }

  // This holds the redelivery, so that the restarted consumer's cleaner goes first. The decoy shows that it has run.
  auto holder = Receiver::subscribe(reading_orders(to(broker))).value();
  const auto held = holder.receive(kPatience).value();
  test.borrow()->query("INSERT INTO halfmq_dedup (consumer_group, dedup_key, expires_at) VALUES ('stock', ?, 0)",
                       Bytes{"decoy"});
  const auto restarted = apply_once(broker, test.db, {.retention = kBrief}, effect_only);
  REQUIRE(wait_until([&] { return test.count("halfmq_dedup WHERE expires_at = 0") == 0; }));
  CHECK(test.count("halfmq_dedup") == 1);

  holder.close().value();
  await_no_backlog(broker);
  CHECK(test.notes("effects") == Strings{"paid"});
  CHECK(wait_until([&] { return test.count("halfmq_dedup") == 0; }));
}

}  // namespace
}  // namespace halfmq::test
