#include <atomic>
#include <csignal>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "bench/cluster_faults.hpp"
#include "bench/harness/proxy.hpp"
#include "bench/workloads.hpp"
#include "halfmq/admin.hpp"
#include "halfmq/consumer.hpp"
#include "halfmq/producer.hpp"

namespace halfmq::bench {
namespace {

using namespace std::chrono_literals;

constexpr int kLanes = 128;
constexpr auto kLongestWait = 2min;

// What each transaction's local work has come to. It stands for the application's database.
enum class Local : std::uint8_t { running, committed, aborted };

class Drill {
 public:
  Drill(const std::string& server, std::uint32_t transactions, std::uint32_t body_bytes)
      : body_bytes_(body_bytes),
        local_(transactions),
        arrivals_(transactions),
        connection_{.server = server, .connect_timeout = kLongestWait, .timeout = kLongestWait, .log = nullptr},
        consumer_(
            Consumer::subscribe({.connection = connection_, .group = "chaos", .topics = {"chaos"}, .credit = 1024},
                                [this](const ReceivedMessage& message) { receive(message); })
                .value()),
        producer_(Producer::connect({.connection = connection_,
                                     .group = "chaos",
                                     .checkers = {{"local", [this](const Check& check) { return answer(check); }}}})
                      .value()) {}

  // Lets the transactions below that number begin.
  void allow(std::uint64_t limit) {
    std::unique_lock lock(mutex_);
    limit_ = limit;
    const int parked = std::exchange(parked_, 0);
    lock.unlock();
    for (int lane = 0; lane < parked; ++lane) begin();
  }

  [[nodiscard]] std::uint64_t begun() const { return next_; }
  [[nodiscard]] bool has_ended() const { return lanes_ == 0; }

  // `stored` is how many messages the topic has ever had.
  [[nodiscard]] boost::json::object audit(std::uint64_t stored, std::uint64_t undecided) const {
    std::uint64_t committed = 0;
    std::uint64_t lost = 0;
    std::uint64_t aborted_yet_read = 0;
    std::uint64_t redelivered = 0;
    for (std::size_t number = 0; number < local_.size(); ++number) {
      const std::uint32_t arrivals = arrivals_[number];
      if (local_[number] == Local::committed) ++committed;
      if (local_[number] == Local::committed && arrivals == 0) ++lost;
      if (local_[number] != Local::committed && arrivals > 0) ++aborted_yet_read;
      redelivered += std::max(arrivals, 1U) - 1;
    }
    const std::uint64_t duplicated = std::max(stored, committed) - committed;
    return {{"transactions", local_.size()},
            {"committed", committed},
            {"checks", checks_.load()},
            {"redelivered", redelivered},
            {"lost", lost},
            {"duplicated", duplicated},
            {"aborted_yet_read", aborted_yet_read},
            {"corrupt", corrupt_.load()},
            {"undecided", undecided},
            {"audit_ok", committed > 0 && lost + duplicated + aborted_yet_read + corrupt_ + undecided == 0}};
  }

 private:
  [[nodiscard]] std::string body_of(std::uint64_t number) const {
    std::string body = std::to_string(number) + " ";
    body.resize(std::max<std::size_t>(body_bytes_, body.size()), static_cast<char>('a' + number % 26));
    return body;
  }

  void begin() {
    std::unique_lock lock(mutex_);
    if (next_ >= limit_) return void(++parked_);
    const std::uint64_t number = next_++;
    lock.unlock();
    if (number >= local_.size()) return void(--lanes_);
    const Message message{.topic = "chaos", .body = body_of(number), .delay = number % 50 == 1 ? 3s : 0s};
    const auto prepared = [this, number](Result<Transaction> transaction) {
      local_[number] = transaction && number % 10 != 0 ? Local::committed : Local::aborted;
      const auto reported = [this](const Status&) { begin(); };
      // Some transactions get no verdict, as if their producer had died.
      if (!transaction || number % 25 == 0) return begin();
      Transaction& open = transaction.value();
      if (!(local_[number] == Local::committed ? open.commit_async(reported) : open.roll_back_async(reported)))
        --lanes_;
    };
    if (!producer_.prepare_async({message}, prepared)) --lanes_;
  }

  Verdict answer(const Check& check) {
    ++checks_;
    const Local local = local_.at(std::stoull(check.messages.at(0).body));
    if (local == Local::running) return Verdict::unknown;
    return local == Local::committed ? Verdict::commit : Verdict::roll_back;
  }

  void receive(const ReceivedMessage& message) {
    const std::uint64_t number = std::strtoull(message.body.c_str(), nullptr, 10);
    number < arrivals_.size() && message.body == body_of(number) ? void(++arrivals_[number]) : void(++corrupt_);
  }

