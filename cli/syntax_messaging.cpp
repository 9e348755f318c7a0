// The commands that do what an application does.
#include "cli/syntax.hpp"

namespace halfmq::cli {
namespace {

void add_body(CLI::App& app, MessageArguments& arguments) {
  const auto note_body = [&arguments](const std::string&) { arguments.has_body = true; };
  auto* body = app.add_option("BODY", arguments.message.body)->each(note_body);
  app.add_option("--file", arguments.file, "Take the body from a file; - is standard input")
      ->each(note_body)
      ->excludes(body);
}

void add_attributes(CLI::App& app, MessageArguments& arguments) {
  Message& message = arguments.message;
  app.add_option("--tag", message.tag, "The message's tag");
  app.add_option("--key", message.keys, "A key to look it up by; may be repeated")->allow_extra_args(false);
  app.add_option("--ordering-key", message.ordering_key, "Messages that share it are handled in order");
  const auto trace = [&arguments](const std::string& context) { arguments.message.properties[kTraceParent] = context; };
  app.add_option_function<std::string>("--traceparent", trace, "A W3C trace context")->envname("TRACEPARENT");
  app.add_option("--property", arguments.properties, "NAME=VALUE; may be repeated")->allow_extra_args(false);
  flags::add_duration(app, "--delay", message.delay, "Deliver it this long after its commit", {})
      ->excludes(flags::add_time(app, "--at", message.deliver_at, "Deliver it at this time"));
  app.add_option("--transactional-id", arguments.transactional_id, "Fence the earlier producers that have this id");
}

void define_consume(CLI::App& parent, Arguments& args) {
  ConsumeArguments& asked = args.consume;
  CLI::App& app = add_command(parent, "consume", {}, "Print a body per line, and acknowledge what was read",
                              [&] { consume(args.globals, asked); });
  app.add_option("TOPIC", asked.topics)->required();
  app.add_option("--group", asked.options.group, "The consumer group")->required();
  add_filter(app, asked);
  flags::add_past(app, "--from", asked.options.start, "Where a new group starts");
  app.add_flag("--broadcast", asked.options.broadcast,
               "Get every message, whatever the group's other members get; from the newest, unless --from is given");
  app.add_option("--forward-to", asked.forward_to, "Also send each message to this topic, exactly once")
      ->type_name("TOPIC");
  flags::add_count(app, "--count", asked.count, "Stop after this many messages");
  flags::add_duration(app, "--idle", asked.idle, "Stop when no message has come for this long");
  flags::add_duration(app, "--lease", asked.options.lease, "How long it keeps its messages if it freezes");
}

void define_txn(CLI::App& txn, Arguments& args) {
  const Globals& globals = args.globals;
  CLI::App& prepare = add_command(txn, "prepare", {{"TOPIC", args.message.message.topic}},
                                  "Store a hidden message, and print the transaction's id",
                                  [&] { prepare_transaction(globals, args.message, args.group, args.checker); });
  add_body(prepare, args.message);
  add_attributes(prepare, args.message);
  prepare.add_option("--group", args.group, "The producer group that answers its checks")->required();
  prepare.add_option("--checker", args.checker, "The name of that group's checker")->capture_default_str();

  add_force(add_command(txn, "commit", {{"ID", args.name}}, "Make its messages visible",
                        [&] { decide_transaction(globals, args.name, TransactionState::committed, args.force); }),
            args.force);
  add_force(add_command(txn, "rollback", {{"ID", args.name}}, "Discard its messages",
                        [&] { decide_transaction(globals, args.name, TransactionState::rolled_back, args.force); }),
            args.force);
  add_command(txn, "show", {{"ID", args.name}}, "Show a transaction's state or outcome",
              [&] { show_transaction(globals, args.name); });
  CLI::App& list = add_command(txn, "list", {}, "List the open transactions",
                               [&] { list_transactions(globals, args.group, args.stuck); });
  add_listing(list, args).add_option("--group", args.group, "Only those of this producer group");
  list.add_flag("--stuck", args.stuck, "Only those that are stuck");
}

void define_message(CLI::App& message, Arguments& args) {
  add_command(message, "show", {{"ID", args.name}},
              "Show a message, its transaction's outcome and where each group stands",
              [&] { show_message(args.globals, args.name); });
  add_command(message, "find", {{"KEY", args.name}}, "List the newest 100 messages with a key",
              [&] { find_messages(args.globals, args.name); });
  add_command(message, "cancel", {{"ID", args.name}}, "Withdraw a delayed message before it is due",
              [&] { cancel_message(args.globals, args.name); });
}

}  // namespace

void define_messaging(CLI::App& app, Arguments& args) {
  CLI::App& one = add_command(app, "send", {{"TOPIC", args.message.message.topic}},
                              "Send BODY, or each line of standard input that is not empty",
                              [&] { send(args.globals, args.message); });
  add_body(one, args.message);
  add_attributes(one, args.message);
  add_attributes(
      add_command(app, "batch", {}, "Send the lines of standard input, each TOPIC BODY, together or not at all",
                  [&] { send_batch(args.globals, args.message); }),
      args.message);
  define_consume(app, args);
  define_txn(add_noun(app, "txn", "Half transactions"), args);
  define_message(add_noun(app, "message", "Single messages"), args);
}

}  // namespace halfmq::cli
