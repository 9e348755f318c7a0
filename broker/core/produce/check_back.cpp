#include "broker/core/produce/check_back.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace halfmq::broker {
namespace {

constexpr Duration kSlowestPace = std::chrono::minutes(1);
constexpr Duration kYouth{100};

}  // namespace

CheckBack::CheckBack(const Transactions& transactions, Host& host, CheckOptions options, Duration return_time)
    : transactions_(transactions), host_(host), options_(options) {
  for (const auto& [id, txn] : transactions.open()) {
    const Duration age = std::max(host.wall_time() - txn.outcome.prepared_at, Duration::zero());
    start_timers({id, id.instance, host.now() - age}, txn);
    // The restart has cut every connection, so each transaction counts as an orphan.
    const Duration first_check = txn.first_check_after.value_or(options.first_check_after) - age;
    if (txn.checker == kWorkflowChecker || (!txn.check_when_orphaned && first_check >= return_time)) continue;
    watches_.at(id).timer = timers_.start(host.now() + return_time, id);
  }
  for (const auto& [id, txn] : transactions.presumed()) {
    if (!txn.notes.ask_again) continue;
    watches_[id] = {.preparer = id.instance, .checks = txn.outcome.checks};
    ask_again(id);
    watches_[id].asked_again = txn.notes.reported;  // Its preparer may be about to reconnect.
  }
}

void CheckBack::watch(TxnId id, const HeldTxn& txn, InstanceId preparer) {
  const Duration first_due = std::min(txn.first_check_after.value_or(options_.first_check_after), options_.stuck_after);
  young_.push_back({id, preparer, host_.now()});
  young_until_ = std::min(young_until_, young_.back().prepared_at + std::min(first_due, kYouth));
}

void CheckBack::set_preparer(TxnId id, InstanceId preparer) {
  adopt_young();
  Watch& watch = watches_.at(id);
  watch.preparer = preparer;
  watch.asked_in_absence = false;
}

void CheckBack::adopt_young() {
  for (const Young& young : young_) {
    if (const auto txn = transactions_.open().find(young.id); txn != transactions_.open().end())
      start_timers(young, txn->second);
  }
  young_.clear();
  young_until_ = kNever;
}

void CheckBack::start_timers(const Young& young, const HeldTxn& txn) {
  const auto& [id, preparer, prepared_at] = young;
  Watch& watch = watches_[id];
  watch.stuck_timer = stuck_timers_.start(prepared_at + options_.stuck_after, id);
  if (txn.checker == kWorkflowChecker) return;
  watch.timer = timers_.start(prepared_at + txn.first_check_after.value_or(options_.first_check_after), id);
  if (!txn.notes.reported) watch.preparer = preparer;
  if (txn.check_when_orphaned) on_departure_.emplace(preparer, id);
}

bool CheckBack::may_have_been_running(TxnId id) {
  if (!watches_.contains(id)) adopt_young();
  const auto found = watches_.find(id);
  if (found == watches_.end()) return false;
  const Watch& watch = found->second;
  return !watch.asked_in_absence || attached_.contains(watch.preparer) ||
         (watch.preparer != InstanceId{} && !watch.asked_again);
}

void CheckBack::ask_again(TxnId id) {
  Watch& watch = watches_[id];
  if (std::exchange(watch.in_line, false)) changed_lines_.insert(route_of(id));
  withdraw(id, watch);
  watch.stuck = false;
  watch.stuck_timer = {};
  watch.timer = {};
  watch.asked_again = true;
  if (attached_.contains(watch.preparer)) {
    on_departure_.emplace(watch.preparer, id);
  } else {
    // The preparer's last COMMIT may still be under way in its database.
    const bool may_be_at_work = watch.asked_in_absence && watch.preparer != InstanceId{};
    watch.timer = timers_.start(host_.now() + (may_be_at_work ? kSlowestPace : options_.interval), id);
  }
}

void CheckBack::reported(TxnId id) {
  const auto found = watches_.find(id);
  if (found == watches_.end()) return;
  const InstanceId preparer = std::exchange(found->second.preparer, {});
  if (on_departure_.erase({preparer, id}) > 0) ask_again(id);
}

void CheckBack::forget(TxnId id) {
  const auto watch = watches_.find(id);
  if (watch == watches_.end()) return;
  if (watch->second.in_line) changed_lines_.insert(route_of(id));
  withdraw(id, watch->second);
  on_departure_.erase({watch->second.preparer, id});
  watches_.erase(watch);
}

