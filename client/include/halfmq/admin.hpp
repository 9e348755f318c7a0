#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "halfmq/connection.hpp"
#include "halfmq/result.hpp"
#include "halfmq/trace.hpp"
#include "halfmq/workflow_info.hpp"

namespace halfmq {

namespace client {
class Channel;
}

// A topic that exceeds either limit drops its oldest messages, read or not. Zero means no limit.
struct TopicLimits {
  std::chrono::milliseconds max_age{};
  std::uint64_t max_bytes = 0;
};

// A limit that is left out keeps its value.
struct LimitChanges {
  std::optional<std::chrono::milliseconds> max_age{};
  std::optional<std::uint64_t> max_bytes{};
};

// The worst that is wrong with a topic or a group. A later one is worse.
enum class Trouble : std::uint8_t {
  none,
  paused,
  retrying,
  behind,        // The oldest unacknowledged message is older than the broker's --stuck-after.
  no_consumers,  // There is a backlog, and nobody to work on it.
  dead_letters,
  blocked,  // A dead letter holds up the messages that are ordered after it.
  stalled,  // A consumer has held a message for longer than --stuck-after.
};

[[nodiscard]] std::string_view to_string(Trouble trouble);

// Rates are in messages a second, over the last 10 to 15 s.
struct TopicInfo {
  struct Reader {
    std::string group;
    std::uint64_t backlog = 0;
    std::optional<Timestamp> oldest_at;
    Trouble trouble = Trouble::none;
  };

  std::string name;
  std::vector<std::uint64_t> queue_sizes;
  std::optional<std::uint64_t> open_transactions;  // Only the system topic of half messages has this.
  std::uint64_t pending = 0;                       // Committed messages that are delayed, or wait for an ordering key.
  std::uint64_t gone = 0;   // Messages removed from its queues: expired, or redriven or purged as dead letters.
  std::uint64_t bytes = 0;  // The size of the remaining messages: their content, plus about 200 bytes each.
  TopicLimits limits;
  double stored_rate = 0;
  // These three are the worst among the groups that read it.
  std::uint64_t backlog = 0;
  std::optional<Timestamp> oldest_at{};
  Trouble trouble = Trouble::none;
  std::vector<Reader> readers{};  // Only topic() fills this in, with the worst 1,000 at most.
};

// Zero leaves a value as it is. A group's default is 16 attempts, with a delay that doubles from 1 s up to 10 min.
struct RetryPolicy {
  std::uint32_t max_attempts = 0;
  std::chrono::milliseconds first_delay{};
  std::chrono::milliseconds max_delay{};
};

// Messages that share an ordering key, or those that share a queue, are delivered one at a time.
enum class Order : std::uint8_t { by_key, by_queue };

// A setting that is left out keeps its value. In a new group, it gets its default.
struct GroupSettings {
  RetryPolicy retry{};
  std::optional<Order> order{};  // The default is by_key.
  // If true, a dead letter holds up the messages that are ordered after it until it is redriven or purged.
  std::optional<bool> dead_letter_blocks{};
  std::optional<bool> paused{};  // A paused group gets no further deliveries.
};

struct SeekOptions {
  std::string topic{};  // If empty, all of the group's topics.
  bool force = false;   // Allows a rewind to messages that are older than the consumers' dedup retention.
};

// What a skip or a rewind would do.
struct SeekPlan {
  std::uint64_t messages = 0;
  Timestamp to;  // Never in the future. A skip to this time spares the messages that have arrived since.
};

struct PeekOptions {
  std::uint64_t last = 10;
  std::optional<Timestamp> from{};  // If set, shows all messages from this time on, and `last` is ignored.
};

struct GroupInfo {
  struct Subscription {
    std::string topic;
    std::uint64_t backlog = 0;  // Unsettled messages, including those in the next three counts.
    std::uint64_t in_flight = 0;
    std::uint64_t retrying = 0;
    std::uint64_t blocking = 0;  // Dead letters that hold up others.
    std::uint32_t consumers = 0;
    std::vector<std::string> tags;
    bool filters_differ = false;           // Its RocketMQ consumers have different filters.
    std::vector<std::string> selectors;    // SQL92 conditions. The group takes what meets one, or has one of the tags.
    std::optional<Timestamp> oldest_at{};  // When the oldest unacknowledged message became visible.
    double delivered_rate = 0;
    double failed_rate = 0;
    Trouble trouble = Trouble::none;
    std::vector<std::uint64_t> queue_backlogs{};  // Only group() fills this in.
  };
  struct Member {
    struct Held {
      MessageId id;
      std::string topic;
      Timestamp since;
    };

