#include "halfmq/consumer.hpp"

#include <thread>
#include <vector>

#include "consumer/deduplicating.hpp"
#include "consumer/subscriber.hpp"

namespace halfmq {
namespace {

using std::chrono::milliseconds;

constexpr std::uint32_t kMaxBatch = 1000;

class Direct final : public client::Handling {
 public:
  explicit Direct(std::function<void(const ReceivedMessage&)> handler) : handler_(std::move(handler)) {}

  [[nodiscard]] std::size_t batch() const override { return 1; }

  void handle(std::vector<Delivery>& deliveries, const std::stop_token&) override {
    try {
      handler_(deliveries.front().message());
      client::acknowledge(deliveries.front());
    } catch (...) {
      deliveries.front().fail(client::describe_current_exception());
    }
  }

 private:
  std::function<void(const ReceivedMessage&)> handler_;
};

}  // namespace

class Consumer::Pool {
 public:
  static Result<Consumer> start(ConsumerOptions options, std::unique_ptr<client::Handling> handling,
                                milliseconds dedup_window = {}) {
    const std::uint32_t concurrency = options.concurrency;
    auto receiver = Receiver::subscribe(std::move(options), dedup_window);
    if (!receiver) return receiver.error();
    handling->on_readiness([subscriber = receiver->subscriber_](bool is_ready) { subscriber->suspend(!is_ready); });
    auto pool = std::make_unique<Pool>(std::move(receiver).value(), std::move(handling), concurrency);
    // The threads start outside the constructor: if one cannot be started, the destructor must stop the others.
    for (auto& deliveries : pool->at_hand_) pool->threads_.emplace_back(&Pool::work, pool.get(), std::ref(deliveries));
    return Consumer(std::move(pool));
  }

  Pool(Receiver receiver, std::unique_ptr<client::Handling> handling, std::uint32_t concurrency)
      : at_hand_(concurrency), receiver_(std::move(receiver)), handling_(std::move(handling)) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { stop(); }

  Status close() {
    if (!owner_.is_this_process()) return owner_.require();
    stop();
    const std::lock_guard lock(closing_);
    threads_.clear();
    handling_.reset();
    return receiver_.close();
  }

 private:
  // Stops all threads at once, so that none begins another wait for its database while an earlier one is being joined.
  void stop() {
    receiver_.stop_receiving();
    stopping_.request_stop();
  }

  void work(std::vector<Delivery>& deliveries) {
    // With no timeout, the only error is that it has been stopped.
    while (auto first = receiver_.receive(milliseconds::max())) {
      deliveries.clear();
      deliveries.push_back(std::move(first).value());
      while (deliveries.size() < handling_->batch()) {
        auto next = receiver_.receive(milliseconds::zero());
        if (!next) break;
        deliveries.push_back(std::move(next).value());
      }
      handling_->handle(deliveries, stopping_.get_token());
    }
  }

  client::ProcessOwner owner_;
  // Each thread's deliveries. They outlive the receiver, so that those left unsettled by a stop do not count as failed.
  std::vector<std::vector<Delivery>> at_hand_;
  Receiver receiver_;
  std::unique_ptr<client::Handling> handling_;
  std::stop_source stopping_;
  std::mutex closing_;
  std::vector<std::jthread> threads_;
};

Result<Consumer> Consumer::start(ConsumerOptions options, std::function<void(const ReceivedMessage&)> handler) {
  return Pool::start(std::move(options), std::make_unique<Direct>(std::move(handler)));
}

Result<Consumer> Consumer::start(ConsumerOptions options, std::shared_ptr<Database> database,
                                 std::function<void(SqlConnection&, const ReceivedMessage&, Outbox&)> handler,
                                 DedupOptions dedup) {
  if (dedup.batch == 0 || dedup.batch > kMaxBatch) {
    return Error{ErrorCode::invalid, "the batch must be from 1 to " + std::to_string(kMaxBatch)};
  }
  // Enough for the next batches to arrive while one is being handled and another acknowledged.
  if (options.credit == 0 && dedup.batch > 8) {
    options.credit = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(std::uint64_t{4} * dedup.batch * options.concurrency, wire::kMaxCredit));
  }
  const milliseconds dedup_window = dedup.retention.dedup;
  auto handling = client::Deduplicating::open(options, std::move(database), std::move(handler), std::move(dedup));
  if (!handling) return handling.error();
  return Pool::start(std::move(options), std::move(handling).value(), dedup_window);
}

Consumer::Consumer(std::unique_ptr<Pool> pool) : pool_(client::owned_by_this_process(std::move(pool))) {}
Consumer::Consumer(Consumer&& other) noexcept = default;
Consumer& Consumer::operator=(Consumer&& other) noexcept = default;
Consumer::~Consumer() = default;

Status Consumer::close() { return pool_->close(); }

}  // namespace halfmq
