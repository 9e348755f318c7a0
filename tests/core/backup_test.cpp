// Taking backups of a simulated broker, restoring them, and the hold that follows.
#include "backup/take.hpp"
#include "broker/repair/restore.hpp"
#include "tests/support/sim_rocketmq.hpp"
#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

// `meanwhile` runs before each of the backup's requests.
backup::Taken back_up(SimBroker& sim, SimDisk& files, const std::function<void()>& meanwhile = [] {}) {
  return backup::take_backup(files, {[&](const wire::BackupRequest& asked) {
                               meanwhile();
                               wire::Request request;
                               *request.mutable_back_up() = asked;
                               return SimOperator(sim).call(request).backup_part();
                             }});
}

void restore(SimDisk& files, SimBroker& sim) {
  sim.move_clock(1s);
  SimDisk disk;
  broker::Restorer restorer({disk, disk}, sim.engine().host(), backup::read_manifest(files).log_id());
  backup::read_backup(files, std::bind_front(&broker::Restorer::add_rows, &restorer),
                      std::bind_front(&broker::Restorer::add_batch, &restorer));
  restorer.finish();
  sim.disk.take_over(disk);
  sim.lose_power_and_restart();
}

void resume(SimBroker& sim) {
  wire::Request request;
  request.mutable_resume();
  REQUIRE(SimOperator(sim).attempt(request) == "ok");
}

Strings orders_in(SimDisk& files) {
  SimBroker restored(SimBroker::retentive());
  restore(files, restored);
  resume(restored);
  return restored.visible("orders");
}

TEST_CASE("a backup adds only what is new, and a power loss at any step of that leaves one of the two whole") {
  SimBroker sim(SimBroker::cramped());
  SimProducer producer(sim);
  producer.send_all("orders", numbers(1, 30));
  SimDisk first;
  const std::uint64_t end = back_up(sim, first).manifest.end();
  CHECK(back_up(sim, first).added_bytes == 0);
  producer.send_all("orders", numbers(31, 60));

  std::mt19937 luck(1);
  for (int steps = 0;; ++steps) {
    CAPTURE(steps);
    SimDisk files;
    files.copy_from(first);
    files.fail_after(steps);
    try {
      const backup::Taken taken = back_up(sim, files);
      CHECK(taken.added_bytes == taken.manifest.end() - end);
      CHECK(steps > 10);
      break;
    } catch (const DiskFailure&) {
      files.lose_power(&luck);
    }
    const Strings kept = orders_in(files);
    CHECK((kept == numbers(1, 30) || kept == numbers(1, 60)));
    back_up(sim, files);
    CHECK(orders_in(files) == numbers(1, 60));
  }
}

TEST_CASE("a backup follows the broker's compaction, even while it runs, and keeps the outcomes of freed segments") {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.retention.messages = 200ms;
  SimBroker sim(options);
  SimProducer producer(sim);
  SimConsumer(sim, {.group = "absent"}).leave();
  producer.send("orders", "unread");
  const auto churn = [&] {
    producer.send("clicks", std::string(900, '.'));
    sim.pass(100ms);
  };

  SimDisk files;
  std::vector<TxnId> committed;
  for (const int rounds : {0, 3, 40, 2, 40}) {
    committed.push_back(producer.prepare("clicks", "decided"));
    REQUIRE(producer.commit(committed.back()) == "ok");
    for (int round = 0; round < rounds; ++round) churn();
    back_up(sim, files, churn);
  }
  CHECK(files.segments().front() > storage::segment_name({}));
  restore(files, sim);
  for (const TxnId id : committed) CHECK(SimOperator(sim).transaction(id).state() == wire::COMMITTED);
  resume(sim);
  CHECK(sim.visible("orders") == Strings{"unread"});
}

TEST_CASE("a batch that is larger than a frame is backed up in parts") {
  SimBroker sim;
  SimProducer producer(sim);
  const Outgoing large{"orders", std::string(4'000'000, 'x')};
  producer.post(SimProducer::send_request(producer.next_id(), {large}));
  producer.send_batch({large, large, large, large});
  SimDisk files;
  back_up(sim, files);
  CHECK(back_up(sim, files).added_bytes == 0);
  CHECK(orders_in(files).size() == 5);
}

TEST_CASE("a backup is refused, and left as it was, by a broker with another history") {
  SimBroker sim(SimBroker::cramped());
  SimProducer(sim).send_all("orders", numbers(1, 5));
  SimDisk earlier;
  earlier.copy_from(sim.disk);
  SimProducer(sim).send_all("orders", numbers(6, 9));
  SimDisk files;
  back_up(sim, files);

  sim.disk.copy_from(earlier);
  sim.kill_and_restart();
  SimProducer(sim).send_all("orders", Strings(GENERATE(0U, 4U, 30U), "x"));
  CHECK_THROWS_WITH(back_up(sim, files), Mentions("no longer has the history"));
  SimBroker other({}, {.seed = 2});
  CHECK_THROWS_WITH(back_up(other, files), Mentions("another broker"));
  CHECK(orders_in(files) == numbers(1, 9));
}

