#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

// The reply to one request, as text.
std::string exchange(const Socket& socket, const std::string& header, const std::string& until) {
  const auto length = [](std::size_t small) { return std::string(3, '\0') + static_cast<char>(small); };
  socket.write(length(4 + header.size()) + length(header.size()) + header);
  std::string reply;
  for (std::string more = "start"; !more.empty() && reply.find(until) == std::string::npos; reply += more)
    more = socket.read();
  return reply;
}

std::string route(const Socket& socket, int version) {
  return exchange(socket, R"({"code":105,"version":)" + std::to_string(version) + R"(,"extFields":{"topic":"TBW102"}})",
                  "queueDatas");
}

TEST_CASE("RocketMQ: a route names the address that the client has reached, in the form that its version reads") {
  const BrokerProcess broker;
  const Socket socket(broker.rocketmq_address());
  CHECK_THAT(route(socket, 317), Mentions(R"({0:")" + broker.rocketmq_address() + R"("})"));
  CHECK_THAT(route(socket, 409), Mentions(R"({"0":")" + broker.rocketmq_address() + R"("})"));
}

TEST_CASE("RocketMQ: an advertised address is in routes and in message ids") {
  const BrokerProcess broker({"--rocketmq-advertise", "127.0.0.9:4660"});
  const Socket socket(broker.rocketmq_address());
  CHECK_THAT(route(socket, 409), Mentions("127.0.0.9:4660"));
  CHECK_THAT(exchange(socket, R"({"code":310,"extFields":{"b":"orders"}})", "queueOffset"),
             Mentions("7F00000900001234"));
}

TEST_CASE("RocketMQ: the broker logs a malformed frame, and stops cleanly with a client connected") {
  BrokerProcess broker;
  const Socket healthy(broker.rocketmq_address());
  CHECK(exchange(Socket(broker.rocketmq_address()), "{", "never").empty());
  log_with(broker, "malformed RocketMQ frame");
  CHECK_THAT(route(healthy, 409), Mentions("brokerDatas"));
  CHECK(broker.stop(SIGTERM) == 0);
}

}  // namespace
}  // namespace halfmq::test
