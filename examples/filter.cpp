// A consumer that chooses its messages by their properties.
#include "examples/example.hpp"
#include "halfmq/producer.hpp"
#include "halfmq/receiver.hpp"

namespace {

using namespace std::chrono_literals;

void example(const halfmq::ConnectionOptions& connection) {
  auto producer = halfmq::Producer::connect({.connection = connection}).value();
  for (const std::string amount : {"5", "500"})
    producer.send({.topic = "sales", .body = amount, .properties = {{"region", "eu"}, {"amount", amount}}}).value();

  const auto large = halfmq::Source::where("sales", "region IN ('eu', 'uk') AND amount > 100");
  auto receiver = halfmq::Receiver::subscribe({.connection = connection, .group = "large", .topics = {large}}).value();
  auto delivery = receiver.receive(1min).value();
  std::cout << delivery.message().body << '\n';
  delivery.ack().value();
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
