#include <numeric>

#include "tests/support/sim_rocketmq.hpp"
#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

std::uint64_t kept_in(SimBroker& sim, const std::string& topic) {
  const auto shown = SimOperator(sim).topic(topic);
  return std::reduce(shown.queue_sizes().begin(), shown.queue_sizes().end()) - shown.gone();
}

void limit(SimBroker& sim, Duration max_age, std::uint64_t max_bytes) {
  wire::Request request;
  request.mutable_limit_topic()->set_name("orders");
  request.mutable_limit_topic()->mutable_limits()->set_max_age_ms(broker::to_millis(max_age));
  request.mutable_limit_topic()->mutable_limits()->set_max_bytes(max_bytes);
  REQUIRE(SimOperator(sim).attempt(request) == "ok");
}

broker::EngineOptions brief() {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.retention = {.messages = 1min, .outcomes = 5min};
  return options;
}

// Traffic that nobody needs for long, from a new producer each time.
void churn(SimBroker& sim, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    SimProducer producer(sim, {}, "noise");
    producer.commit(producer.prepare_all(
        {{.topic = "noise", .body = std::string(1500, 'x'), .keys = {std::to_string(sim.elapsed().count())}}}));
    sim.pass(10s);
  }
}

TEST_CASE("a message goes when it is 72 hours old and every group has finished with it") {
  SimBroker sim;
  SimProducer producer(sim);
  const TxnId first = producer.send("orders", "read by both");
  producer.send("orders", "read by one");
  producer.send("unread", "has no group");
  SimConsumer quick(sim, {.group = "quick"});
  quick.drain();
  quick.leave();
  SimConsumer slow(sim, {.group = "slow"});
  slow.take();
  slow.ack({"read by both"});
  slow.leave();

  sim.pass(72h - 1s);
  CHECK(kept_in(sim, "orders") + kept_in(sim, "unread") == 3);
  sim.pass(2min);
  CHECK(kept_in(sim, "unread") == 0);
  CHECK(SimOperator(sim).where_is({first, 0}) == "EXPIRED");
  sim.pass(30 * 24h);
  sim.restart(EACH_RESTART);
  CHECK(sim.visible("orders") == Strings{"read by one"});

  CHECK(SimOperator(sim).rewind("quick", {}, true) == "1");
  for (const std::string group : {"quick", "slow"})
    CHECK(SimConsumer(sim, {.group = group}).drain() == Strings{"read by one"});
  sim.pass(2min);
  CHECK(kept_in(sim, "orders") == 0);
}