TEST_CASE("every flipped bit of a backup, and every file that is short or missing, is noticed") {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.retention.messages = 200ms;
  SimBroker sim(options);
  SimProducer(sim).send_all("orders", numbers(1, 30));
  sim.pass(1s);
  SimProducer(sim).send_all("orders", numbers(1, 15));
  SimDisk whole;
  REQUIRE(back_up(sim, whole).manifest.outcomes(0).bytes() > 0);

  for (const std::string& name : whole.list()) {
    if (name.starts_with('.')) continue;
    CAPTURE(name);
    const auto is_noticed = [&](const std::function<void(SimDisk&)>& harm) {
      SimDisk files;
      files.copy_from(whole);
      harm(files);
      CHECK_THROWS_WITH(backup::read_backup(files), Mentions("damaged") || Mentions("is missing"));
    };
    const std::string& bytes = whole.contents(name);
    is_noticed([&](SimDisk& files) { files.lose(name); });
    is_noticed([&](SimDisk& files) { files.overwrite(name, bytes.substr(0, bytes.size() - 1)); });
    for (std::size_t offset = 0; offset < bytes.size(); offset += 7)
      is_noticed([&](SimDisk& files) { files.flip_bit(name, offset); });
  }
}

TEST_CASE("a restored broker takes, delivers, checks, releases and undoes nothing until it is resumed") {
  SimBroker sim(SimBroker::cramped());
  SimProducer producer(sim);
  producer.send("orders", "sent");
  producer.send_batch({{.topic = "orders", .body = "delayed", .delay = 1min}});
  const TxnId open = producer.prepare("orders", "open");
  SimInitiator(sim).ask(workflow_call::start("saga", Workflow::SAGA, {"bank/debit"}, 1min));
  SimInitiator(sim).ask(workflow_call::start("tcc", Workflow::TCC, {}, 1min));
  SimDisk files;
  back_up(sim, files);
  const std::uint64_t lost = SimInitiator(sim).ask(workflow_call::start("lost", Workflow::TWO_PHASE)).serial();
  restore(files, sim);
  sim.restart(EACH_RESTART);

  producer.reconnect();
  SimConsumer consumer(sim, {.lease = 1h});
  SimParticipant bank(sim, "bank");
  SimInitiator initiator(sim);
  SimRocketMq rocket(sim);
  sim.pass(10min);
  CHECK_THAT(producer.attempt(SimProducer::send_request(producer.next_id(), {{"orders", "new"}})),
             Mentions("UNAVAILABLE") && Mentions("halfmq resume"));
  CHECK_THAT(producer.attempt(producer.prepare_request(producer.next_id(), {{"orders", "new"}})), Mentions("is held"));
  CHECK_THAT(initiator.attempt(workflow_call::start("new", Workflow::TCC)), Mentions("is held"));
  CHECK(rocket.send("new").code == kUnavailable);
  CHECK(rocket.pull(0, {{"consumerGroup", "pullers"}}).bodies().empty());
  CHECK(consumer.take().empty());
  CHECK(producer.take_checks().empty());
  CHECK(bank.take().empty());
  CHECK(initiator.states("tcc") == "RUNNING");

  resume(sim);
  CHECK(consumer.take() == Strings{"sent", "delayed"});
  CHECK(producer.take_checks() == std::vector{open});
  CHECK(bank.take() == Strings{"saga debit ACTING"});
  CHECK(initiator.states("tcc") == "RUNNING");
  sim.pass(2min);
  CHECK(initiator.states("tcc") == "ROLLED_BACK");
  CHECK(initiator.states("saga") == "RUNNING ACTING");

  wire::Request question;
  question.mutable_judge_branches()->add_serials(lost);
  CHECK(initiator.call(question).judgement().roll_back().empty());
  CHECK_THROWS_WITH(back_up(sim, files), Mentions("has been restored"));
  initiator.ask(workflow_call::decide("saga", false));
  bank.drain();
  initiator.ask(workflow_call::start("later", Workflow::TCC));
  SimDisk later;
  back_up(sim, later);
  restore(later, sim);
  resume(sim);
  CHECK(SimOperator(sim).call(question).judgement().roll_back().empty());
}

TEST_CASE("after a restore, the lost history's ids, acknowledgements and offsets touch no new message") {
  SimBroker sim;
  SimRocketMq rocket(sim);
  rocket.join();
  rocket.send("kept");
  REQUIRE(rocket.pull(0).bodies() == Strings{"kept"});
  const std::int64_t open = rocket.half("open", "A0");
  SimConsumer consumer(sim, {.group = "native"});
  consumer.drain();
  SimDisk files;
  back_up(sim, files);
  rocket.end(rocket.half("lost", "A1"), "A1", Ending::commit);
  const std::string lost_id = rocket.pull(1).records().at(0).properties.at("HALFMQ_ID");
  consumer.take();
  wire::Request stale = consumer.ack_request();
  stale.mutable_acknowledge()->add_addresses(consumer.last_delivery_of("lost").address());

  restore(files, sim);
  resume(sim);
  rocket.reconnect();
  rocket.join();
  rocket.end(rocket.half("new", "A2"), "A2", Ending::commit);
  CHECK(rocket.end(open, "A0", Ending::commit) == kOk);
  rocket.commit(2);
  CHECK(rocket.pull(2).code == kMoved);
  const auto records = rocket.pull(rocket.offset()).records();
  REQUIRE(records.size() == 3);
  CHECK(records[1].properties.at("HALFMQ_ID") != lost_id);
  SimOperator(sim).attempt(stale);
  CHECK(SimConsumer(sim, {.group = "native"}).take() == Strings{"new", "open"});
}

}  // namespace
}  // namespace halfmq::test
