// What the commands do, apart from how they are spelt. Each throws if it fails.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "cli/listing/listing.hpp"
#include "halfmq/admin.hpp"
#include "halfmq/database.hpp"
#include "halfmq/receiver.hpp"

namespace halfmq::cli {

struct Globals {
  ConnectionOptions connection;
  bool json = false;
  listing::Options listing;  // For the commands that print a list.
};

struct MessageArguments {
  Message message;
  bool has_body = false;
  std::string file;
  std::vector<std::string> properties;  // NAME=VALUE
  std::string transactional_id;

  // Returns the message, with the body from `file` if that is set.
  [[nodiscard]] Message build() const;
};

struct ConsumeArguments {
  ConsumerOptions options;
  std::vector<std::string> topics;
  std::vector<std::string> tags;
  std::optional<std::string> selector;
  std::string forward_to;
  std::uint32_t count = 0;  // Zero means no limit, for this and for `idle`.
  std::chrono::milliseconds idle{};
};

struct SeekArguments {
  std::optional<Timestamp> to;
  SeekOptions options;
  bool dry_run = false;
};

struct LetterArguments {
  std::vector<std::string> ids;
  bool all = false;
  bool force = false;
};

void send(const Globals& globals, const MessageArguments& arguments);
void send_batch(const Globals& globals, const MessageArguments& arguments);
void consume(const Globals& globals, const ConsumeArguments& arguments);

void prepare_transaction(const Globals& globals, const MessageArguments& arguments, const std::string& group,
                         const std::string& checker);
void decide_transaction(const Globals& globals, const std::string& id, TransactionState state, bool force);
void show_transaction(const Globals& globals, const std::string& id);
void list_transactions(const Globals& globals, const std::string& group, bool only_stuck);

void show_message(const Globals& globals, const std::string& id);
void find_messages(const Globals& globals, const std::string& key);
void cancel_message(const Globals& globals, const std::string& id);

void list_dead_letters(const Globals& globals, const std::string& group);
void export_dead_letters(const Globals& globals, const std::string& group, const LetterArguments& arguments);
void show_dead_letter(const Globals& globals, const std::string& group, const std::string& id);
void redrive_dead_letters(const Globals& globals, const std::string& group, const LetterArguments& arguments);
void purge_dead_letters(const Globals& globals, const std::string& group, const LetterArguments& arguments);

void list_workflows(const Globals& globals, bool only_stuck);
void show_workflow(const Globals& globals, const std::string& id);
void retry_workflow(const Globals& globals, const std::string& id);
void pause_workflow(const Globals& globals, const std::string& id, bool paused);
// `number` counts from 1. Zero means the only step that is under way.
void resolve_workflow(const Globals& globals, const std::string& id, std::uint32_t number, bool force);
void abort_workflow(const Globals& globals, const std::string& id, const std::string& reason, bool force);

void print_schema(const Globals& globals, Dialect dialect, bool upgrade);
void list_databases(const Globals& globals);
void adopt_database(const Globals& globals, const std::string& ticket, bool force);
void unbind_database(const Globals& globals, const std::string& name, bool force);
void back_up(const Globals& globals, const std::string& path);
void verify_backup(const Globals& globals, const std::string& path);
void list_losses(const Globals& globals);
void resume_broker(const Globals& globals, bool force);

void show_cluster(const Globals& globals, bool with_history);
// An empty `peer` lets the leader choose.
void remove_node(const Globals& globals, const std::string& peer);
void transfer_leadership(const Globals& globals, const std::string& peer);

void list_topics(const Globals& globals);
void show_topic(const Globals& globals, const std::string& name);
void peek_topic(const Globals& globals, const std::string& name, const PeekOptions& options);
void create_topic(const Globals& globals, const std::string& name, std::uint32_t queues);
void widen_topic(const Globals& globals, const std::string& name, std::uint32_t queues);
void limit_topic(const Globals& globals, const std::string& name, const LimitChanges& changes);
void delete_topic(const Globals& globals, const std::string& name, bool force);

void list_groups(const Globals& globals);
void show_group(const Globals& globals, const std::string& name);
void create_group(const Globals& globals, const std::string& name, const GroupSettings& settings);
// `done` is the word that reports success, such as "paused".
void update_group(const Globals& globals, const std::string& name, const GroupSettings& settings,
                  std::string_view done);
void skip_group(const Globals& globals, const std::string& name, const SeekArguments& arguments);
void rewind_group(const Globals& globals, const std::string& name, const SeekArguments& arguments);
void set_filter(const Globals& globals, const std::string& name, const std::string& topic,
                const ConsumeArguments& filter);
void leave_topic(const Globals& globals, const std::string& name, const std::string& topic, bool force);
void delete_group(const Globals& globals, const std::string& name, bool force);

[[nodiscard]] inline Admin connect_admin(const Globals& globals) { return Admin::connect(globals.connection).value(); }

}  // namespace halfmq::cli