TEST_CASE("undecided transactions, timers and dead letters outlive their segments, and pin none") {
  broker::EngineOptions options = brief();
  options.core.retention.outcomes = 30min;
  SimBroker sim(options);
  SimOperator admin(sim);
  admin.create_group("stock", 1);
  SimProducer producer(sim);
  SimConsumer consumer(sim);
  producer.send_batch({{.topic = "orders", .body = "dead", .keys = {"order-1"}}});
  consumer.take();
  consumer.fail("dead");
  consumer.leave();
  const TxnId open = producer.prepare_all({{"orders", "open", "key"}});
  producer.send("orders", "waiting", "key");
  const TxnId presumed = producer.prepare("orders", "presumed");
  producer.answer(presumed, wire::CheckAnswer::ROLL_BACK);
  producer.send_batch({{.topic = "orders", .body = "timer", .delay = 1h}});
  const TxnId cancelled = producer.send_batch({{.topic = "orders", .body = "cancelled", .delay = 1h}});
  producer.drop();

  churn(sim, 150);
  CHECK(sim.disk.used_bytes() < 50'000);
  sim.restart(EACH_RESTART);
  admin.reconnect();
  producer.reconnect();
  consumer.reconnect();
  consumer.subscribe();

  CHECK(admin.where_is(admin.find("order-1").at(0)) == "VISIBLE stock:DEAD_LETTER");
  CHECK(admin.dead_letters("stock").size() == 1);
  CHECK(admin.cancel({cancelled, 0}) == "ok");
  CHECK(consumer.drain().empty());
  CHECK(producer.commit(open) == "ok");
  CHECK(producer.commit(presumed) == "ok");
  CHECK(consumer.drain() == Strings{"open", "presumed", "waiting"});
  CHECK(admin.redrive("stock") == "1");
  sim.pass(40min);
  CHECK(consumer.drain() == Strings{"dead", "timer"});
}

TEST_CASE("under steady load the log, the index and the producers level off") {
  SimBroker sim(brief());
  const auto sizes = [&] {
    std::array<std::size_t, 3> most{};
    for (int round = 0; round < 100; ++round) {
      churn(sim, 1);
      most = {std::max<std::size_t>(most[0], sim.disk.used_bytes()), std::max(most[1], sim.disk.rows().size()),
              std::max(most[2], sim.engine().core().state().transactions().producers().size())};
    }
    return most;
  };
  sizes();
  const auto early = sizes();
  churn(sim, 400);
  const auto late = sizes();
  for (std::size_t kind = 0; kind < early.size(); ++kind) CHECK(late.at(kind) < early.at(kind) * 5 / 4);
}

TEST_CASE("an outcome outlasts its segment for its own time, and is then forgotten, never repeated") {
  SimBroker sim(brief());
  SimProducer producer(sim);
  const TxnId id = producer.send("orders", "once");
  churn(sim, 20);
  REQUIRE(kept_in(sim, "orders") == 0);
  sim.stop_and_restart();
  CHECK(SimOperator(sim).transaction(id).state() == wire::COMMITTED);

  producer.reconnect();
  churn(sim, 100);
  sim.restart(EACH_RESTART);
  producer.reconnect();
  CHECK_THAT(producer.attempt(SimProducer::send_request(id, {{"orders", "once"}})), Mentions("FORGOTTEN"));
  CHECK(producer.send("orders", "an idle producer that stays connected goes on").instance == id.instance);
}

TEST_CASE("a presumed rollback can be committed for the outcomes' time, and is then forgotten") {
  SimBroker sim(brief());
  SimProducer producer(sim);
  const TxnId soon = producer.prepare("orders", "soon");
  const TxnId late = producer.prepare("orders", "late");
  for (const TxnId id : {soon, late}) producer.answer(id, wire::CheckAnswer::ROLL_BACK);
  churn(sim, 29);
  sim.restart(EACH_RESTART);
  producer.reconnect();
  CHECK(producer.commit(soon) == "ok");
  sim.pass(5min);
  CHECK_THAT(producer.commit(late), Mentions("FORGOTTEN"));
  CHECK(sim.engine().core().state().needed_bytes() == 0);
}

TEST_CASE("past their limit the oldest presumed rollbacks go, and last those whose producer may be at work") {
  SimBroker sim({.core = {.retention = {.presumed_messages = 3}}});
  SimProducer working(sim);
  const TxnId running = working.prepare("orders", "running");
  working.answer(running, wire::CheckAnswer::ROLL_BACK);
  std::vector<TxnId> ended;
  for (const std::string& body : numbers(1, 5)) {
    ended.push_back(SimProducer(sim).prepare("orders", body));
    for (const Duration wait : {6s, 60s}) {
      sim.pass(wait);
      working.answer(ended.back(), wire::CheckAnswer::ROLL_BACK);
    }
  }
  CHECK(sim.engine().core().state().transactions().presumed().size() == 3);
  CHECK_THAT(working.commit(ended[2]), Mentions("FORGOTTEN"));
  CHECK(working.commit(ended[3]) == "ok");
  CHECK(working.commit(running) == "ok");
}

TEST_CASE("a rollback of an id that was never used makes no other id forgotten") {
  SimBroker sim(brief());
  SimRocketMq client(sim);
  SimProducer producer(sim);
  client.send_all({"before"});
  SimConsumer consumer(sim);
  consumer.take();
  const TxnId plain = TxnId::from(consumer.last_delivery_of("before").transaction());
  const TxnId own = producer.send("orders", "before");

  for (const TxnId used : {plain, own}) {
    wire::Request mistyped = verdict({used.instance, 4711}, wire::ROLLED_BACK);
    mistyped.mutable_decide()->set_decider(wire::OPERATOR);
    CHECK_THAT(producer.attempt(mistyped), Mentions("NOT_FOUND"));
    CHECK(producer.roll_back({used.instance, 4712}) == "ok");
  }
  churn(sim, 60);
  CHECK(client.send("after").code == kOk);
  CHECK(producer.attempt(SimProducer::send_request(producer.next_id(), {{"orders", "after"}})) == "ok");
}

TEST_CASE("what segments restate does not grow as groups times dead letters") {
  SimBroker sim({.core = {.retention = {.messages = 1min}}});
  SimOperator(sim).create_group("stock", 1);
  SimProducer producer(sim);
  SimConsumer consumer(sim, {.credit = 1000});
  for (const std::string& body : numbers(1, 300)) producer.send_batch({{"orders", body}});
  for (const std::string& body : consumer.take())
    std::stoi(body) % 3 == 0 ? void(consumer.fail(body)) : void(consumer.ack({body}));
  sim.pass(2min);
  REQUIRE(kept_in(sim, "orders") == 100);

  const auto snapshot_size = [&] { return sim.engine().core().state().snapshot().size(); };
  const std::size_t before = snapshot_size();
  SimConsumer(sim, {.group = "newest", .start = broker::kNever}).leave();
  SimConsumer(sim, {.group = "idle", .credit = 1}).leave();
  CHECK(SimConsumer(sim, {.group = "oldest"}).drain().size() == 100);
  CHECK(snapshot_size() < before + 600);

  sim.restart(EACH_RESTART);
  SimOperator admin(sim);
  CHECK(admin.group("idle").subscriptions(0).backlog() == 100);
  CHECK(admin.group("newest").subscriptions(0).backlog() == 0);
  CHECK(admin.rewind("oldest", {}) == "100");
}

TEST_CASE("the snapshots stay a small share of what is written, however many topics there are") {
  SimBroker sim(brief());
  SimOperator admin(sim);
  for (const std::string& name : numbers(1, 400)) admin.create_topic(name);
  SimProducer producer(sim);
  sim.pass(1min);
  const auto end = [&] { return raw(sim.engine().log().synced()); };
  const std::uint64_t snapshot = sim.engine().core().state().snapshot().size();

  const std::uint64_t before = end();
  for (int send = 0; send < 40; ++send) {
    producer.send("1", "short");
    sim.pass(20s);
  }
  CHECK(end() - before < 3 * snapshot);
}

TEST_CASE("garbage is freed behind what is needed, however often that has been copied") {
  broker::EngineOptions options = brief();
  options.core.space.max_log_bytes = 200'000;
  SimBroker sim(options);
  SimProducer producer(sim);
  producer.prepare("kept", std::string(3000, 'x'));
  for (const Duration delay : {Duration(24h), Duration(0), Duration(24h)}) {
    SimConsumer(sim).leave();
    const Outgoing filler{.topic = "orders", .body = std::string(3000, 'x'), .delay = delay};
    while (producer.attempt(SimProducer::send_request(producer.next_id(), {filler})) == "ok") sim.pass(1s);
    REQUIRE(SimOperator(sim).delete_topic("orders") == "ok");
    sim.pass(2min);
    CHECK(sim.disk.used_bytes() < 30'000);
  }
}

TEST_CASE("a transactional id is released with its owner, and no older instance gets it back") {
  SimBroker sim(brief());
  SimProducer older(sim);
  REQUIRE(SimProducer(sim).claim("loader") == "ok");
  churn(sim, 100);
  CHECK(sim.engine().core().state().claims().empty());
  CHECK_THAT(older.claim("loader"), Mentions("FENCED"));
  CHECK(SimProducer(sim).claim("loader") == "ok");
}

TEST_CASE("a topic that asks for it drops unread messages by age or by size, but no dead letter") {
  SimBroker sim;
  SimOperator(sim).create_group("stock", 1);
  SimProducer producer(sim);
  SimConsumer consumer(sim, {.credit = 1});
  producer.send("orders", "dead");
  consumer.take();
  consumer.fail("dead");
  producer.send_all("orders", numbers(1, 5));
  sim.pass(30s);
  producer.send_all("orders", numbers(6, 8));
  REQUIRE(consumer.take() == Strings{"1"});

  GENERATE(true, false) ? limit(sim, 20s, 0) : limit(sim, {}, 1024);
  sim.pass(2s);
  CHECK_THAT(sim.warnings.back(), Mentions("dropped 5 message(s)") && Mentions("group stock"));
  consumer.fail("1");
  CHECK(consumer.drain() == numbers(6, 8));
  SimOperator admin(sim);
  CHECK(admin.redrive("stock") == "1");
  CHECK(consumer.drain() == Strings{"dead"});
}

TEST_CASE("a RocketMQ client reads on past what has expired") {
  SimBroker sim(brief());
  SimRocketMq client(sim);
  const auto first = client.send("old").address();
  churn(sim, 30);
  sim.restart(EACH_RESTART);
  client.reconnect();
  client.send("new");
  client.join({.model = GENERATE("CLUSTERING", "BROADCASTING")});
  const WireFrame pulled = client.pull(0);
  CHECK(pulled.bodies() == Strings{"new"});
  CHECK(pulled.number("minOffset") == 1);
  CHECK_THAT(client.call(33, {{"offset", std::to_string(first)}}).remark, Mentions("expired"));
  CHECK(
      client
          .call(29, {{"topic", "orders"}, {"queueId", "0"}, {"timestamp", std::to_string(broker::unix_ms(sim.now()))}})
          .code == kOk);
  CHECK(client.call(202, {{"topic", "orders"}}).code == kOk);
}

TEST_CASE("a jump of the clock makes nothing old") {
  SimBroker sim;
  const Duration jump = GENERATE(1, -1) * 3650 * 24h;
  SimProducer(sim).send("orders", "before");
  limit(sim, 1h, 0);
  sim.step_clock(jump);
  sim.pass(5min);
  SimProducer(sim).send("orders", "during");
  sim.restart(EACH_RESTART);
  sim.step_clock(-jump);
  sim.pass(5min);
  CHECK(sim.visible("orders") == Strings{"before", "during"});
  sim.pass(1h);
  CHECK(kept_in(sim, "orders") == 0);
}

TEST_CASE("near the quota or a full disk, new messages are refused, the rest works, and it ends by itself") {
  broker::EngineOptions options = brief();
  const bool by_quota = GENERATE(true, false);
  options.core.space = {.max_log_bytes = by_quota ? 100'000U : 0U, .min_free_bytes = 80'000};
  SimBroker sim(options);
  if (!by_quota) sim.disk.capacity = 180'000;
  SimProducer producer(sim);
  SimConsumer behind(sim);
  behind.leave();
  const TxnId open = producer.prepare("orders", "open");
  const auto send = [&] {
    return producer.attempt(SimProducer::send_request(producer.next_id(), {{"orders", std::string(3000, 'x')}}));
  };
  std::size_t accepted = 0;
  for (; send() == "ok"; ++accepted) sim.pass(200ms);
  CHECK_THAT(sim.warnings.at(0), Mentions("space is running out"));

  sim.pass(10min);
  CHECK_THAT(send(), Mentions("UNAVAILABLE") && Mentions("topic orders") && Mentions("group stock has not read"));
  CHECK_THAT(producer.attempt(producer.prepare_request(producer.next_id(), {{"orders", std::string(3000, 'x')}})),
             Mentions("no room"));
  CHECK(producer.commit(open) == "ok");
  behind.subscribe();
  CHECK(behind.drain().size() == accepted + 1);
  sim.pass(2min);
  CHECK(send() == "ok");
}

TEST_CASE("when the space is full, what finishes work may still publish") {
  broker::EngineOptions options = brief();
  const bool by_quota = GENERATE(true, false);
  options.core.space = {.max_log_bytes = by_quota ? 100'000U : 0U, .min_free_bytes = 80'000};
  SimBroker sim(options);
  if (!by_quota) sim.disk.capacity = 180'000;
  SimProducer producer(sim);
  SimConsumer consumer(sim);
  SimInitiator initiator(sim);
  initiator.ask(workflow_call::start("open", Workflow::TCC, {}, 1h));
  const Outgoing filler{"orders", std::string(1000, 'x')};
  producer.send("orders", "input");
  while (producer.attempt(SimProducer::send_request(producer.next_id(), {filler})) == "ok") sim.pass(200ms);
  consumer.take();

  const Outgoing result{"results", filler.body};
  CHECK(producer.attempt(consumer.with_ack(SimProducer::send_request(producer.next_id(), {result}), "input")) == "ok");
  CHECK(initiator.attempt(workflow_call::join("open", Workflow::TCC, "stock/hold")) == "ok");
  CHECK(initiator.attempt(workflow_call::publish("open", "mail", result)) == "ok");
  CHECK_THAT(initiator.attempt(workflow_call::start("new", Workflow::TCC)), Mentions("no room"));

  SimRocketMq sender(sim, "host@17#1");
  sender.produce();
  const auto send_result = [&] { return sender.send(result.body, {}, {{"topic", "results"}}).code; };
  CHECK(send_result() == kUnavailable);
  SimRocketMq handler(sim, "host@17#2");
  consumer.leave();
  handler.join();
  CHECK(sender.send(filler.body).code == kUnavailable);
  CHECK(send_result() == kOk);

  // The reserve has an end too.
  int sent = 0;
  while (sent < 100 && send_result() == kOk) ++sent;
  CHECK(sent < 100);
}

TEST_CASE("the broker notices by itself when somebody else frees the disk") {
  SimBroker sim;
  SimProducer producer(sim);
  sim.disk.capacity = 100'000;
  producer.send("orders", "before it has noticed");
  const auto request = SimProducer::send_request(producer.next_id(), {{"orders", "x"}});
  sim.pass(1min);
  CHECK_THAT(producer.attempt(request), Mentions("no room"));
  sim.disk.capacity = UINT32_MAX;
  sim.pass(1s);
  CHECK(producer.attempt(request) == "ok");
}

TEST_CASE("before retention or after, a first segment that is missing still stops the start") {
  SimBroker sim(brief());
  churn(sim, GENERATE(2, 30));
  sim.stop_and_restart();
  const std::string first = sim.disk.segments().front();
  sim.disk.lose(first);
  if (GENERATE(true, false)) sim.disk.clear();
  CHECK_THROWS_WITH(sim.kill_and_restart(), Mentions(first + " is missing"));
}

}  // namespace
}  // namespace halfmq::test
