#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

using Answer = wire::CheckAnswer;

TEST_CASE("a half message is hidden until its commit, and holds up no other") {
  SimBroker broker;
  SimProducer producer(broker);
  SimConsumer consumer(broker);
  const TxnId txn = producer.prepare("orders", "half");
  producer.send("orders", "plain");
  CHECK(consumer.take() == Strings{"plain"});

  CHECK(producer.commit(txn) == "ok");
  CHECK(consumer.take() == Strings{"half"});
  CHECK(TxnId::from(consumer.last_delivery_of("half").transaction()) == txn);
}

TEST_CASE("every cell of the state table, before and after a restart") {
  struct Cell {
    std::string from;
    std::string event;
    std::string reply;
    wire::TransactionState to;
  };
  const Cell cell = GENERATE(values<Cell>({
      {"unknown", "commit", "NOT_FOUND", wire::NOT_STORED},
      {"unknown", "checker commits", "NOT_FOUND", wire::NOT_STORED},
      {"unknown", "roll back", "ok", wire::ROLLED_BACK},
      {"unknown", "checker guesses", "ok", wire::NOT_STORED},
      {"prepared", "commit", "ok", wire::COMMITTED},
      {"prepared", "checker commits", "ok", wire::COMMITTED},
      {"prepared", "roll back", "ok", wire::ROLLED_BACK},
      {"prepared", "checker guesses", "ok", wire::PRESUMED_ROLLED_BACK},
      {"checker guesses", "commit", "ok", wire::COMMITTED},
      {"checker guesses", "checker commits", "ok", wire::COMMITTED},
      {"checker guesses", "roll back", "ok", wire::ROLLED_BACK},
      {"checker guesses", "checker guesses", "ok", wire::PRESUMED_ROLLED_BACK},
      {"commit", "commit", "ok", wire::COMMITTED},
      {"commit", "checker commits", "ok", wire::COMMITTED},
      {"commit", "roll back", "CONFLICT", wire::COMMITTED},
      {"commit", "checker guesses", "ok", wire::COMMITTED},
      {"roll back", "commit", "CONFLICT", wire::ROLLED_BACK},
      {"roll back", "checker commits", "CONFLICT", wire::ROLLED_BACK},
      {"roll back", "roll back", "ok", wire::ROLLED_BACK},
      {"roll back", "checker guesses", "ok", wire::ROLLED_BACK},
  }));
  const std::string restart = GENERATE("none", "from the log", "from a checkpoint");
  CAPTURE(cell.from, cell.event, restart);

  SimBroker broker;
  SimProducer producer(broker);
  const TxnId txn = cell.from == "unknown" ? producer.next_id() : producer.prepare("orders", "paid");
  const auto happen = [&](const std::string& event) {
    std::string reply = "ok";
    if (event == "commit") reply = producer.commit(txn);
    if (event == "roll back") reply = producer.roll_back(txn);
    if (event == "checker commits") reply = producer.answer(txn, Answer::COMMIT);
    if (event == "checker guesses") reply = producer.answer(txn, Answer::ROLL_BACK);
    if (restart == "from the log") broker.lose_power_and_restart();
    if (restart == "from a checkpoint") broker.stop_and_restart();
    producer.reconnect();
    return reply.substr(0, reply.find(':'));
  };

  REQUIRE(happen(cell.from) == "ok");
  CHECK(happen(cell.event) == cell.reply);
  CHECK(SimOperator(broker).transaction(txn).state() == cell.to);
  CHECK(broker.visible("orders") == (cell.to == wire::COMMITTED ? Strings{"paid"} : Strings{}));
}

TEST_CASE("a commit from two connections at once, and again after a restart, delivers once") {
  SimBroker broker;
  SimProducer first(broker);
  SimProducer second(broker);
  const TxnId txn = first.prepare("orders", "paid");
  const auto one = first.post(verdict(txn, wire::COMMITTED));
  CHECK(second.commit(txn) == "ok");
  CHECK(first.answer_to(one)->has_done());

  broker.lose_power_and_restart();
  second.reconnect();
  CHECK(second.commit(txn) == "ok");
  CHECK(broker.visible("orders") == Strings{"paid"});
}

