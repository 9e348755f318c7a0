#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "client/check_pool.hpp"
#include "client/connection/channel.hpp"
#include "client/dedup_ids.hpp"
#include "halfmq/message.hpp"

namespace halfmq::client {

// The producing side of the protocol: numbers the requests, and answers the broker's checks. Thread-safe.
// A producer has one, and so has a consumer whose handler can publish.
class Sender {
 public:
  struct Checker {
    // Receives the check, and the id of the broker that asks. An exception counts as "unknown".
    std::function<wire::CheckAnswer::Answer(const wire::Check&, std::uint64_t broker)> answer;
    // A firm checker never guesses, so the broker may ask it as soon as a producer is gone.
    bool firm = false;
  };
  using Checkers = std::map<std::string, Checker>;

  // While this token lives, checks of its transaction are answered "still running". It must not outlive the sender.
  using Running = std::shared_ptr<const TransactionId>;

  struct Half {
    TransactionId id;
    std::vector<Message> messages;
    std::string checker;
    std::optional<std::chrono::milliseconds> first_check_after;
    bool settles_input = false;       // A handler or a workflow's step publishes it.
    std::vector<DedupIds> dedup_ids;  // None, or one for each message.
    std::vector<MessageId> cancels;
  };

  Sender(ConnectionOptions connection, std::string group, Checkers checkers, std::string transactional_id = "");
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() { close(); }

  [[nodiscard]] Channel& channel() { return channel_; }
  [[nodiscard]] const Channel& channel() const { return channel_; }
  [[nodiscard]] const std::string& group() const { return group_; }
  [[nodiscard]] std::uint64_t broker() const { return broker_; }
  [[nodiscard]] TransactionId next_id() { return {instance_, ++sequence_}; }

  // Connects, and claims the transactional id if there is one.
  Status open();
  // Until this has succeeded once, the sender has no broker and no ids. It waits only if the terms wait for room.
  Status await_start(const Channel::Terms& terms);

  // These call `done` as Channel::start() calls its reply. A prepare whose outcome is unknown is rolled back.
  // `request` is a Send that lacks only its id.
  Status send(wire::Request request, const Channel::Terms& terms, std::function<void(Result<TransactionId>)> done);
  Status prepare(Half half, const Channel::Terms& terms, std::function<void(Result<Running>)> done);
  // `running` is kept until the verdict has been answered.
  Status decide(const TransactionId& id, wire::TransactionState state, Running running,
                std::function<void(Status)> done);

  // Waits for running checkers, and up to the connection's timeout for pending calls.
  void close();

 private:
  [[nodiscard]] Running mark_running(const TransactionId& id);
  [[nodiscard]] bool is_running(const TransactionId& id);

  [[nodiscard]] Error noted(const TransactionId& id, Error error);
  void introduce(wire::Hello& hello) const;
  void welcomed(const wire::Welcome& welcome);
  void claim();
  void note_fenced();
  void take_check(wire::Check check);
  [[nodiscard]] wire::CheckAnswer::Answer ask(const Checker& checker, const wire::Check& check) const;
  void answer(const TransactionId& id, wire::CheckAnswer::Answer answer);

  std::string group_;
  std::string transactional_id_;
  Checkers checkers_;
  std::atomic<std::uint64_t> broker_ = 0;
  std::atomic<std::uint64_t> instance_ = 0;
  std::atomic<std::uint64_t> sequence_ = 0;
  // Remembered here: once the broker has been wiped, this producer could otherwise fence its successor.
  std::atomic<bool> fenced_ = false;
  std::mutex running_mutex_;
  std::set<TransactionId> running_;
  std::map<std::string, CheckPool> pools_;  // One for each checker, so that one that hangs holds up no other.
  Channel channel_;
};

}  // namespace halfmq::client
