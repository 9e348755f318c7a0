#pragma once

#include <atomic>
#include <optional>

#include "halfmq/consumer.hpp"
#include "halfmq/producer.hpp"

namespace halfmq::bench {

// What a broker has to carry beside the measured load.
struct BackgroundSizes {
  std::uint32_t open_transactions = 0;
  std::uint32_t backlog = 0;  // Messages that another group reads meanwhile, from the disk and as fast as it can.
};

// Keeps open transactions and a backlog on the broker while another load is measured.
class BackgroundLoad {
 public:
  // Stores the transactions and the backlog, and then starts reading the backlog.
  BackgroundLoad(const ConnectionOptions& connection, std::string name, BackgroundSizes sizes,
                 std::uint32_t body_bytes);

  // Takes the load off the broker. Returns how many messages of the backlog were read.
  std::uint64_t remove();

 private:
  ConnectionOptions connection_;
  std::string name_;
  Producer producer_;
  std::vector<Transaction> transactions_;
  std::atomic<std::uint64_t> drained_ = 0;
  std::optional<Consumer> reader_;
};

}  // namespace halfmq::bench
