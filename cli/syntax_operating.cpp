// The commands that do what an operator does.
#include "cli/syntax.hpp"

namespace halfmq::cli {
namespace {

void define_topic(CLI::App& topic, Arguments& args) {
  const Operands name{{"TOPIC", args.name}};
  add_listing(add_command(topic, "list", {}, "List the topics", [&] { list_topics(args.globals); }), args);
  add_command(topic, "show", name, "Show a topic", [&] { show_topic(args.globals, args.name); });
  CLI::App& peek = add_command(topic, "peek", name, "Print its latest messages, for no group; this settles nothing",
                               [&] { peek_topic(args.globals, args.name, {args.last, args.from}); });
  flags::add_count(peek, "--last", args.last, "How many")
      ->default_str("10")
      ->excludes(flags::add_past(peek, "--from", args.from, "Print all from then on instead"));
  CLI::App& create =
      add_command(topic, "create", name, "Create a topic", [&] { create_topic(args.globals, args.name, args.queues); });
  flags::add_count(create, "--queues", args.queues, "How many queues it has")->default_str("4");
  CLI::App& widen = add_command(topic, "widen", name, "Add queues to a topic; none can be taken away again",
                                [&] { widen_topic(args.globals, args.name, args.queues); });
  flags::add_count(widen, "--queues", args.queues, "How many queues it is to have")->required();
  CLI::App& limit =
      add_command(topic, "limit", name, "Have a topic drop messages, read or not; a limit that is left out stays", [&] {
        if (args.limits.max_age.count() > 0) args.limit_changes.max_age = args.limits.max_age;
        if (args.limits.max_bytes > 0) args.limit_changes.max_bytes = args.limits.max_bytes;
        limit_topic(args.globals, args.name, args.limit_changes);
      });
  CLI::Option* age = flags::add_duration(limit, "--max-age", args.limits.max_age, "Drop those that are older");
  CLI::Option* size =
      flags::add_size(limit, "--max-size", args.limits.max_bytes, "Drop the oldest while it holds more");
  limit.add_flag_callback(
           "--no-max-age", [&] { args.limit_changes.max_age.emplace(0); }, "Lift that limit")
      ->excludes(age);
  limit.add_flag_callback(
           "--no-max-size", [&] { args.limit_changes.max_bytes = 0; }, "Lift that limit")
      ->excludes(size);
  add_force(add_command(topic, "delete", name, "Delete a topic and its messages",
                        [&] { delete_topic(args.globals, args.name, args.force); }),
            args.force);
}

void add_settings(CLI::App& app, GroupSettings& settings) {
  flags::add_count(app, "--max-attempts", settings.retry.max_attempts,
                   "Attempts before a message is dead-lettered; at first 16");
  flags::add_duration(app, "--retry-delay", settings.retry.first_delay,
                      "The delay before the first retry, which doubles; at first 1s");
  flags::add_duration(app, "--max-retry-delay", settings.retry.max_delay, "The longest delay; at first 10m");
  flags::add_choice(app, "--order", settings.order,
                    std::map<std::string, Order>{{"key", Order::by_key}, {"queue", Order::by_queue}},
                    "One message at a time of each ordering key, or of each queue; at first key");
  flags::add_choice(app, "--on-dead-letter", settings.dead_letter_blocks,
                    std::map<std::string, bool>{{"block", true}, {"continue", false}},
                    "What happens to the messages that are ordered after one; at first block");
}

void define_group(CLI::App& group, Arguments& args) {
  const Globals& globals = args.globals;
  const Operands name{{"GROUP", args.group}};
  add_listing(add_command(group, "list", {}, "List the consumer groups", [&] { list_groups(globals); }), args);
  add_command(group, "show", name, "Show a group, its backlog and its members",
              [&] { show_group(globals, args.group); });
  add_settings(
      add_command(group, "create", name, "Create a group", [&] { create_group(globals, args.group, args.settings); }),
      args.settings);
  add_settings(add_command(group, "update", name, "Change a group's settings",
                           [&] { update_group(globals, args.group, args.settings, "updated"); }),
               args.settings);
  add_command(group, "pause", name, "Stop delivering to a group",
              [&] { update_group(globals, args.group, {.paused = true}, "paused"); });
  add_command(group, "resume", name, "Deliver to it again",
              [&] { update_group(globals, args.group, {.paused = false}, "resumed"); });

  CLI::App& skip = add_command(group, "skip", name, "Settle a group's backlog without delivering it",
                               [&] { skip_group(globals, args.group, args.seek); });
  flags::add_past(skip, "--to", args.seek.to, "Where it goes on")->default_str("newest");
  add_force(skip, args.seek.options.force);
  CLI::App& rewind = add_command(group, "rewind", name, "Deliver messages to a group again",
                                 [&] { rewind_group(globals, args.group, args.seek); });
  flags::add_past(rewind, "--to", args.seek.to, "Where it goes back to")->required();
  rewind.add_flag("--force", args.seek.options.force, "Go past the dedup window, where messages can take effect twice");
  for (CLI::App* seek : {&skip, &rewind}) {
    seek->add_option("--topic", args.seek.options.topic, "Only in this topic");
    seek->add_flag("--dry-run", args.seek.dry_run, "Only say how many messages it would affect");
  }

  add_filter(add_command(group, "filter", {{"GROUP", args.group}, {"TOPIC", args.name}},
                         "Change which messages a group takes from a topic; without an option, it takes all",
                         [&] { set_filter(globals, args.group, args.name, args.consume); }),
             args.consume);
  add_force(add_command(group, "leave", {{"GROUP", args.group}, {"TOPIC", args.name}},
                        "Forget a group's progress in a topic that it reads no more",
                        [&] { leave_topic(globals, args.group, args.name, args.force); }),
            args.force);
  add_force(add_command(group, "delete", name, "Delete a group and its progress",
                        [&] { delete_group(globals, args.group, args.force); }),
            args.force);
}

void define_dead_letter(CLI::App& letter, Arguments& args) {
  const Globals& globals = args.globals;
  const Operands group{{"GROUP", args.group}};
  add_listing(add_command(letter, "list", group, "List a group's dead letters",
                          [&] { list_dead_letters(globals, args.group); }),
              args);
  CLI::App& write = add_command(letter, "export", group, "Print them with their messages, as CSV or with --json",
                                [&] { export_dead_letters(globals, args.group, args.letters); });
  write.add_option("ID", args.letters.ids, "Only these");
  write.add_option("--filter", args.globals.listing.filter, "Only those that 'list' shows with this filter")
      ->type_name("WORDS");
  add_command(letter, "show", {{"GROUP", args.group}, {"ID", args.name}}, "Show one, with its content",
              [&] { show_dead_letter(globals, args.group, args.name); });
  CLI::App& redrive = add_command(letter, "redrive", group, "Deliver them again, to that group alone",
                                  [&] { redrive_dead_letters(globals, args.group, args.letters); });
  CLI::App& purge = add_command(letter, "purge", group, "Give them up for good",
                                [&] { purge_dead_letters(globals, args.group, args.letters); });
  for (CLI::App* command : {&redrive, &purge}) {
    command->add_flag("--all", args.letters.all, "All of the group's")
        ->excludes(command->add_option("ID", args.letters.ids));
  }
  add_force(purge, args.letters.force);
}

void define_workflow(CLI::App& workflow, Arguments& args) {
  const Globals& globals = args.globals;
  const Operands id{{"ID", args.name}};
  add_listing(
      add_command(workflow, "list", {}, "List the open workflows", [&] { list_workflows(globals, args.stuck); }), args)
      .add_flag("--stuck", args.stuck, "Only those that need a person");
  add_command(workflow, "show", id, "Show one, step by step", [&] { show_workflow(globals, args.name); });
  add_command(workflow, "retry", id, "Try what it is waiting for again, now",
              [&] { retry_workflow(globals, args.name); });
  add_command(workflow, "pause", id, "Send no more commands for it, so that you can do a step by hand",
              [&] { pause_workflow(globals, args.name, true); });
  add_command(workflow, "resume", id, "Let a paused one go on", [&] { pause_workflow(globals, args.name, false); });
  CLI::App& resolve = add_command(workflow, "resolve", id, "Record that you have confirmed or undone a step by hand",
                                  [&] { resolve_workflow(globals, args.name, args.step, args.force); });
  flags::add_count(resolve, "--step", args.step, "Its number, if the workflow is waiting for several");
  add_force(resolve, args.force);
  CLI::App& abort = add_command(workflow, "abort", id, "Roll back one that is undecided",
                                [&] { abort_workflow(globals, args.name, args.reason, args.force); });
  abort.add_option("--reason", args.reason, "For its outcome");
  add_force(abort, args.force);
}

void define_cluster(CLI::App& cluster, Arguments& args) {
  add_command(cluster, "status", {}, "Show each node's role and lag", [&] {
    show_cluster(args.globals, args.history);
  }).add_flag("--history", args.history, "Also show the last backup and the last elections");
  add_command(cluster, "transfer", {}, "Have another node lead", [&] {
    transfer_leadership(args.globals, args.name);
  }).add_option("PEER", args.name, "Its address in --peers; by default the follower that is furthest along");
  add_command(cluster, "remove", {{"PEER", args.name}}, "Take a node out for good, by its address in --peers",
              [&] { remove_node(args.globals, args.name); });
}

void define_database(CLI::App& database, Arguments& args) {
  const Globals& globals = args.globals;
  add_command(database, "list", {}, "List them, with their copies", [&] { list_databases(globals); });
  add_force(add_command(database, "adopt", {{"TICKET", args.name}}, "Make a restored database or a copy the original",
                        [&] { adopt_database(globals, args.name, args.force); }),
            args.force);
  add_force(add_command(database, "unbind", {{"GROUP", args.name}}, "Let a group or a service move to another database",
                        [&] { unbind_database(globals, args.name, args.force); }),
            args.force);
}

}  // namespace

void define_operating(CLI::App& app, Arguments& args) {
  define_topic(add_noun(app, "topic", "Topics"), args);
  define_group(add_noun(app, "group", "Consumer groups"), args);
  define_dead_letter(add_noun(app, "dead-letter", "Messages that a group has given up on"), args);
  define_workflow(add_noun(app, "workflow", "Sagas, TCC transactions and two-phase commits"), args);
  define_cluster(add_noun(app, "cluster", "The nodes of a cluster"), args);
  define_database(add_noun(app, "database", "The applications' databases"), args);
  add_command(app, "backup", {{"DIR", args.name}}, "Copy a running broker's data into a directory, or add what is new",
              [&] { (args.verify ? verify_backup : back_up)(args.globals, args.name); })
      .add_flag("--verify", args.verify, "Only check the backup that is there; this needs no broker");
  add_command(app, "losses", {}, "After a restore, list what the databases know and the broker does not",
              [&] { list_losses(args.globals); });
  add_force(add_command(app, "resume", {}, "Go on after the broker's data has been restored",
                        [&] { resume_broker(args.globals, args.force); }),
            args.force);

  const std::map<std::string, Dialect> dialects{{"sqlite", Dialect::sqlite},
                                                {"postgresql", Dialect::postgresql},
                                                {"mysql", Dialect::mysql},
                                                {"mariadb", Dialect::mysql}};
  CLI::App& schema =
      add_command(app, "schema", {{"DIALECT", args.name}},
                  "Print the SQL that creates the SDKs' tables in an application's database",
                  [&args, dialects] { print_schema(args.globals, dialects.at(args.name), args.upgrade); });
  schema.get_option("DIALECT")->check(CLI::IsMember(dialects));
  schema.add_flag("--upgrade", args.upgrade, "Print the SQL that upgrades tables of version 1 instead");
}

}  // namespace halfmq::cli
