#pragma once

#include <memory>
#include <optional>
#include <span>

#include "client/sender.hpp"
#include "client/sql/cleaner.hpp"
#include "client/sql/transact.hpp"
#include "consumer/dedup_table.hpp"
#include "consumer/handling.hpp"
#include "halfmq/consumer.hpp"

namespace halfmq::client {

// Applies each message once: its dedup row, the handler's work and whatever that publishes are one database
// transaction, and the acknowledgement follows the COMMIT.
class Deduplicating final : public Handling {
 public:
  using Handler = std::function<void(SqlConnection&, const ReceivedMessage&, Outbox&)>;

  static Result<std::unique_ptr<Handling>> open(const ConsumerOptions& consumer, std::shared_ptr<Database> database,
                                                Handler handler, DedupOptions options);
  Deduplicating(const ConsumerOptions& consumer, std::shared_ptr<AttachedDatabase> attached, Handler handler,
                DedupOptions options);

  [[nodiscard]] std::size_t batch() const override { return options_.batch; }
  void on_readiness(const std::function<void(bool)>& listener) override { attached_->lockstep().on_change(listener); }
  [[nodiscard]] ClientStatus status() override;
  void handle(Workload& workload, const std::stop_token& stop) override;
  void interrupt() override { attached_->watchdog().ring_all(); }
  void close() override;

 private:
  // What became of one message of a transaction.
  struct Outcome {
    std::exception_ptr failure;
    bool is_duplicate = false;
  };

  // Applies the messages, waiting out any outage, and acknowledges or fails each. Returns false if stopped first,
  // or if a handler has run out of time.
  bool settle(Workload& workload, std::span<Delivery> deliveries, const std::stop_token& stop);
  Status transact(Workload& workload, std::span<Delivery> deliveries, std::vector<Outcome>& outcomes);
  // Runs the handler, and ends the savepoint. Returns false if it has failed.
  bool apply(Workload& workload, SqlConnection& connection, Delivery& delivery, const sql::Witness& row,
             Outbox& published, Outcome& outcome) const;

  std::shared_ptr<AttachedDatabase> attached_;
  Handler handler_;
  DedupOptions options_;
  Sender sender_;
  DedupTable table_{*attached_, sender_, options_};
  std::optional<Cleaner> cleaner_;
};

}  // namespace halfmq::client