    std::string name;
    std::string address;
    std::string user;
    std::optional<std::uint64_t> holds;  // The broker does not know this of a single RocketMQ consumer.
    std::vector<Held> oldest;            // The five messages that it has held for longest.
  };

  std::string name;
  GroupSettings settings;  // Every field has a value.
  std::vector<Subscription> subscriptions;
  std::string dead_letter_topic;
  std::uint64_t dead_letters = 0;
  Trouble trouble = Trouble::none;
  std::vector<Member> members{};  // Only group() fills this in.
};

// What one node knows of its cluster. A single broker is a cluster of one.
struct ClusterInfo {
  enum class Role : std::uint8_t { unreachable, leader, follower, learner };
  struct Node {
    std::string peer;  // Its address in the brokers' --peers.
    Role role = Role::unreachable;
    std::uint64_t term = 0;
    std::uint64_t lag_bytes = 0;
    std::string client_address;
    std::string problem;                          // Why it is refused, or what is wrong with its data.
    std::optional<std::uint32_t> copied_percent;  // How much of the log a learner has.
  };
  struct Election {
    std::uint64_t term = 0;
    std::string leader;
    Timestamp time;
  };

  std::vector<Node> nodes;
  std::uint64_t term = 0;  // Each election raises it.
  int spare_nodes = 0;     // How many more voters can fail. Negative if too many have.
  std::string problem;     // Why the cluster takes no clients. Empty if it does.
  std::uint32_t feature_level = 0;
  bool is_held = false;  // It has been restored, and waits for Admin::resume_broker().
  std::optional<Timestamp> last_backup_at{};
  std::vector<Election> elections{};  // The last ten that the answering node has seen, newest first.
};

// Asks the nodes in `options.server`. It needs no Admin, and so works while the cluster has no leader.
Result<ClusterInfo> cluster_status(const ConnectionOptions& options = {});

// An application's database, as seen at one place (a server or a file). Copies of a database share its identity.
struct DatabaseInfo {
  enum class Standing : std::uint8_t {
    original,
    behind,  // A copy, or restored to an earlier state. Its clients are refused until it is adopted.
    ahead,   // The broker was restored to an earlier state. Clients are refused until it is resumed.
  };

  std::string identity;
  std::string place;
  Standing standing = Standing::original;
  std::optional<Timestamp> as_of;  // The database has everything that was committed before this time.
  std::string ticket;              // Set if the database is behind. Pass it to adopt_database().
  // The consumer groups and the services that are bound to this identity.
  std::vector<std::string> groups;
  std::vector<std::string> services;
};

// What the applications' databases know and a restored broker does not.
struct LossReport {
  struct Loss {
    enum class Kind : std::uint8_t { transaction, workflow, prepared_branch, group, database };
    Kind kind = Kind::transaction;
    std::string id;
    std::string database;  // Its place.
    std::string detail;
  };

  bool is_held = false;
  std::optional<Timestamp> as_of;    // The time of the backup. Nothing if the broker was never restored.
  std::vector<std::string> unheard;  // The places of the databases that have not told what they know yet.
  std::vector<Loss> losses;
  bool has_more = false;  // The broker keeps at most 100,000.
};

// The operator's client: inspects and manages topics, groups, transactions, workflows and databases. Thread-safe; every
// call blocks.
class Admin {
 public:
  static Result<Admin> connect(ConnectionOptions options = {});

  // Creating what exists already succeeds, unless other settings are asked for. Zero queues asks for the default, 4.
  Status create_topic(const std::string& name, std::uint32_t queues = 0);
  Status create_group(const std::string& name, const GroupSettings& settings = {});

  // Adds queues until the topic has that many. No ordering key changes its queue.
  Status widen_topic(const std::string& name, std::uint32_t queues);
  // limit_topic() sets both limits.
  Status limit_topic(const std::string& name, const TopicLimits& limits) {
    return change_limits(name, {limits.max_age, limits.max_bytes});
  }
  Status change_limits(const std::string& name, const LimitChanges& changes);
  Status update_group(const std::string& name, const GroupSettings& settings);
  Status pause(const std::string& group) { return update_group(group, {.paused = true}); }
  Status resume(const std::string& group) { return update_group(group, {.paused = false}); }

  // skip() settles the messages from before `to`. rewind() redelivers the messages from `to` on. Each returns the
  // number of messages affected. Connected consumers follow at once. After a rewind, their acknowledgements of earlier
  // deliveries are refused.
  Result<std::uint64_t> skip(const std::string& group, Timestamp to, const SeekOptions& options = {});
  Result<std::uint64_t> rewind(const std::string& group, Timestamp to, const SeekOptions& options = {});
  // These two change nothing.
  Result<SeekPlan> plan_skip(const std::string& group, Timestamp to, const SeekOptions& options = {});
  Result<SeekPlan> plan_rewind(const std::string& group, Timestamp to, const SeekOptions& options = {});