void CheckBack::attach(Checker& checker, InstanceId instance, const std::string& group,
                       const std::set<std::string>& names) {
  Peer& peer = peers_[&checker] = {.checker = &checker, .instance = instance};
  attached_.insert(instance);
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
  attached_.erase(attached_.find(peer.instance));
  departed_.insert(peer.instance);
  for (const Route& route : peer.routes) {
    std::erase(lines_.at(route).peers, &peer);
    changed_lines_.insert(route);
  }
  peers_.erase(found);
}

void CheckBack::resume(Checker& checker) {
  const auto peer = peers_.find(&checker);
  if (peer != peers_.end()) changed_lines_.insert(peer->second.routes.begin(), peer->second.routes.end());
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

Time CheckBack::next_deadline() const {
  return departed_.empty() ? std::min({young_until_, timers_.next(), stuck_timers_.next()}) : Time{};
}

void CheckBack::mind_departures() {
  for (int done = 0; done < kDuePerTurn && !departed_.empty(); ++done) {
    const auto next = on_departure_.lower_bound({*departed_.begin(), {}});
    if (next == on_departure_.end() || next->first != *departed_.begin()) {
      departed_.erase(departed_.begin());
      continue;
    }
    const TxnId id = on_departure_.extract(next).value().second;
    Watch& watch = watches_.at(id);
    if (watch.asked != nullptr || watch.in_line) continue;
    const Duration wait = transactions_.open().contains(id) ? Duration::zero() : options_.interval;
    watch.timer = timers_.start(host_.now() + wait, id);
  }
}

void CheckBack::advance() {
  if (host_.now() >= young_until_) adopt_young();
  mind_departures();
  const Time now = host_.now();
  for (int done = 0; done < kDuePerTurn; ++done) {
    const auto id = timers_.due(now);
    if (!id) break;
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

  flag_stuck(now);
}

// Logs one line for all transactions that became stuck together: after an outage there can be very many.
void CheckBack::flag_stuck(Time now) {
  std::optional<TxnId> first;
  int count = 0;
  for (; count < 8 * kDuePerTurn; ++count) {
    const auto id = stuck_timers_.due(now);
    if (!id) break;
    if (!first) first = id;
    Watch& watch = watches_.at(*id);
    watch.stuck = true;
    watch.stuck_timer = stuck_.start(stuck_timers_.next(), *id);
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

bool CheckBack::is_stuck(TxnId id) const {
  const auto watch = watches_.find(id);
  return watch != watches_.end() && watch->second.stuck;
}

Duration CheckBack::oldest_age() const {
  const Time stuck_at = std::min(stuck_.next(), stuck_timers_.next());
  return stuck_at == kNever ? Duration::zero() : host_.now() - (stuck_at - options_.stuck_after);
}

CheckBack::Route CheckBack::route_of(TxnId id) const {
  const HeldTxn& txn = *transactions_.held(id);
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

    const HeldTxn& txn = *transactions_.held(*id);
    std::size_t bytes = 0;
    for (const Half& half : txn.messages) bytes += half.topic.size() + half.content.size;
    peer->asked[*id] = bytes;
    peer->asked_bytes += bytes;
    watch.asked = peer;
    watch.asked_in_absence = !attached_.contains(watch.preparer);
    watch.in_line = false;
    watch.timer = timers_.start(host_.now() + options_.timeout, *id);
    ++checks_sent_;
    peer->checker->check(*id, txn, ++watch.checks);
  }
}

CheckBack::Peer* CheckBack::choose(Line& line, TxnId id, const Watch& watch) {
  if (watch.prefer_owner) {
    // Newest first: after a reconnect, the old connection may linger.
    for (Peer* peer : line.peers | std::views::reverse) {
      if ((peer->instance == id.instance || peer->instance == watch.preparer) && peer->responsive &&
          peer->checker->is_ready())
        return peer->has_room() ? peer : nullptr;
    }
  }
  for (std::size_t tried = 0; tried < line.peers.size(); ++tried) {
    Peer* peer = line.peers[line.turn++ % line.peers.size()];
    if (peer->has_room()) return peer;
  }
  return nullptr;
}

}  // namespace halfmq::broker
