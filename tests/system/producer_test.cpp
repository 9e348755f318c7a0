#include <atomic>
#include <future>
#include <latch>
#include <thread>

#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

Message order(std::string body) { return {.topic = "orders", .body = std::move(body)}; }

Verdict never_knows(const Check&) { return Verdict::unknown; }

Producer shop(const ConnectionOptions& connection, Checker checker = never_knows) {
  return Producer::connect({.connection = connection, .group = "shop", .checkers = {{"db", std::move(checker)}}})
      .value();
}

bool reaches(Producer& producer, const TransactionId& id, TransactionState state) {
  return wait_until([&] { return producer.outcome(id)->state == state; });
}

TEST_CASE("a message arrives with every attribute and byte intact") {
  BrokerProcess broker;
  Message message{.topic = "orders",
                  .tag = "付款",
                  .keys = {"b", "a", ""},
                  .ordering_key = "17",
                  .properties = {{"k", "v"}, {"", ""}}};
  for (std::size_t i = 0; i < (4U << 20U); ++i) message.body += static_cast<char>(i * 7);
  const MessageId id = shop(to(broker)).send(message).value();
  broker.stop(SIGKILL);
  broker.start();

  auto receiver = Receiver::subscribe({.connection = to(broker), .group = "g", .topics = {"orders"}}).value();
  const auto delivery = receiver.receive(kPatience).value();
  const bool same = static_cast<const Message&>(delivery.message()) == message;
  CHECK(same);
  CHECK(delivery.message().id == id);
  CHECK(TransactionId::parse(to_string(id.transaction)) == id.transaction);
}

TEST_CASE("a handle commits or rolls back all its messages, and the first verdict wins") {
  const BrokerProcess broker;
  auto producer = shop(to(broker));
  auto kept = producer.prepare({order("a"), {.topic = "mail", .body = "b"}}).value();
  auto dropped = producer.prepare({order("c")}).value();
  CHECK(visible(broker, "orders").empty());

  CHECK(kept.commit().ok());
  CHECK(kept.commit().ok());
  CHECK(dropped.roll_back().ok());
  CHECK(dropped.commit().error().code == ErrorCode::conflict);
  CHECK(visible(broker, "orders") == Strings{"a"});
  CHECK(visible(broker, "mail") == Strings{"b"});
}

TEST_CASE("the caller of execute gets the hook's value or exception, and the outcome") {
  const BrokerProcess broker(eager_checks());
  auto producer = shop(to(broker), [](const Check& check) {
    return check.messages.at(0).body == "threw after its commit" ? Verdict::commit : Verdict::unknown;
  });

  auto paid = producer
                  .execute({order("paid")},
                           [](const TransactionId&) { return Decision{Verdict::commit, std::make_unique<int>(17)}; })
                  .value();
  CHECK(*paid.value() == 17);
  CHECK(paid.verdict == Verdict::commit);
  CHECK(paid.reported.ok());

  auto declined =
      producer.execute({order("declined")}, [](const TransactionId&) { return Verdict::roll_back; }).value();
  CHECK(declined.reported.ok());
  CHECK(producer.outcome(declined.id)->state == TransactionState::rolled_back);

  auto threw = producer
                   .execute({order("threw after its commit")},
                            [](const TransactionId&) -> Verdict { throw std::range_error("lost"); })
                   .value();
  CHECK_THROWS_AS(threw.value(), std::range_error);
  CHECK(threw.verdict == Verdict::unknown);
  CHECK(threw.reported.error().code == ErrorCode::outcome_unknown);
  REQUIRE(reaches(producer, threw.id, TransactionState::committed));
  CHECK(visible(broker, "orders") == Strings{"paid", "threw after its commit"});
}

TEST_CASE("while the hook runs, the producer answers checks by itself") {
  const BrokerProcess broker(eager_checks());
  std::atomic<int> asked = 0;
  const auto guess = [&](const Check&) {
    ++asked;
    return Verdict::roll_back;
  };
  auto sibling = shop(to(broker), guess);
  auto producer = shop(to(broker), guess);
  auto execution = producer.execute({order("slow")}, [&](const TransactionId& id) {
    return Decision{Verdict::commit, wait_until([&] { return producer.outcome(id)->checks >= 3; })};
  });

  CHECK(execution->value());
  CHECK(asked == 0);
  CHECK(visible(broker, "orders") == Strings{"slow"});
}

TEST_CASE("another process guesses rollback while the work runs, and the commit still delivers once") {
  const BrokerProcess broker(eager_checks());
  auto guesser = shop(to(broker), [](const Check&) { return Verdict::roll_back; });
  auto worker = Producer::connect({.connection = to(broker), .group = "shop"}).value();
  auto transaction = worker.prepare({order("slow")}, {.checker = "db"}).value();
  REQUIRE(reaches(worker, transaction.id(), TransactionState::presumed_rolled_back));

  CHECK(transaction.commit().ok());
  CHECK(visible(broker, "orders") == Strings{"slow"});
}

