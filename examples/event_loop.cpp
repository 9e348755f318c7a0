// Preparing, deciding and receiving from a coroutine on the application's own Asio loop.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "examples/example.hpp"
#include "halfmq/producer.hpp"
#include "halfmq/receiver.hpp"

namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

asio::awaitable<void> relay(halfmq::Producer& producer, halfmq::Receiver& receiver) {
  const std::vector<halfmq::Message> messages{{.topic = "quotes", .body = "42.00"}};
  auto transaction = co_await producer.prepare_async(messages)(asio::use_awaitable);
  const auto committed = co_await transaction->commit_async()(asio::use_awaitable);
  committed.value();

  auto delivery = co_await receiver.receive_async(1min)(asio::use_awaitable);
  std::cout << delivery->message().body << '\n';
  delivery->ack_async();
}

void example(const halfmq::ConnectionOptions& connection) {
  asio::io_context loop;  // It outlives the clients.
  auto producer = halfmq::Producer::connect({.connection = connection, .group = "prices"}).value();
  auto receiver =
      halfmq::Receiver::subscribe({.connection = connection, .group = "ticker", .topics = {"quotes"}}).value();
  asio::co_spawn(loop, relay(producer, receiver), [](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
  });
  loop.run();
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
