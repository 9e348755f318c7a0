// A handler that chooses its retries, cancels a timer and has a time limit, tested against a private broker.
// It keeps its database in the current directory.
#include <future>

#include "examples/example.hpp"
#include "halfmq/consumer.hpp"
#include "halfmq/producer.hpp"
#include "halfmq/sqlite.hpp"
#include "halfmq/testing.hpp"

namespace {

using namespace std::chrono_literals;

halfmq::MessageId remind(halfmq::Producer& producer, const std::string& body) {
  return producer.send({.topic = "reminders", .body = body, .delay = 24h}).value();
}

void example(const halfmq::ConnectionOptions& /*connection*/) {
  halfmq::testing::Broker broker;
  auto producer = halfmq::Producer::connect({.connection = broker.connection()}).value();
  const auto db = halfmq::Sqlite::open("payments.db").value();
  db->acquire(halfmq::Database::Purpose::work)->query("CREATE TABLE payments (reminder TEXT)");
  std::promise<void> paid;
  auto bank_is_busy = [tries = 0]() mutable { return ++tries == 1; };

  const auto take_payment = [&](halfmq::SqlConnection& sql, const halfmq::ReceivedMessage& message,
                                halfmq::Outbox& out) {
    const auto reminder = halfmq::MessageId::parse(message.body);
    if (!reminder) throw halfmq::Reject("not a reminder's id", halfmq::Reject::Key::goes_on);
    if (bank_is_busy()) throw halfmq::RetryAfter(50ms, "the bank is busy");
    sql.query("INSERT INTO payments VALUES (?)", message.body);
    out.cancel(*reminder);
    out.after_commit([&] { paid.set_value(); });
  };
  halfmq::ConsumerOptions options{
      .connection = broker.connection(), .group = "billing", .topics = {"payments"}, .handler_timeout = 30s};
  options.connection.log = nullptr;
  auto consumer = halfmq::Consumer::subscribe(options, db, take_payment).value();

  const auto settled = remind(producer, "order 1 is unpaid");
  remind(producer, "order 2 is unpaid");
  producer.send({.topic = "payments", .body = "nonsense"}).value();
  producer.send({.topic = "payments", .body = to_string(settled)}).value();
  paid.get_future().wait();
  if (const auto closed = consumer.close(10s); !closed) std::cerr << closed.error().message << '\n';

  auto reminders =
      halfmq::Receiver::subscribe({.connection = broker.connection(), .group = "mail", .topics = {"reminders"}})
          .value();
  broker.advance(25h);
  auto due = reminders.receive(10s).value();
  std::cout << due.message().body << '\n';
  due.ack().value();
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
