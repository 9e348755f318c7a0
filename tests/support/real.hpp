// What the tests of the real programs share.
#pragma once

#include <csignal>
#include <mutex>
#include <sstream>

#include "bench/harness/proxy.hpp"
#include "halfmq/admin.hpp"
#include "halfmq/consumer.hpp"
#include "halfmq/producer.hpp"
#include "testing/broker_process.hpp"
#include "tests/support/catch.hpp"

namespace halfmq::test {

using namespace std::chrono_literals;
using harness::BrokerProcess;
using harness::Process;
using harness::Proxy;
using harness::Socket;
using harness::TemporaryDirectory;
using harness::wait_until;

// Deadlines here only end a test that has failed already, so they are long.
inline constexpr std::chrono::seconds kPatience{60};
inline constexpr auto kPatientCli = "--timeout=60s";
// For a deadline that a test waits out, but that its other calls must still meet.
inline constexpr std::chrono::seconds kBriefPatience{8};

[[nodiscard]] inline Strings eager_checks() { return {"--first-check-after", "20ms", "--check-interval", "20ms"}; }

[[nodiscard]] inline ConnectionOptions to(const std::string& address) {
  return {.server = address, .connect_timeout = kPatience, .timeout = kPatience};
}
[[nodiscard]] inline ConnectionOptions to(const BrokerProcess& broker) { return to(broker.address()); }
[[nodiscard]] inline Admin admin_of(const BrokerProcess& broker) { return Admin::connect(to(broker)).value(); }

template <class Outcome>
std::string error_of(const Outcome& outcome) {
  return outcome ? "ok" : std::string(to_string(outcome.error().code)) + ": " + outcome.error().message;
}

[[nodiscard]] Strings lines_of(const std::string& text);
[[nodiscard]] Strings sorted(Strings strings);

// The bodies in a topic, oldest first, as a new group gets them.
[[nodiscard]] Strings visible(const BrokerProcess& broker, const std::string& topic);

void send_all(const BrokerProcess& broker, const std::string& topic, const Strings& bodies);

[[nodiscard]] GroupInfo::Subscription progress(const BrokerProcess& broker, const std::string& group);

// Waits until the broker has logged `text`, and returns all of its log.
std::string log_with(BrokerProcess& broker, const std::string& text);

struct Finished {
  int status = 0;
  std::string output;
  std::string errors;
};

// Runs one of the project's programs to its end.
Finished run(const std::string& program, Strings arguments, Process::Options options = {});
Finished cli(const BrokerProcess& broker, Strings arguments, const std::string& input = "");

// A thread-safe list, in which other threads record what they have seen.
class Collected {
 public:
  void add(std::string item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
  }
  [[nodiscard]] Strings get() {
    const std::lock_guard lock(mutex_);
    return items_;
  }
  // Waits until there are at least `count` items, and returns them all.
  Strings await(std::size_t count) {
    REQUIRE(wait_until([&] { return get().size() >= count; }));
    return get();
  }

 private:
  std::mutex mutex_;
  Strings items_;
};

}  // namespace halfmq::test
