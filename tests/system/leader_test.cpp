// The real server, in this process, so that the test can have it change its leader.
#include <future>

#include "broker/server/server.hpp"
#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

TEST_CASE(
    "a server drops its leader and builds a new one with its listeners open, and clients lose and repeat nothing") {
  const TemporaryDirectory directory;
  const broker::ServerOptions options{.data_dir = directory / "data",
                                      .listen = wire::Endpoint{"127.0.0.1", 0},
                                      .rocketmq_listen = std::nullopt,
                                      .admin_listen = std::nullopt};
  std::promise<std::pair<std::string, broker::ServerControl>> ready;
  const broker::ServerHooks hooks{.ready = [&](const broker::ServerOptions& actual, broker::ServerControl control) {
    ready.set_value({wire::to_string(actual.listen.value_or(wire::Endpoint{})), std::move(control)});
  }};
  const std::jthread server([&] { broker::serve(options, hooks); });
  const auto [address, control] = ready.get_future().get();
  const std::shared_ptr<void> stopper(nullptr, [stop = control.stop](void*) { stop(); });

  Collected log;
  ConnectionOptions connection = to(address);
  connection.log = [&](std::string_view line) { log.add(std::string(line)); };
  auto producer = Producer::connect({.connection = connection, .group = "shop"}).value();
  auto undecided = producer.prepare({{.topic = "orders", .body = "0"}}).value();
  for (const std::string& body : numbers(1, 200)) {
    producer.send_async({.topic = "orders", .body = body}, nullptr).value();
    if (!body.ends_with("0")) continue;
    const std::size_t lines = log.get().size();
    control.replace_leader();
    log.await(lines + 2);  // It has lost its connection, and has reconnected.
  }
  undecided.commit().value();
  producer.flush().value();

  CHECK(std::ranges::none_of(log.get(), [](const std::string& line) { return line.find("refused") != line.npos; }));
  Strings bodies;
  Admin::connect(connection)
      ->peek("orders", {.last = 1000}, [&](const ReceivedMessage& message) { bodies.push_back(message.body); })
      .value();
  CHECK(sorted(bodies) == sorted(numbers(0, 200)));
}

}  // namespace
}  // namespace halfmq::test