TEST_CASE("a checker that throws or hangs is asked again, and holds up no other transaction") {
  Strings flags = eager_checks();
  flags.insert(flags.end(), {"--check-timeout", "20ms"});
  const BrokerProcess broker(flags);
  std::atomic<bool> released = false;
  auto producer = shop(to(broker), [&](const Check& check) {
    const std::string& body = check.messages.at(0).body;
    if (body == "hangs") std::ignore = wait_until([&] { return released.load(); });
    if (body == "throws" && check.number < 3) throw std::runtime_error("database down");
    return Verdict::commit;
  });
  const auto hangs = producer.prepare({order("hangs")})->id();
  REQUIRE(wait_until([&] { return producer.outcome(hangs)->checks > 4; }));  // More than it has threads.
  const auto throws = producer.prepare({order("throws")})->id();

  CHECK(reaches(producer, throws, TransactionState::committed));
  CHECK(producer.outcome(throws)->checks >= 3);
  CHECK(producer.outcome(hangs)->state == TransactionState::prepared);
  released = true;
  CHECK(reaches(producer, hangs, TransactionState::committed));
}

TEST_CASE("a transaction goes to the checker that it names") {
  const BrokerProcess broker(eager_checks());
  const auto says = [](Verdict verdict) { return [verdict](const Check&) { return verdict; }; };
  auto producer = Producer::connect({.connection = to(broker),
                                     .group = "shop",
                                     .checkers = {{"yes", says(Verdict::commit)}, {"no", says(Verdict::roll_back)}}})
                      .value();
  CHECK_THAT(producer.prepare({order("x")}).error().message, Mentions("several checkers"));
  CHECK_THAT(producer.prepare({order("x")}, {.checker = "maybe"}).error().message, Mentions("no checker named maybe"));

  const auto yes = producer.prepare({order("yes")}, {.checker = "yes"})->id();
  const auto no = producer.prepare({order("no")}, {.checker = "no"})->id();
  CHECK(reaches(producer, yes, TransactionState::committed));
  CHECK(reaches(producer, no, TransactionState::presumed_rolled_back));
}

TEST_CASE("when a reply is lost the producer resends, and the broker stores once") {
  const BrokerProcess broker;
  Proxy proxy(broker.address());
  auto producer = shop(to(proxy.address()));
  proxy.lose_reply_to("sent");
  REQUIRE(producer.send(order("sent")).ok());
  proxy.lose_reply_to("prepared");
  REQUIRE(producer.prepare({order("prepared")})->commit().ok());

  CHECK(proxy.replies_lost() == 2);
  CHECK(visible(broker, "orders") == Strings{"sent", "prepared"});
  CHECK(admin_of(broker).topic("RMQ_SYS_TRANS_HALF_TOPIC")->queue_sizes.at(0) == 1);
}

TEST_CASE("errors tell a refusal from an unknown outcome") {
  BrokerProcess broker;
  Collected log;
  auto connection = to(broker);
  connection.log = [&](std::string_view line) { log.add(std::string(line)); };
  auto producer = shop(connection);
  CHECK(producer.send(order(std::string((4U << 20U) + 1, 'x'))).error().code == ErrorCode::too_large);
  CHECK(producer.send({.topic = "RMQ_SYS_TRANS_HALF_TOPIC"}).error().refused());

  broker.process().signal(SIGSTOP);
  const Error sent = producer.send(order("in doubt"), {.timeout = 500ms}).error();
  const Error prepared = producer.prepare({order("abandoned")}, {.timeout = 500ms}).error();
  broker.process().signal(SIGCONT);
  CHECK(sent.code == ErrorCode::outcome_unknown);
  CHECK(producer.outcome(sent.transaction.value_or(TransactionId{}))->state == TransactionState::committed);
  CHECK(producer.outcome(prepared.transaction.value_or(TransactionId{}))->state == TransactionState::rolled_back);

  broker.stop(SIGKILL);
  CHECK_THAT(log.await(1).at(0), Mentions("lost the connection"));
  CHECK(producer.send(order("never sent"), {.timeout = 50ms}).error().code == ErrorCode::unavailable);
  broker.start();
  CHECK(producer.send(order("after")).ok());
  CHECK(visible(broker, "orders") == Strings{"in doubt", "after"});

  producer.close();
  CHECK(producer.send(order("closed")).error().code == ErrorCode::closed);
}

