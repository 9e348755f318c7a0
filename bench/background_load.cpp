#include "bench/background_load.hpp"

#include "halfmq/admin.hpp"

namespace halfmq::bench {
namespace {

constexpr std::uint32_t kBetweenFlushes = 4096;

}  // namespace

BackgroundLoad::BackgroundLoad(const ConnectionOptions& connection, std::string name, BackgroundSizes sizes,
                               std::uint32_t body_bytes)
    : connection_(connection),
      name_(std::move(name)),
      producer_(Producer::connect({.connection = connection, .group = name_}).value()) {
  const Message message{.topic = name_, .body = std::string(body_bytes, 'x')};
  const auto repeat = [this](std::uint32_t times, const auto& start) {
    for (std::uint32_t done = 1; done <= times; ++done) {
      start().value();
      if (done % kBetweenFlushes == 0 || done == times) producer_.flush().value();
    }
  };
  Admin::connect(connection_)->create_topic(name_).value();
  repeat(sizes.backlog, [&] { return producer_.send_async(message, nullptr); });
  repeat(sizes.open_transactions, [&] {
    return producer_.prepare_async(
        {message}, [this](Result<Transaction> open) { transactions_.push_back(std::move(open).value()); });
  });
  if (transactions_.size() < sizes.open_transactions)
    throw std::runtime_error("the broker has refused open transactions");
  if (sizes.backlog == 0) return;
  reader_ = Consumer::subscribe({.connection = connection_, .group = name_, .topics = {name_}, .credit = 256},
                                [this](const ReceivedMessage&) { ++drained_; })
                .value();
}

std::uint64_t BackgroundLoad::remove() {
  Admin admin = Admin::connect(connection_).value();
  if (reader_) {
    reader_.reset();
    admin.delete_group(name_).value();
  }
  for (Transaction& open : transactions_) open.roll_back_async(nullptr).value();
  producer_.flush().value();
  admin.delete_topic(name_).value();
  return drained_;
}

}  // namespace halfmq::bench
