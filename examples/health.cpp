// A client with a name and a logger, which starts whether or not the broker is up, and reports how it is.
#include "examples/example.hpp"
#include "halfmq/producer.hpp"

namespace {

void example(const halfmq::ConnectionOptions& given) {
  halfmq::ConnectionOptions connection = given;
  connection.name = "checkout-7";
  connection.require_broker = false;
  connection.log = [](halfmq::LogLevel level, std::string_view line) {
    if (level == halfmq::LogLevel::error) std::cerr << line << '\n';
  };
  auto producer = halfmq::Producer::connect({.connection = connection}).value();
  if (const auto sent = producer.send({.topic = "heartbeats"}); !sent) std::cerr << sent.error().message << '\n';

  const halfmq::ClientStatus status = producer.status();
  std::cout << to_string(status.state) << ", " << status.statistics.stored << " stored\n";
  if (status.problem) std::cout << status.problem->message << '\n';
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
