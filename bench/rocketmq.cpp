#include <fmt/format.h>

#include <random>
#include <thread>

#include "bench/audited_topic.hpp"
#include "bench/rocketmq_wire.hpp"
#include "bench/workloads.hpp"
#include "broker/protocols/rocketmq/codec/bytes.hpp"

namespace halfmq::bench {
namespace {

using Code = RocketWire::Code;
using Frame = RocketWire::Frame;
using std::to_string;

constexpr std::uint32_t kQueues = 4;
constexpr std::size_t kBodyOffset = 84;  // In a stored record with IPv4 hosts.
constexpr std::chrono::seconds kLongestSilence{30};

// The end of a transaction gets no answer in this protocol, so a transaction is in flight until it has been delivered.
// The next pull acknowledges it.
class LightDriver {
 public:
  explicit LightDriver(const Load& load)
      : body_bytes_(load.body_bytes),
        producer_(load.server),
        consumer_(load.server),
        driver_(load.pace, [this](Driver::Job job) { begin(job); }) {
    std::ignore = stamped_body(body_bytes_, 0, {});
    const std::string queues = to_string(kQueues);
    producer_.call(Code::update_topic, {{"topic", name_},
                                        {"defaultTopic", "TBW102"},
                                        {"readQueueNums", queues},
                                        {"writeQueueNums", queues},
                                        {"perm", "6"},
                                        {"topicFilterType", "SINGLE_TAG"},
                                        {"topicSysFlag", "0"},
                                        {"order", "false"}});
    for (std::uint32_t queue = 0; queue < kQueues; ++queue) pull(queue, "0");
    consumer_.flush();
  }

  Report run() {
    const std::jthread ends([this] { keep_alive(producer_, &LightDriver::end_transaction); });
    const std::jthread pulls([this] { keep_alive(consumer_, &LightDriver::take_records); });
    Report report = driver_.run();
    producer_.close();
    consumer_.close();
    report.totals = tally_.totals();
    return report;
  }

 private:
  void keep_alive(RocketWire& wire, void (LightDriver::*take)(const Frame&)) {
    flushes_later() = true;
    try {
      while (wire.pump([&](const Frame& frame) { (this->*take)(frame); })) {
        producer_.flush();
        consumer_.flush();
      }
      give_up("the broker has hung up");
    } catch (const std::exception& error) {
      give_up(error.what());
    }
  }

  static bool& flushes_later() {
    thread_local bool later = false;
    return later;
  }

  void begin(Driver::Job job) try {
    ++open_;
    if (given_up_) return give_up("the run has failed");
    const std::string properties =
        fmt::format("TRAN_MSG\1true\2PGROUP\1{}\2UNIQ_KEY\1{}\2WAIT\1true\2", name_, key_of(job.number));
    producer_.add(Code::send_with_short_names, static_cast<std::uint32_t>(job.number),
                  {{"a", name_},
                   {"b", name_},
                   {"c", "TBW102"},
                   {"d", "4"},
                   {"e", to_string(job.number % kQueues)},
                   {"f", "4"},
                   {"g", to_string(std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1))},
                   {"h", "0"},
                   {"i", properties}},
                  stamped_body(body_bytes_, job.number, job.due));
    if (!flushes_later()) producer_.flush();
  } catch (const std::exception& error) {
    give_up(error.what());
  }

  [[nodiscard]] std::string key_of(std::uint64_t number) const { return fmt::format("{:016X}{:016X}", run_, number); }

  void end_transaction(const Frame& stored) {
    if (stored.code != Code{})
      throw std::runtime_error("a half was refused with status " + to_string(static_cast<int>(stored.code)));
    const auto number = static_cast<std::uint32_t>(stored.envelope.id);
    const std::string& id = stored.fields.text("msgId");
    const std::string address = to_string(std::stoull(id.substr(id.size() - 16), nullptr, 16));
    tally_.committed(number);
    producer_.add(Code::end_transaction, std::nullopt,
                  {{"topic", name_},
                   {"producerGroup", name_},
                   {"commitLogOffset", address},
                   {"tranStateTableOffset", stored.fields.text("queueOffset")},
                   {"commitOrRollback", "8"},
                   {"fromTransactionCheck", "false"},
                   {"msgId", key_of(number)}});
  }

  void pull(std::uint32_t queue, const std::string& offset) {
    consumer_.add(Code::pull, queue,
                  {{"consumerGroup", name_},
                   {"topic", name_},
                   {"queueId", to_string(queue)},
                   {"queueOffset", offset},
                   {"maxMsgNums", "1024"},
                   {"sysFlag", "7"},
                   {"commitOffset", offset},
                   {"suspendTimeoutMillis", "5000"},
                   {"subscription", "*"},
                   {"subVersion", "0"},
                   {"expressionType", "TAG"}});
  }

  void take_records(const Frame& pulled) {
    pull(static_cast<std::uint32_t>(pulled.envelope.id), pulled.fields.text("nextBeginOffset"));
    if (!pulled.body.empty()) heard_at_ = Clock::now();
    if (Clock::now() > heard_at_ + kLongestSilence) throw std::runtime_error("committed messages do not arrive");
    for (broker::rocketmq::ByteReader records(pulled.body); !records.rest().empty();) {
      broker::rocketmq::ByteReader record(records.take(records.get<std::uint32_t>() - 4).substr(kBodyOffset - 4));
      if (tally_arrival(tally_, record.sized<std::uint32_t>()) && take_open()) driver_.end({});
    }
  }

  bool take_open() {
    for (std::uint64_t open = open_; open > 0;) {
      if (open_.compare_exchange_weak(open, open - 1)) return true;
    }
    return false;
  }

  void give_up(const std::string& reason) {
    given_up_ = true;
    while (take_open()) driver_.end(Error{ErrorCode::unavailable, reason});
  }

  std::uint32_t body_bytes_;
  std::uint32_t run_ = std::random_device()();
  std::string name_ = "halfmq-bench-" + to_string(run_);
  RocketWire producer_;
  RocketWire consumer_;
  Tally tally_;
  Driver driver_;
  Clock::time_point heard_at_ = Clock::now();
  std::atomic<std::uint64_t> open_ = 0;
  std::atomic<bool> given_up_ = false;
};

}  // namespace

Report run_rocketmq(const Load& load) { return LightDriver(load).run(); }

}  // namespace halfmq::bench
