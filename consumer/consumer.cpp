#include "halfmq/consumer.hpp"

#include <thread>
#include <vector>

#include "client/closing.hpp"
#include "client/connection/client_status.hpp"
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

  void handle(client::Workload& workload, const std::stop_token&) override {
    Delivery& delivery = workload.deliveries().front();
    try {
      workload.run(delivery, nullptr, [&] { handler_(delivery.message()); });
      client::acknowledge(delivery);
    } catch (...) {
      client::fail_with(delivery, std::current_exception());
    }
  }

 private:
  std::function<void(const ReceivedMessage&)> handler_;
};

}  // namespace

class Consumer::Pool {
 public:
  // `options` have the logger of `closing`.
  static Result<Consumer> start(const ConsumerOptions& options, client::Closing closing,
                                std::unique_ptr<client::Handling> handling, milliseconds dedup_window = {}) {
    if (options.handler_timeout <= milliseconds::zero())
      return Error{ErrorCode::invalid, "the handler timeout must be at least 1 ms"};
    auto opened = client::Subscriber::open(options, {dedup_window, std::min(options.lease, options.handler_timeout)});
    if (!opened) return opened.error();
    handling->on_readiness([subscriber = opened.value()](bool is_ready) { subscriber->suspend(!is_ready); });
    auto pool = std::make_unique<Pool>(std::move(opened).value(), std::move(closing), std::move(handling));
    // The threads start outside the constructor: if one cannot be started, the destructor must stop the others.
    for (std::uint32_t thread = 0; thread < options.concurrency; ++thread) {
      auto& workload = pool->workloads_.emplace_back(*pool->subscriber_, pool->watchdog_, options.handler_timeout);
      pool->threads_.emplace_back(&Pool::work, pool.get(), std::ref(workload));
    }
    return Consumer(std::move(pool));
  }

  Pool(std::shared_ptr<client::Subscriber> subscriber, client::Closing closing,
       std::unique_ptr<client::Handling> handling)
      : subscriber_(std::move(subscriber)), closing_(std::move(closing)), handling_(std::move(handling)) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a Status is read only after it has been tested.
  ~Pool() { std::ignore = close(); }

  Status close() {
    if (Status usable = may_close(); !usable) return usable;
    return finish();
  }

  Status finish() {
    // All threads stop at once, so that none begins another wait for its database while an earlier one is being joined.
    subscriber_->stop_receiving();
    stopping_.request_stop();
    const std::lock_guard lock(mutex_);
    threads_.clear();
    handling_->close();
    // The deliveries that a stop has left unsettled go back with the rest, and do not count as failed.
    return subscriber_->close(subscriber_->channel().options().timeout);
  }

  static Status close(const std::shared_ptr<Pool>& pool, milliseconds timeout) {
    if (Status usable = pool->may_close(); !usable) return usable;
    pool->subscriber_->stop_receiving();
    return pool->closing_.within(
        timeout, [pool] { return pool->finish(); },
        [&] {
          pool->watchdog_.ring_all();
          pool->handling_->interrupt();
          std::ignore = pool->subscriber_->close(client::Closing::kFarewell);
        });
  }

  [[nodiscard]] ClientStatus status() const {
    return client::combined(subscriber_->channel().status(), handling_->status());
  }

 private:
  [[nodiscard]] Status may_close() const {
    const Status owned = subscriber_->channel().owner().require();
    return owned ? closing_.unless_abandoned() : owned;
  }

  void work(client::Workload& workload) {
    while (workload.refill(handling_->batch())) handling_->handle(workload, stopping_.get_token());
  }

  std::shared_ptr<client::Subscriber> subscriber_;
  client::Closing closing_;
  client::Watchdog watchdog_;
  std::deque<client::Workload> workloads_;
  std::unique_ptr<client::Handling> handling_;
  std::stop_source stopping_;
  std::mutex mutex_;  // Held while closing.
  std::vector<std::jthread> threads_;
};

Result<Consumer> Consumer::start(ConsumerOptions options, std::function<void(const ReceivedMessage&)> handler) {
  client::Closing closing(options.connection.log);
  return Pool::start(options, std::move(closing), std::make_unique<Direct>(std::move(handler)));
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
  client::Closing closing(options.connection.log);
  const milliseconds dedup_window = dedup.retention.dedup;
  auto handling = client::Deduplicating::open(options, std::move(database), std::move(handler), std::move(dedup));
  if (!handling) return handling.error();
  return Pool::start(options, std::move(closing), std::move(handling).value(), dedup_window);
}

Consumer::Consumer(std::unique_ptr<Pool> pool) : pool_(client::owned_by_this_process(std::move(pool))) {}
Consumer::Consumer(Consumer&& other) noexcept = default;
Consumer& Consumer::operator=(Consumer&& other) noexcept = default;
Consumer::~Consumer() = default;

Status Consumer::close() { return pool_->close(); }
Status Consumer::close(milliseconds timeout) { return Pool::close(pool_, timeout); }
ClientStatus Consumer::status() const { return pool_->status(); }

}  // namespace halfmq
