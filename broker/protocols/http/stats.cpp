#include "broker/protocols/http/stats.hpp"

#include "broker/engine/cluster_view.hpp"

namespace halfmq::broker::http {

std::vector<Figure> take_node_stats(Engine& engine, const ServerFacts& facts) {
  const storage::Log& log = engine.log();
  const wire::Cluster cluster = describe_cluster(engine);
  std::vector<Figure> figures;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    figures.push_back({name, help, static_cast<double>(value)});
  };
  add("cluster_nodes", cluster.nodes_size(), "The cluster's nodes, or 1 for a single broker.");
  add("cluster_is_leader", cluster.leads(), "1 if this node leads.");
  add("cluster_has_leader", cluster.problem().empty(), "1 if this node leads, or can reach the leader.");
  add("cluster_term", cluster.term(), "The newest term that this node knows. Each election raises it.");
  add("cluster_spare_nodes", cluster.spare_nodes(), "How many more voters can fail before the cluster stops.");
  add("cluster_feature_level", cluster.feature_level(), "The feature level that is in force.");
  add("cluster_diverged", engine.replica().has_diverged(), "1 if this node's state differs from the leader's.");
  add("held", cluster.is_held(), "1 from a restore until 'halfmq resume'.");
  add("log_damaged", engine.node().is_healing() || engine.node().scrubber().has_failed(),
      "1 if this node's log has damage that no other node has mended.");
  add("last_backup_timestamp_seconds", cluster.last_backup_at() / 1000, "When the last backup was finished, or 0.");
  add("certificate_expiry_timestamp_seconds", facts.certificate_expiry.time_since_epoch().count(),
      "When the TLS certificate expires, or 0.");
  add("reload_failed", facts.has_reload_failed, "1 if the last SIGHUP found an unusable file.");
  add("connections", facts.clients.size(), "Open connections, apart from those to the admin listener.");
  add("buffer_bytes", engine.budget().input.used() + engine.budget().output.used(),
      "What the connections' buffers take.");
  add("damaged_reads_total", log.damage_found(), "How often damaged bytes were found in the log, mended or not.");
  add("longest_turn_seconds", engine.longest_turn().count(),
      "The longest that one piece of work has held up all clients.");
  add("disk_free_bytes", log.free_bytes(), "Free space on the log's file system.");
  add("syncs_total", log.sync_times().count(), "Writes and syncs of the log.");
  add("sync_wait_seconds_total", log.sync_times().seconds, "The time that writes and syncs of the log have taken.");
  return figures;
}

std::vector<Figure> take_stats(Engine& engine, const ServerFacts& facts) {
  Core& core = engine.core();
  const State& state = core.state();
  std::uint64_t lag = 0;
  for (const auto& [name, group] : state.groups().all()) {
    for (const auto& [topic, progress] : group.progress) lag += progress.backlog();
  }
  std::uint64_t letters = 0;
  for (const auto& [name, topic] : state.topics().all()) letters += topic.holds_dead_letters() ? topic.kept() : 0;

  std::vector<Figure> figures = take_node_stats(engine, facts);
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    figures.push_back({name, help, static_cast<double>(value)});
  };
  const Publisher::Counts& counts = core.produce().publisher.counts();
  add("messages_stored_total", counts.messages, "Messages that were sent or prepared.");
  add("deliveries_total", core.admin().traffic.total(Traffic::Flow::delivered).messages,
      "Messages that were handed to consumers, retries included.");
  add("transactions_committed_total", counts.committed, "Half transactions that were committed.");
  add("transactions_rolled_back_total", counts.rolled_back, "Rollbacks, firm or presumed.");
  add("verdict_conflicts_total", counts.conflicts, "Verdicts that contradicted an earlier one.");
  add("checks_total", core.produce().check_back.checks_sent(), "Checks that were sent to producers.");
  add("transactions_open", state.transactions().open().size(), "Undecided transactions.");
  add("transactions_stuck", core.produce().check_back.stuck(),
      "Undecided transactions that are older than --stuck-after.");
  add("oldest_open_transaction_seconds", std::chrono::duration<double>(core.produce().check_back.oldest_age()).count(),
      "The age of the oldest undecided transaction.");
  add("workflows_open", state.workflows().open().size(), "Unfinished workflows.");
  add("workflows_stuck", core.workflows().task_dispatcher.stuck().size(), "Workflows that need a person.");
  add("databases_out_of_step", core.admin().generations.out_of_step(),
      "Databases that are copies or have gone back, or show that the broker has.");
  add("delayed_messages", state.delay_queue().size(), "Committed messages that are not due yet.");
  add("lag_messages", lag, "Unsettled messages, summed over all groups.");
  add("dead_letters", letters, "Dead letters of all groups.");
  add("filter_mismatches", core.pull().filters.mismatches(),
      "Pairs of group and topic whose consumers have different filters.");
  add("log_bytes", core.produce().space.log_bytes(), "The size of the log.");
  add("space_short", core.produce().space.is_short(), "1 if the disk or the quota is running out.");
  add("space_full", core.produce().space.is_full(), "1 if new messages are refused for lack of space.");
  return figures;
}

}  // namespace halfmq::broker::http
