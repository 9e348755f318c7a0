#include "broker/core/check_back.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace halfmq::broker {
namespace {

constexpr Duration kSlowestPace = std::chrono::minutes(1);
constexpr Duration kYouth{100};

}  // namespace

CheckBack::CheckBack(const Ledger& ledger, Host& host, CheckOptions options)
    : ledger_(ledger), host_(host), options_(options) {
  for (const auto& [id, txn] : ledger.open()) {
    start_timers(id, txn);
    if (txn.check_when_orphaned) join_line(id, watches_.at(id));  // The restart has cut every connection.
  }
}

void CheckBack::watch(TxnId id, const HeldTxn& txn) {
  const Duration first_due = std::min(txn.first_check_after.value_or(options_.first_check_after), options_.stuck_after);
  young_.push_back(id);
  young_until_ = std::min(young_until_, txn.outcome.prepared_at + std::min(first_due, kYouth));
}

void CheckBack::adopt_young() {
  for (const TxnId id : young_) {
    if (const auto txn = ledger_.open().find(id); txn != ledger_.open().end()) start_timers(id, txn->second);
  }
  young_.clear();
  young_until_ = kNever;
}

void CheckBack::start_timers(TxnId id, const HeldTxn& txn) {
  if (txn.checker == kWorkflowChecker) return;
  const Time prepared_at = txn.outcome.prepared_at;
  Watch& watch = watches_[id];
  watch.timer = timers_.start(prepared_at + txn.first_check_after.value_or(options_.first_check_after), id);
  watch.stuck_timer = stuck_timers_.start(prepared_at + options_.stuck_after, id);
}

void CheckBack::forget(TxnId id) {
  const auto watch = watches_.find(id);
  if (watch == watches_.end()) return;
  if (watch->second.in_line) changed_lines_.insert(route_of(id));
  withdraw(id, watch->second);
  watches_.erase(watch);
}

void CheckBack::attach(Checker& checker, InstanceId instance, const std::string& group,
                       const std::set<std::string>& names) {
  Peer& peer = peers_[&checker] = {.checker = &checker, .instance = instance};
  for (const auto& name : names) {
    const Route& route = peer.routes.emplace_back(group, name);
    lines_[route].peers.push_back(&peer);
    changed_lines_.insert(route);
  }
}

void CheckBack::detach(Checker& checker) {
  const auto found = peers_.find(&checker);
  if (found == peers_.end()) return;
  adopt_young();
  Peer& peer = found->second;
  while (!peer.asked.empty()) {
    const TxnId id = peer.asked.begin()->first;
    Watch& watch = watches_.at(id);
    withdraw(id, watch);
    join_line(id, watch);
  }
  const auto& open = ledger_.open();
  for (auto txn = open.lower_bound({peer.instance, 0}); txn != open.end() && txn->first.instance == peer.instance;
       ++txn) {
    if (!txn->second.check_when_orphaned) continue;
    Watch& watch = watches_.at(txn->first);
    if (watch.asked == nullptr && !watch.in_line) join_line(txn->first, watch);
  }
  for (const Route& route : peer.routes) {
    std::erase(lines_.at(route).peers, &peer);
    changed_lines_.insert(route);
  }
  peers_.erase(found);
}

void CheckBack::answered(Checker& checker, TxnId id, bool still_running) {
  const auto peer = peers_.find(&checker);
  if (peer == peers_.end()) return;
  peer->second.responsive = true;
  if (!peer->second.asked.contains(id)) return;
  Watch& watch = watches_.at(id);
  watch.prefer_owner = still_running;
  ask_later(id, watch);
}

void CheckBack::answered(TxnId id) {
  const auto watch = watches_.find(id);
  if (watch != watches_.end() && watch->second.asked != nullptr) answered(*watch->second.asked->checker, id, false);
}

