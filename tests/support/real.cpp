#include "tests/support/real.hpp"

#include <algorithm>
#include <numeric>

namespace halfmq::test {

Strings lines_of(const std::string& text) {
  Strings lines;
  std::istringstream input(text);
  for (std::string line; std::getline(input, line);) lines.push_back(line);
  return lines;
}

Strings sorted(Strings strings) {
  std::ranges::sort(strings);
  return strings;
}

Strings visible(const BrokerProcess& broker, const std::string& topic) {
  static int observers = 0;
  const std::string group = "observer-" + std::to_string(++observers);
  auto receiver =
      Receiver::subscribe({.connection = to(broker), .group = group, .topics = {topic}, .credit = 1000}).value();
  const TopicInfo info = admin_of(broker).topic(topic).value();
  Strings bodies;
  for (auto left = std::reduce(info.queue_sizes.begin(), info.queue_sizes.end()) - info.gone; left > 0; --left) {
    auto delivery = receiver.receive(kPatience).value();
    bodies.push_back(delivery.message().body);
    delivery.ack_async();
  }
  return bodies;
}

void send_all(const BrokerProcess& broker, const std::string& topic, const Strings& bodies) {
  auto producer = Producer::connect({.connection = to(broker)}).value();
  for (const auto& body : bodies) producer.send({.topic = topic, .body = body}).value();
}

GroupInfo::Subscription progress(const BrokerProcess& broker, const std::string& group) {
  const auto info = admin_of(broker).group(group);
  return info && !info->subscriptions.empty() ? info->subscriptions.front() : GroupInfo::Subscription{};
}

std::string log_with(BrokerProcess& broker, const std::string& text) {
  std::ignore = wait_until([&] { return broker.process().output().find(text) != std::string::npos; });
  std::string log = broker.process().output();
  CHECK_THAT(log, Mentions(text));
  return log;
}

Finished run(const std::string& program, Strings arguments, Process::Options options) {
  arguments.insert(arguments.begin(), harness::sibling_program(program));
  Process process(arguments, std::move(options));
  const int status = process.wait();
  return {status, process.output(), process.errors()};
}

Finished cli(const BrokerProcess& broker, Strings arguments, const std::string& input) {
  arguments.insert(arguments.begin(), {"--server", broker.address()});
  return run("halfmq", arguments, {.input = input, .environment = {"HALFMQ_TIMEOUT=60s"}});
}

}  // namespace halfmq::test