TEST_CASE("a rollback that overtakes its prepare makes the prepare fail") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId txn = producer.next_id();
  REQUIRE(producer.roll_back(txn) == "ok");
  CHECK_THAT(producer.attempt(producer.prepare_request(txn, {{"orders", "late"}})), Mentions("already rolled back"));
  CHECK_THAT(producer.attempt(SimProducer::send_request(txn, {{"orders", "late"}})), Mentions("already rolled back"));
  CHECK(broker.visible("orders").empty());
}

TEST_CASE("a check answer that contradicts a rollback is counted and logged") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId txn = producer.prepare("orders", "cancelled");
  REQUIRE(producer.roll_back(txn) == "ok");

  CHECK_THAT(producer.answer(txn, Answer::COMMIT), Mentions("CONFLICT"));
  CHECK(broker.engine().core().produce().publisher.counts().conflicts == 1);
  REQUIRE(broker.warnings.size() == 1);
  CHECK_THAT(broker.warnings[0], Mentions(txn.text()) && Mentions("conflict"));
  CHECK(broker.visible("orders").empty());
}

TEST_CASE("a commit after a presumed rollback joins the tail of the topic") {
  SimBroker broker(SimBroker::cramped());
  SimProducer producer(broker);
  const TxnId txn = producer.prepare("orders", "slow");
  REQUIRE(producer.answer(txn, Answer::ROLL_BACK) == "ok");
  CHECK(SimOperator(broker).open_transactions().empty());
  producer.send("orders", "quick");
  broker.pass(23h);
  CHECK(producer.take_checks().empty());

  CHECK(producer.commit(txn) == "ok");
  CHECK(broker.visible("orders") == Strings{"quick", "slow"});
}

TEST_CASE("resent sends and prepares are stored once, across reconnects, restarts and cold pages") {
  SimBroker broker(SimBroker::cramped());
  SimProducer producer(broker);
  const auto send = SimProducer::send_request(producer.next_id(), {{"orders", "sent"}});
  const TxnId txn = producer.next_id();
  const auto prepare = producer.prepare_request(txn, {{"orders", "prepared"}});
  const auto resend_both = [&] {
    producer.reconnect();
    CHECK(producer.attempt(send) == "ok");
    CHECK(producer.attempt(prepare) == "ok");
  };

  resend_both();
  resend_both();
  broker.lose_power_and_restart();
  resend_both();
  CHECK(SimOperator(broker).open_transactions() == std::vector{txn});
  REQUIRE(producer.commit(txn) == "ok");
  producer.send_all("other", numbers(1, 300));
  broker.stop_and_restart();
  resend_both();

  CHECK(broker.visible("orders") == Strings{"sent", "prepared"});
  CHECK(SimOperator(broker).topic("RMQ_SYS_TRANS_HALF_TOPIC").queue_sizes(0) == 1);
}

TEST_CASE("sequence 6 before 5 stores both") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId fifth = producer.next_id();
  producer.send("orders", "6");
  if (GENERATE(false, true)) {
    broker.stop_and_restart();
    producer.reconnect();
  }
  CHECK(producer.attempt(SimProducer::send_request(fifth, {{"orders", "5"}})) == "ok");
  CHECK(broker.visible("orders") == Strings{"6", "5"});
}

TEST_CASE("a request that waits for a page keeps its place before later ones") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId early = producer.next_id();
  producer.send("other", "raises the high-water mark");
  broker.reader.pause();
  producer.post(SimProducer::send_request(early, {{"orders", "first"}}));
  const auto second = producer.post(SimProducer::send_request(producer.next_id(), {{"orders", "second"}}));
  SimProducer(broker).send("other", "is not held up");
  CHECK(producer.answer_to(second) == nullptr);

  broker.reader.pause(false);
  CHECK(broker.visible("orders") == Strings{"first", "second"});
}

TEST_CASE("after a wipe, old ids are forgotten and new ones never repeat them") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId old = producer.prepare("orders", "before");
  for (const auto& name : broker.disk.list()) broker.disk.lose(name);
  broker.lose_power_and_restart();

  producer.reconnect();
  CHECK(producer.next_id().instance != old.instance);
  CHECK_THAT(producer.commit(old), Mentions("FORGOTTEN"));
  CHECK_THAT(producer.roll_back(old), Mentions("FORGOTTEN"));
}

