#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <functional>
#include "halfmq/connection.hpp"
#include "halfmq/result.hpp"
#include "halfmq/trace.hpp"
#include "halfmq/workflow_info.hpp"

namespace halfmq {

namespace client {
class Channel;
}

// Past either, a topic drops its oldest messages, read or not. Zero means no limit.
struct TopicLimits {
  std::chrono::milliseconds max_age{};
  std::uint64_t max_bytes = 0;
};

struct TopicInfo {
  std::string name;
  std::vector<std::uint64_t> queue_sizes;
  std::optional<std::uint64_t> open_transactions;  // Only the system topic of half messages has this.
  std::uint64_t pending = 0;                       // Committed messages that are delayed, or wait for an ordering key.
  std::uint64_t gone = 0;   // Of those that its queues have had: expired, or as dead letters redriven or purged.
  std::uint64_t bytes = 0;  // What the others count for, with about 200 for each on top of its content.
  TopicLimits limits;
};

// Zero leaves a value as it is. A group's default is 16 attempts, with a delay that doubles from 1 s up to 10 min.
struct RetryPolicy {
  std::uint32_t max_attempts = 0;
  std::chrono::milliseconds first_delay{};
  std::chrono::milliseconds max_delay{};
};

// Of which messages only one is out at a time.
enum class Order : std::uint8_t { by_key, by_queue };

// What is not set keeps its value, or in a new group gets its default.
struct GroupSettings {
  RetryPolicy retry;
  std::optional<Order> order;              // By key.
  std::optional<bool> dead_letter_blocks;  // True: what is ordered after one waits until it is redriven or purged.
  std::optional<bool> paused;              // A paused group gets no further deliveries.
};

struct SeekOptions {
  std::string topic;   // Else all of the group's.
  bool force = false;  // Allows a rewind to messages that are older than the consumers' dedup retention.
};

struct PeekOptions {
  std::uint64_t last = 10;
  std::optional<Timestamp> from;  // If set, all messages from then on instead.
};

struct GroupInfo {
  struct Subscription {
    std::string topic;
    std::uint64_t backlog = 0;  // Not settled. Includes the next three.
    std::uint64_t in_flight = 0;
    std::uint64_t retrying = 0;
    std::uint64_t blocking = 0;  // Dead letters that hold up others.
    std::uint32_t consumers = 0;
    std::vector<std::string> tags;
    bool filters_differ = false;  // Its RocketMQ consumers want different tags.
  };

  std::string name;
  GroupSettings settings;  // All are set.
  std::vector<Subscription> subscriptions;
  std::string dead_letter_topic;
  std::uint64_t dead_letters = 0;
};

// An application's database, at one place. Its copies have the same identity.
struct DatabaseInfo {
  enum class Standing : std::uint8_t {
    original,
    behind,  // It is a copy, or has gone back. Its clients are refused until it is adopted.
    ahead,   // The broker has gone back. Its clients are refused until the broker is resumed.
  };

  std::string identity;
  std::string place;
  Standing standing = Standing::original;
  std::optional<Timestamp> as_of;  // It has all that was committed before then.
  std::string ticket;              // Of one that is behind.
  // Those that are bound to its identity.
  std::vector<std::string> groups;
  std::vector<std::string> services;
};

// What an operator can see and do. Thread-safe; every call blocks.
class Admin {
 public:
  static Result<Admin> connect(ConnectionOptions options = {});

  // Creating what exists already succeeds, unless other settings are asked for. Zero queues asks for the default, 4.
  Status create_topic(const std::string& name, std::uint32_t queues = 0);
  Status create_group(const std::string& name, const GroupSettings& settings = {});

  Status limit_topic(const std::string& name, const TopicLimits& limits);
  Status update_group(const std::string& name, const GroupSettings& settings);
  Status pause(const std::string& group) { return update_group(group, {.paused = true}); }
  Status resume(const std::string& group) { return update_group(group, {.paused = false}); }

  // A skip settles the messages from before `to`; a rewind has those from then on delivered again. Both return how many
  // that were. Connected consumers follow at once. After a rewind, their acknowledgements of earlier deliveries are
  // refused.
  Result<std::uint64_t> skip(const std::string& group, Timestamp to, const SeekOptions& options = {});
  Result<std::uint64_t> rewind(const std::string& group, Timestamp to, const SeekOptions& options = {});

  // Changes which tags the group takes from a topic that it reads; none means all. Consumers must then have that
  // filter.
  Status set_filter(const std::string& group, const std::string& topic, const std::vector<std::string>& tags);

  // Forgets the group's progress in a topic that it reads no more.
  Status leave_topic(const std::string& group, const std::string& topic);

  // Both are refused while consumers are connected. Deleting a topic deletes its messages, read or not; deleting a
  // group forgets its progress and leaves its dead letters.
  Status delete_topic(const std::string& name);
  Status delete_group(const std::string& name);

  Result<TopicInfo> topic(const std::string& name);
  Result<std::vector<TopicInfo>> topics();
  Result<GroupInfo> group(const std::string& name);
  Result<std::vector<GroupInfo>> groups();
  Result<TransactionInfo> transaction(const TransactionId& id);
  Result<std::vector<TransactionInfo>> open_transactions();

  // An operator's verdict. It is as firm as the producer's own.
  Status commit(const TransactionId& id);
  Status roll_back(const TransactionId& id);

  // The newest 100 messages that have `key` among their keys, newest first, in any topic and any state.
  Result<std::vector<MessageId>> find(const std::string& key);
  Result<MessageTrace> trace(const MessageId& id);

  // Shows `visit` some of the messages that a topic holds now, oldest first. It makes no group and settles nothing.
  Status peek(const std::string& topic, const PeekOptions& options,
              const std::function<void(const ReceivedMessage&)>& visit);

  // As Producer::cancel().
  Status cancel(const MessageId& id);

  struct Handled {
    std::uint64_t done = 0;
    std::uint64_t stranded = 0;  // Not redriven, because the group no longer reads their topic or their tag.
  };

  // Each takes the group's dead letters, oldest first, or only that of one message. A redriven message goes to that
  // group alone, under its own topic and id, and starts again at its first attempt.
  Result<std::vector<DeadLetter>> dead_letters(const std::string& group, const std::optional<MessageId>& id = {});
  Result<Handled> redrive(const std::string& group, const std::optional<MessageId>& id = {});
  Result<Handled> purge(const std::string& group, const std::optional<MessageId>& id = {});

  Result<WorkflowInfo> workflow(const std::string& id);
  // Oldest first, without inputs and results.
  Result<std::vector<WorkflowInfo>> open_workflows(bool only_stuck = false);
  // Gives out its commands again, now.
  Status retry_workflow(const std::string& id);
  // Records that a person has confirmed or undone that index of its steps. The workflow goes on from there.
  Status resolve_step(const std::string& id, std::size_t step);
  // Rolls it back, unless it has been committed.
  Status abort_workflow(const std::string& id, std::string_view reason);

  Result<std::vector<DatabaseInfo>> databases();
  // Makes a database that is behind the original. Every other with its identity is behind from then on.
  Status adopt_database(const std::string& ticket);
  // The group or service will be bound to the database of its next client.
  Status unbind(const std::string& name);
  // Accepts that the broker has gone back. Returns how many databases had shown that.
  Result<std::uint64_t> resume_broker();

 private:
  explicit Admin(std::shared_ptr<client::Channel> channel) : channel_(std::move(channel)) {}

  std::shared_ptr<client::Channel> channel_;
};

}  // namespace halfmq