  std::uint32_t body_bytes_;
  std::vector<std::atomic<Local>> local_;
  std::vector<std::atomic<std::uint32_t>> arrivals_;
  std::atomic<std::uint64_t> next_ = 0;
  std::atomic<int> lanes_ = kLanes;
  std::mutex mutex_;
  std::uint64_t limit_ = 0;
  int parked_ = kLanes;
  std::atomic<std::uint64_t> checks_ = 0;
  std::atomic<std::uint64_t> corrupt_ = 0;
  ConnectionOptions connection_;
  Consumer consumer_;
  Producer producer_;
};

void stop(harness::BrokerProcess& broker, int signal, int expected) {
  if (broker.stop(signal) != expected) throw std::runtime_error("the broker has failed: " + broker.process().errors());
}

std::vector<std::string> hurried_flags() {
  return {"--retention=1s", "--first-check-after=200ms", "--check-interval=200ms"};
}

Admin prepare_group(const std::string& server) {
  auto admin =
      Admin::connect({.server = server, .connect_timeout = kLongestWait, .timeout = kLongestWait, .log = nullptr})
          .value();
  admin.create_group("chaos", {.retry = {.max_attempts = 1'000'000}}).value();
  return admin;
}

boost::json::object finish(Drill& drill, Admin& admin, const Chaos& chaos, Clock::time_point start) {
  drill.allow(UINT64_MAX);
  // If this times out, the audit says what is left.
  std::ignore = harness::wait_until(
      [&] {
        return drill.has_ended() && admin.open_transactions()->empty() && admin.topic("chaos")->pending == 0 &&
               admin.group("chaos")->subscriptions.at(0).backlog == 0;
      },
      kLongestWait);
  const TopicInfo topic = admin.topic("chaos").value();
  auto result =
      drill.audit(std::reduce(topic.queue_sizes.begin(), topic.queue_sizes.end()), admin.open_transactions()->size());
  result["kills"] = chaos.kills;
  result["expired"] = topic.gone;
  result["seconds"] = std::chrono::duration<double>(Clock::now() - start).count();
  return result;
}

// Each fault strikes in the middle of its share of the transactions.
boost::json::object run_on_cluster(const Chaos& chaos, std::uint32_t body_bytes, const std::string& dir) {
  harness::BrokerCluster cluster(chaos.nodes, hurried_flags(), dir, harness::BrokerCluster::Network::can_be_cut);
  Admin admin = prepare_group(cluster.addresses());
  const auto start = Clock::now();
  std::optional<Drill> drill(std::in_place, cluster.addresses(), chaos.transactions, body_bytes);
  ClusterFaults faults(cluster);
  const std::uint64_t share = chaos.transactions / chaos.kills;
  for (std::uint32_t fault = 0; fault < chaos.kills; ++fault) {
    faults.strike([&] {
      drill->allow((fault + 1) * share);
      const auto deadline = Clock::now() + kLongestWait;
      while (drill->begun() < fault * share + share / 2) {
        if (Clock::now() > deadline) throw std::runtime_error("the transactions have stalled");
        std::this_thread::sleep_for(200us);
      }
    });
  }
  auto result = finish(*drill, admin, chaos, start);
  faults.report(result);
  drill.reset();
  for (std::size_t node = 0; node < cluster.size(); ++node) stop(cluster[node], SIGTERM, 0);
  return result;
}

}  // namespace

boost::json::object run_chaos(const Chaos& chaos, std::uint32_t body_bytes, const std::string& dir) {
  if (chaos.nodes > 1) return run_on_cluster(chaos, body_bytes, dir);
  harness::BrokerProcess broker(hurried_flags(), dir);
  harness::Proxy proxy(broker.address());
  Admin admin = prepare_group(broker.address());
  const auto start = Clock::now();
  std::optional<Drill> drill(std::in_place, proxy.address(), chaos.transactions, body_bytes);
  drill->allow(UINT64_MAX);
  const auto await = [&](const std::function<bool()>& condition) {
    return harness::wait_until([&] { return condition() || broker.process().status(); }, kLongestWait);
  };

  std::minstd_rand random(std::random_device{}());
  const std::uint64_t faults = std::uint64_t{2} * chaos.kills;
  for (std::uint64_t fault = 1; fault <= faults; ++fault) {
    const std::uint64_t due = chaos.transactions * fault / (faults + 1);
    if (!await([&] { return drill->begun() >= due || drill->has_ended(); }))
      throw std::runtime_error("the transactions have stalled");
    const auto a_while = [&] { std::this_thread::sleep_for(std::chrono::milliseconds(random() % 100)); };
    if (fault % 2 == 0) {
      stop(broker, SIGKILL, 128 + SIGKILL);
      broker.start();
    } else if (fault % 4 == 1) {
      proxy.cut();
      a_while();
      proxy.cut(false);
    } else {
      broker.process().signal(SIGSTOP);
      a_while();
      broker.process().signal(SIGCONT);
    }
  }

  auto result = finish(*drill, admin, chaos, start);
  drill.reset();
  stop(broker, SIGTERM, 0);
  return result;
}

}  // namespace halfmq::bench
