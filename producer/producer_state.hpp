#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "client/closing.hpp"
#include "client/sender.hpp"
#include "client/sql/cleaner.hpp"
#include "halfmq/producer.hpp"
#include "producer/marker_watch.hpp"

namespace halfmq {

// The implementation behind a Producer.
struct Producer::State {
  // A database, and the threads that work in it.
  struct Attachment {
    std::shared_ptr<client::AttachedDatabase> attached;
    std::unique_ptr<client::Cleaner> cleaner;
    std::unique_ptr<client::MarkerWatch> watch;
  };

  client::Closing closing;
  std::set<std::string> checkers;          // The names of the application's own checkers.
  std::shared_ptr<client::Sender> sender;  // Shared with the producer's transactions and batches.
  std::map<const Database*, Attachment> databases;
  std::once_flag closed;

  explicit State(Logger& log) : closing(log) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { close(); }

  void close();
  [[nodiscard]] Result<const Attachment*> find(const Database* database) const;
  [[nodiscard]] Result<std::string> checker_for(const TransactionOptions& options) const;
  Status send(Message message, const SendOptions& options, client::Channel::WhenFull when_full,
              std::function<void(Result<MessageId>)> done) const;
  Status prepare(std::vector<Message> messages, const TransactionOptions& options, client::Channel::WhenFull when_full,
                 std::function<void(Result<Transaction>)> done) const;
};

}  // namespace halfmq