  // Changes which tags the group takes from a topic that it reads. An empty list means all tags. Consumers must then
  // subscribe with the same filter.
  Status set_filter(const std::string& group, const std::string& topic, const std::vector<std::string>& tags);
  // As set_filter(), with an SQL92 condition in place of tags.
  Status set_selector(const std::string& group, const std::string& topic, const std::string& condition);

  // Forgets the group's progress in a topic that it reads no more.
  Status leave_topic(const std::string& group, const std::string& topic);

  // Deletion is refused while consumers are connected. Deleting a topic deletes its messages, read or not; deleting a
  // group forgets its progress and leaves its dead letters.
  Status delete_topic(const std::string& name);
  Status delete_group(const std::string& name);

  Result<TopicInfo> topic(const std::string& name);
  Result<std::vector<TopicInfo>> topics();
  Result<GroupInfo> group(const std::string& name);
  Result<std::vector<GroupInfo>> groups();
  Result<TransactionInfo> transaction(const TransactionId& id);
  Result<std::vector<TransactionInfo>> open_transactions();

  // Decides a transaction by hand. The verdict is as final as the producer's own.
  Status commit(const TransactionId& id);
  Status roll_back(const TransactionId& id);

  // The newest 100 messages that have `key` among their keys, newest first, in any topic and any state.
  Result<std::vector<MessageId>> find(const std::string& key);
  Result<MessageTrace> trace(const MessageId& id);

  // Shows `visit` some of the messages that a topic holds now, oldest first. It creates no group and settles nothing.
  Status peek(const std::string& topic, const PeekOptions& options,
              const std::function<void(const ReceivedMessage&)>& visit);

  // Withdraws a delayed message, as Producer::cancel() does.
  Status cancel(const MessageId& id);

  struct Handled {
    std::uint64_t done = 0;
    std::uint64_t stranded = 0;  // Not redriven, because the group no longer reads their topic or their tag.
  };

  // These act on all of the group's dead letters, oldest first, or only on that of message `id`. A redriven message
  // goes to that group alone, under its own topic and id, and starts again at its first attempt.
  Result<std::vector<DeadLetter>> dead_letters(const std::string& group, const std::optional<MessageId>& id = {});
  Result<Handled> redrive(const std::string& group, const std::optional<MessageId>& id = {});
  Result<Handled> purge(const std::string& group, const std::optional<MessageId>& id = {});
  // Shows `visit` each of the group's dead letters together with its message.
  Status read_dead_letters(const std::string& group, const std::function<void(const DeadLetter&)>& visit);

  Result<WorkflowInfo> workflow(const std::string& id);
  // Lists the unfinished workflows, oldest first, without their inputs and results.
  Result<std::vector<WorkflowInfo>> open_workflows(bool only_stuck = false);
  // Sends the workflow's outstanding commands again, without waiting for the retry delay.
  Status retry_workflow(const std::string& id);
  // A paused workflow gets no more commands, so that a person can do a step's work; see StepInfo::is_at_work. Its
  // deadline still applies.
  Status pause_workflow(const std::string& id, bool paused = true);
  // Records that a person has confirmed or undone a step by hand. `step` is an index into WorkflowInfo::steps. The
  // workflow goes on from there.
  Status resolve_step(const std::string& id, std::size_t step);
  // Rolls the workflow back, unless it has been committed.
  Status abort_workflow(const std::string& id, std::string_view reason);

  Result<std::vector<DatabaseInfo>> databases();
  // Accepts a database that is behind as the original. Every other copy with its identity is behind from then on.
  Status adopt_database(const std::string& ticket);
  // Unbinds a group or a service from its database. It will be bound to the database of its next client.
  Status unbind(const std::string& name);
  Result<LossReport> losses();
  // Accepts that the broker was restored to an earlier state, and ends its hold. Returns how many databases were ahead
  // of it.
  Result<std::uint64_t> resume_broker();

  // Asks the leader to hand over to the node with that peer address, or to the fittest. It returns before that has
  // happened.
  Status transfer_leadership(const std::string& peer = "");
  // Takes the node with that peer address out of the cluster for good. It returns a moment before the node has left.
  // Fails with conflict if the other nodes would have no majority.
  Status remove_node(const std::string& peer);

  [[nodiscard]] ClientStatus status() const;

 private:
  explicit Admin(std::shared_ptr<client::Channel> channel) : channel_(std::move(channel)) {}

  std::shared_ptr<client::Channel> channel_;
};

}  // namespace halfmq
