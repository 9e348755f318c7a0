#include <sys/resource.h>

#include <atomic>
#include <csignal>

#include <boost/json/parse.hpp>
#include "bench/workloads.hpp"
#include "halfmq/admin.hpp"
#include "halfmq/consumer.hpp"
#include "halfmq/producer.hpp"
#include "testing/socket.hpp"

namespace halfmq::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kInFlight = 2048;
constexpr std::uint32_t kTopicsPerConsumer = 250;

std::string topic_name(std::uint32_t number) { return "scale-" + std::to_string(number); }

template <class Work>
double seconds_for(Work work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double longest_turn_ms(const harness::BrokerProcess& broker) {
  const harness::Socket socket(broker.admin_address());
  socket.write("GET /api/overview HTTP/1.0\r\nHost: localhost\r\n\r\n");
  std::string answer;
  for (std::string more; !(more = socket.read()).empty();) answer += more;
  return 1000 * boost::json::parse(answer.substr(answer.find('{'))).at("longest_turn_seconds").to_number<double>();
}

// Grows a broker in one dimension, with one message for each unit of `count`.
class Growth {
 public:
  Growth(const std::string& server, Dimension dimension, std::uint32_t count)
      : connection_{.server = server, .connect_timeout = 1min, .timeout = 1min, .log = nullptr},
        dimension_(dimension),
        count_(count),
        topics_(dimension == Dimension::topics ? count : 1) {}

  void grow(const std::string& body) {
    for (std::uint32_t number = 0; number < count_; ++number) {
      if (number == 0 || dimension_ == Dimension::connections)
        producers_.push_back(Producer::connect({.connection = connection_, .group = "scale"}).value());
      const Message message{.topic = topic_name(number % topics_), .body = body};
      Producer& producer = producers_.back();
      if (dimension_ == Dimension::open_transactions) {
        producer.prepare_async({message}, [](const Result<Transaction>&) {}, {.checker = "late"}).value();
      } else {
        producer.send_async(message, nullptr).value();
      }
      if (number % kInFlight == 0) producer.flush().value();
    }
    for (Producer& producer : producers_) producer.flush().value();
  }

  void work_off() {
    if (dimension_ == Dimension::open_transactions) {
      const auto commit = [](const Check&) { return Verdict::commit; };
      producers_.push_back(
          Producer::connect({.connection = connection_, .group = "scale", .checkers = {{"late", commit}}}).value());
    }
    std::atomic<std::uint32_t> received = 0;
    std::vector<Consumer> consumers;
    for (std::uint32_t first = 0; first < topics_; first += kTopicsPerConsumer) {
      ConsumerOptions options{.connection = connection_, .group = "scale", .credit = kInFlight};
      for (std::uint32_t topic = first; topic < std::min(topics_, first + kTopicsPerConsumer); ++topic)
        options.topics.emplace_back(topic_name(topic));
      consumers.push_back(Consumer::subscribe(options, [&](const ReceivedMessage&) { ++received; }).value());
    }
    for (std::uint32_t before = 0; before < count_; before = received) {
      if (!harness::wait_until([&] { return received > before; })) throw std::runtime_error("messages were lost");
    }
    if (dimension_ != Dimension::connections) return;
    // Every producer must have reconnected.
    for (Producer& producer : producers_) producer.send_async({.topic = "again"}, nullptr).value();
    for (Producer& producer : producers_) producer.flush().value();
  }

 private:
  ConnectionOptions connection_;
  Dimension dimension_;
  std::uint32_t count_;
  std::uint32_t topics_;
  std::vector<Producer> producers_;
};

}  // namespace

boost::json::object run_scale(harness::BrokerProcess& broker, Dimension dimension, std::uint32_t count,
                              std::uint32_t body_bytes) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);

  Growth growth(broker.address(), dimension, count);
  boost::json::object result{{"count", count}};
  result["grow_s"] = seconds_for([&] { growth.grow(std::string(body_bytes, 'x')); });
  result["peak_mb"] = broker.process().peak_megabytes();
  const double longest_growing = longest_turn_ms(broker);
  broker.stop(SIGKILL);
  result["restart_s"] = seconds_for([&] { broker.start(); });
  result["work_off_s"] = seconds_for([&] { growth.work_off(); });
  result["peak_after_restart_mb"] = broker.process().peak_megabytes();
  result["longest_turn_ms"] = std::max(longest_growing, longest_turn_ms(broker));
  return result;
}

}  // namespace halfmq::bench