void CheckBack::advance() {
  const Time now = host_.now();
  if (now >= young_until_) adopt_young();
  while (const auto id = timers_.due(now)) {
    Watch& watch = watches_.at(*id);
    if (watch.asked == nullptr) {
      join_line(*id, watch);
    } else {
      watch.asked->responsive = false;
      ask_later(*id, watch);
    }
  }

  for (const Route& route : std::exchange(changed_lines_, {})) {
    const auto line = lines_.find(route);
    serve(line->second);
    if (line->second.peers.empty() && line->second.due.empty()) lines_.erase(line);
  }

  // One line for all that became stuck together: after an outage there can be very many.
  std::optional<TxnId> first;
  std::size_t count = 0;
  for (; const auto id = stuck_timers_.due(now); ++count) {
    if (!first) first = id;
    watches_.at(*id).stuck_timer = {};
  }
  if (first) {
    const auto [group, checker] = route_of(*first);
    host_.warn(fmt::format("transaction {} is stuck: group {} and its checker {} have not decided it{}", first->text(),
                           group, checker, count > 1 ? fmt::format(" ({} more are stuck too)", count - 1) : ""));
  }
}

std::uint32_t CheckBack::checks(TxnId id) const {
  const auto watch = watches_.find(id);
  return watch == watches_.end() ? 0 : watch->second.checks;
}

std::size_t CheckBack::checkers_of(const HeldTxn& txn) const {
  const auto line = lines_.find({txn.group, txn.checker});
  return line == lines_.end() ? 0 : line->second.peers.size();
}

bool CheckBack::is_stuck(const Outcome& outcome) const {
  return outcome.state == TxnState::prepared && host_.now() >= outcome.prepared_at + options_.stuck_after;
}

CheckBack::Route CheckBack::route_of(TxnId id) const {
  const HeldTxn& txn = ledger_.open().at(id);
  return {txn.group, txn.checker};
}

void CheckBack::join_line(TxnId id, Watch& watch) {
  const Route& route = *changed_lines_.insert(route_of(id)).first;
  watch.timer = lines_[route].due.start(host_.now(), id);
  watch.in_line = true;
}

void CheckBack::ask_later(TxnId id, Watch& watch) {
  withdraw(id, watch);
  const Duration slowest = std::max(options_.interval, kSlowestPace);
  watch.timer = timers_.start(host_.now() + back_off(options_.interval, slowest, watch.checks), id);
}

void CheckBack::withdraw(TxnId id, Watch& watch) {
  Peer* peer = std::exchange(watch.asked, nullptr);
  if (peer == nullptr) return;
  peer->asked_bytes -= peer->asked.extract(id).mapped();
  changed_lines_.insert(peer->routes.begin(), peer->routes.end());
}

void CheckBack::serve(Line& line) {
  while (const auto id = line.due.due(kNever)) {
    Watch& watch = watches_.at(*id);
    Peer* peer = choose(line, *id, watch);
    if (peer == nullptr) return;

    const HeldTxn& txn = ledger_.open().at(*id);
    std::size_t bytes = 0;
    for (const Half& half : txn.messages) bytes += half.topic.size() + half.content.size;
    peer->asked[*id] = bytes;
    peer->asked_bytes += bytes;
    watch.asked = peer;
    watch.in_line = false;
    watch.timer = timers_.start(host_.now() + options_.timeout, *id);
    ++checks_sent_;
    peer->checker->check(*id, txn, ++watch.checks);
  }
}

CheckBack::Peer* CheckBack::choose(Line& line, TxnId id, const Watch& watch) {
  if (watch.prefer_owner) {
    // From the back: after a reconnect, the old connection may linger.
    for (Peer* peer : line.peers | std::views::reverse) {
      if (peer->instance == id.instance && peer->responsive) return peer->has_room() ? peer : nullptr;
    }
  }
  for (std::size_t tried = 0; tried < line.peers.size(); ++tried) {
    Peer* peer = line.peers[line.turn++ % line.peers.size()];
    if (peer->has_room()) return peer;
  }
  return nullptr;
}

}  // namespace halfmq::broker