TEST_CASE("an outcome can be queried days later") {
  SimBroker broker;
  SimProducer producer(broker);
  const auto prepared_at = broker.now();
  const TxnId txn = producer.prepare("orders", "paid");
  broker.pass(6s);
  REQUIRE(producer.answer(txn, Answer::COMMIT) == "ok");
  broker.pass(48h);
  broker.stop_and_restart();

  const auto shown = SimOperator(broker).transaction(txn);
  CHECK(shown.state() == wire::COMMITTED);
  CHECK(shown.decider() == wire::CHECKER);
  CHECK(shown.checks() == 1);
  CHECK(shown.prepared_at() == broker::unix_ms(prepared_at));
  CHECK(shown.decided_at() == broker::unix_ms(prepared_at + 6s));
}

TEST_CASE("undecided messages are bounded, and a verdict makes room") {
  SimBroker broker({.core = {.limits = {.open_messages = 2}}});
  SimProducer producer(broker);
  const TxnId first = producer.prepare("orders", "1");
  producer.prepare("orders", "2");
  broker.stop_and_restart();
  producer.reconnect();
  CHECK_THAT(producer.attempt(producer.prepare_request(producer.next_id(), {{"orders", "3"}})), Mentions("limit of 2"));
  REQUIRE(producer.commit(first) == "ok");
  producer.prepare("orders", "3");
}

TEST_CASE("a commit copies no body") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId txn = producer.prepare("orders", std::string(100'000, 'x'));
  const auto before = broker.engine().log().synced();
  REQUIRE(producer.commit(txn) == "ok");
  CHECK(broker.engine().log().synced() - before < 150);
}

TEST_CASE("no reply, delivery or check leaves before its record is durable") {
  SimBroker broker({.core = {.checks = {.first_check_after = 0s}}});
  SimProducer producer(broker);
  SimProducer other(broker, {});
  SimConsumer consumer(broker);
  SimOperator admin(broker);
  const TxnId committed = producer.prepare("orders", "committed");
  std::ignore = producer.take_checks();

  broker.writer.pause();
  const auto send = producer.post(SimProducer::send_request(producer.next_id(), {{"orders", "sent"}}));
  const auto prepare = producer.post(producer.prepare_request(producer.next_id(), {{"orders", "open"}}));
  const auto commit = producer.post(verdict(committed, wire::COMMITTED));
  const auto repeat = other.post(verdict(committed, wire::COMMITTED));
  wire::Request show;
  committed.copy_to(*show.mutable_show_transaction());
  const auto query = admin.post(show);
  const auto answers = [&] {
    const auto all = {producer.answer_to(send), producer.answer_to(prepare), producer.answer_to(commit),
                      other.answer_to(repeat), admin.answer_to(query)};
    return std::ranges::count_if(all, [](const auto* answer) { return answer != nullptr; });
  };
  CHECK(consumer.take().empty());
  CHECK(producer.take_checks().empty());
  CHECK(answers() == 0);

  broker.writer.pause(false);
  CHECK(consumer.take() == Strings{"sent", "committed"});
  CHECK(producer.take_checks().size() == 1);
  CHECK(answers() == 5);
}

TEST_CASE("one sync covers all that arrived during the one before") {
  SimBroker broker;
  SimProducer producer(broker);
  producer.send("orders", "creates the topic");
  broker.writer.pause();
  std::uint64_t last = 0;
  for (const auto& body : numbers(1, 200)) {
    last = producer.post(SimProducer::send_request(producer.next_id(), {{"orders", body}}));
    broker.settle();
  }
  broker.disk.fail_after(4);  // Two batches: a write and a sync each.
  broker.writer.pause(false);
  broker.settle();
  CHECK(producer.answer_to(last) != nullptr);
}

TEST_CASE("a slow disk stops the intake of messages, but not of verdicts") {
  SimBroker broker;
  SimProducer flood(broker);
  SimProducer other(broker);
  const TxnId txn = other.prepare("orders", "open");
  broker.writer.pause();
  const std::string body(wire::kMiB, 'x');
  for (int i = 0; i < 20; ++i) flood.post(SimProducer::send_request(flood.next_id(), {{"bulk", body}}));
  broker.settle();
  other.post(verdict(txn, wire::COMMITTED));
  broker.settle();
  CHECK(broker.engine().log().tail().unsealed_bytes() < 10 * wire::kMiB);
  CHECK(broker.engine().core().admin().admin.show_transaction(txn).state() == wire::COMMITTED);

  broker.writer.pause(false);
  broker.settle();
  CHECK(broker.visible("bulk").size() == 20);
}

}  // namespace
}  // namespace halfmq::test
