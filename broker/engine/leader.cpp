#include "broker/engine/leader.hpp"

namespace halfmq::broker {
namespace {

// Long enough that a mark seldom stands in the way of the next request.
constexpr Duration kIdleBeforeMark{200};

}  // namespace

Leader::Leader(Node& node, Bodies& bodies, Host& host, const CoreOptions& options)
    : node_(node),
      replica_(node.replica()),
      log_(replica_.log()),
      host_(host),
      gate_(log_.tail()),
      selectables_(log_.tail(), bodies),
      core_(replica_.state_to_write(), log_.tail(), selectables_, host, options),
      compactor_(core_.journal_, core_.space_, core_.produce().producer_expiry, log_, host, options.retention),
      mark_at_(host.now() + kIdleBeforeMark) {
  gate_.set_alone(node_.status().is_alone);
  watch_space();
}

void Leader::propose() {
  if (is_all_committed() && propose_batch()) return;
  Consensus& consensus = node_.consensus();
  if (gate_.is_awaited() && log_.tail().unsealed_bytes() == 0 && consensus.confirmed_round() >= question_)
    gate_.end_round(question_ = consensus.ask_quorum());
}

bool Leader::propose_batch() {
  const auto change = is_winding_down_ ? std::nullopt : node_.next_member_change();
  if (change) record_members(change->members);
  const bool has_records = log_.tail().unsealed_bytes() > 0;
  if (!has_records && (log_.marked() || (host_.now() < mark_at_ && !is_winding_down_))) return false;
  if (!node_.consensus().propose(change ? change->kind : raft::Change::none, change ? change->id : 0)) return false;
  mark_at_ = host_.now() + kIdleBeforeMark;
  if (has_records || gate_.is_awaited()) gate_.end_round();
  return true;
}

void Leader::remove_node(const std::string& address) {
  record_members(with_removed(core_.state().members(), address, node_.live_nodes()));
}

void Leader::record_members(const record::Members& members) {
  record::Record record;
  *record.mutable_members_changed() = members;
  core_.journal_.write(record);
}

void Leader::open_gate() {
  gate_.set_alone(node_.status().is_alone);
  gate_.open(replica_.committed().last.index, node_.consensus().confirmed_round());
}

void Leader::advance() {
  if (is_winding_down_) return;
  watch_space();
  core_.advance(replica_.congested());
  if (!core_.state().is_held()) compactor_.advance(!replica_.congested());
}

Time Leader::next_deadline() const {
  if (is_winding_down_) return kNever;
  const Time mark = !is_all_committed() || log_.marked() ? kNever : mark_at_;
  const Time measure = core_.space_.is_short() ? core_.journal().time_of(measure_at_) : kNever;
  // A segment cannot end before the open batch does, and the commit that lets it do so wakes the engine anyway.
  const Time compaction = is_all_committed() && !core_.state().is_held() ? compactor_.next_deadline() : kNever;
  return std::min({mark, measure, compaction, core_.next_deadline(replica_.congested())});
}

void Leader::watch_space() {
  const Duration uptime = core_.journal().uptime();
  // A follower that is catching up can start again from a copy, which is better than refusing messages.
  replica_.collect_garbage(uptime, core_.space_.is_short() ? std::nullopt : node_.source().needed_from());
  core_.space_.measured(log_.segments().empty() ? log_.synced() : log_.segments().front(), node_.free_bytes());
  // Another program may free some space, and while nothing is written, no write would notice.
  if (core_.space_.is_short() && uptime >= measure_at_) {
    measure_at_ = uptime + std::chrono::seconds(1);
    log_.measure();
  }
}

}  // namespace halfmq::broker
