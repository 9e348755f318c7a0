// An application's test, with a broker of its own. It prints a message that was delayed for a day.
#include <halfmq/producer.hpp>
#include <halfmq/receiver.hpp>
#include <halfmq/testing.hpp>
#include <iostream>

int main() try {
  halfmq::testing::Broker broker;
  auto producer = halfmq::Producer::connect({.connection = broker.connection()}).value();
  producer.send({.topic = "later", .body = "delivered", .delay = std::chrono::days(1)}).value();
  broker.advance(std::chrono::days(2));

  auto receiver =
      halfmq::Receiver::subscribe({.connection = broker.connection(), .group = "test", .topics = {"later"}}).value();
  auto delivery = receiver.receive(std::chrono::minutes(1)).value();
  std::cout << delivery.message().body << '\n';
  delivery.ack().value();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