TEST_CASE("a call times out, though it was made while another's timeout was being reported") {
  BrokerProcess broker;
  Collected errors;
  std::latch second_is_made(1);
  const auto note = [&](const Result<MessageId>& sent) { errors.add(error_of(sent)); };
  const auto note_and_wait = [&](const Result<MessageId>& sent) {
    note(sent);
    second_is_made.wait();
  };
  auto producer = shop(to(broker));
  broker.process().signal(SIGSTOP);

  producer.send_async(order("first"), note_and_wait, {.timeout = 10ms}).value();
  errors.await(1);
  CHECK(producer.send_async(order("second"), note, {.timeout = 10ms}).ok());
  second_is_made.count_down();
  CHECK_THAT(errors.await(2).back(), Mentions("did not answer in time"));
}

TEST_CASE("the queue is bounded, and verdicts pass it") {
  BrokerProcess broker;
  auto connection = to(broker);
  GENERATE(true, false) ? connection.max_pending_calls = 3 : connection.max_pending_bytes = 3500;
  auto producer = shop(connection);
  auto transaction = producer.prepare({order("verdict")}).value();
  const Message big = order(std::string(1000, 'x'));
  std::atomic<int> succeeded = 0;
  const auto count = [&](const auto& result) { succeeded += result.ok() ? 1 : 0; };

  broker.process().signal(SIGSTOP);
  for (int i = 0; i < 3; ++i) REQUIRE(producer.send_async(big, count).ok());
  CHECK(producer.send_async(big, count).error().code == ErrorCode::queue_full);
  CHECK(producer.send(big, {.timeout = 20ms}).error().code == ErrorCode::queue_full);
  CHECK(transaction.commit_async(count).ok());
  auto waiting = std::async(std::launch::async, [&] { return producer.send(big).ok(); });
  broker.process().signal(SIGCONT);

  CHECK(waiting.get());
  CHECK(producer.flush().ok());
  CHECK(succeeded == 4);
  CHECK(visible(broker, "orders").size() == 5);
}

TEST_CASE("a blocking call from a callback fails rather than hangs") {
  const BrokerProcess broker;
  auto producer = shop(to(broker));
  Collected errors;
  REQUIRE(producer.send_async(order("a"), [&](const auto&) { errors.add(producer.send(order("b")).error().message); })
              .ok());
  CHECK_THAT(errors.await(1).at(0), Mentions("blocking call"));
}

TEST_CASE("a producer outlives the wipe of its broker, under new ids") {
  BrokerProcess broker;
  auto producer = shop(to(broker));
  auto before = producer.prepare({order("wiped")}).value();
  broker.stop(SIGKILL);
  std::filesystem::remove_all(broker.data_dir());
  broker.start();

  CHECK(producer.outcome(before.id()).error().code == ErrorCode::forgotten);
  CHECK(before.commit().error().code == ErrorCode::forgotten);
  CHECK(producer.send(order("fresh"))->transaction.instance != before.id().instance);
}

TEST_CASE("threads that share a producer lose and repeat nothing while the broker is killed again and again") {
  constexpr int kThreads = 8;
  BrokerProcess broker;
  auto producer = shop(to(broker));
  Collected handled;
  auto consumer =
      Consumer::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}, .concurrency = 4},
                          [&](const ReceivedMessage& message) { handled.add(message.body); })
          .value();
  Collected confirmed;
  Collected failures;
  std::atomic<int> next = 0;
  const auto work = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const int number = next++;
      const Message message = order(std::to_string(number));
      auto transaction = number % 3 == 0 ? Result<Transaction>(Error{}) : producer.prepare({message});
      Status status(transaction);
      if (number % 3 == 0) status = Status(producer.send(message));
      if (transaction) status = number % 3 == 1 ? transaction->commit() : transaction->roll_back();
      if (!status) failures.add(status.error().message);
      if (number % 3 != 2) confirmed.add(message.body);
    }
  };
  {
    std::vector<std::jthread> threads(kThreads);
    for (auto& thread : threads) thread = std::jthread(work);
    for (int kill = 1; kill <= 8; ++kill, broker.start()) {
      const int target = next + 300;
      REQUIRE(wait_until([&] { return next >= target; }));
      broker.stop(kill % 4 == 0 ? SIGTERM : SIGKILL);
    }
  }

  CHECK(failures.get().empty());
  const Strings expected = sorted(confirmed.get());
  CHECK(sorted(visible(broker, "orders")) == expected);
  CHECK(admin_of(broker).open_transactions()->empty());
  REQUIRE(wait_until([&] { return progress(broker, "stock").backlog == 0; }));
  Strings distinct = sorted(handled.get());
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  CHECK(distinct == expected);
}

}  // namespace
}  // namespace halfmq::test
