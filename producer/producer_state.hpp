#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "client/sender.hpp"
#include "client/sql/cleaner.hpp"
#include "halfmq/producer.hpp"

namespace halfmq {

// The implementation behind a Producer.
struct Producer::State {
  std::set<std::string> checkers;  // The names of the application's own checkers.
  std::map<const Database*, std::shared_ptr<client::AttachedDatabase>> attached_databases;
  std::shared_ptr<client::Sender> sender;  // Shared with the producer's transactions and batches.
  std::once_flag closing;
  std::list<client::Cleaner> cleaners;

  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { close(); }

  void close() {
    if (sender && !sender->channel().owner().is_this_process()) return;
    std::call_once(closing, [this] {
      cleaners.clear();
      if (sender) sender->close();
      for (const auto& [database, attached] : attached_databases) attached->lockstep().close();
    });
  }

  [[nodiscard]] Result<std::string> checker_for(const TransactionOptions& options) const;
  Status send(Message message, const SendOptions& options, client::Channel::WhenFull when_full,
              std::function<void(Result<MessageId>)> done) const;
  Status prepare(std::vector<Message> messages, const TransactionOptions& options, client::Channel::WhenFull when_full,
                 std::function<void(Result<Transaction>)> done) const;
};

}  // namespace halfmq
