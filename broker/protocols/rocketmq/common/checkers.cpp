#include "broker/protocols/rocketmq/common/checkers.hpp"
#include <ranges>

#include "broker/protocols/rocketmq/codec/incoming.hpp"

namespace halfmq::broker::rocketmq {

InstanceId Checkers::add(const std::string& group) {
  if (!groups_.contains(group) && (groups_.size() >= kMaxGroups || wire::check_name("group", group))) return {};
  return groups_.try_emplace(group, *this, group).first->second.instance();
}

void Checkers::keep_only(const std::set<std::string>& groups) {
  std::erase_if(groups_, [&](const auto& group) { return !groups.contains(group.first); });
  for (const std::string& group : groups) add(group);
}

std::vector<std::string> Checkers::groups() const {
  const auto names = groups_ | std::views::keys;
  return {names.begin(), names.end()};
}

void Checkers::resume() {
  if (!passed_over_ || !has_room_()) return;
  passed_over_ = false;
  for (auto& [name, group] : groups_) check_back_.resume(group);
}

Checkers::OfGroup::OfGroup(Checkers& all, const std::string& group)
    : all_(all), instance_(all.check_back_.next_stand_in()) {
  all.check_back_.attach(*this, instance_, group, {all.checker_});
}

bool Checkers::OfGroup::is_ready() {
  if (all_.has_room_()) return true;
  all_.passed_over_ = true;
  return false;
}

void Checkers::OfGroup::check(TxnId id, const HeldTxn& txn, std::uint32_t number) {
  Listing half = listing_of(id, txn);
  half.checks = number;
  all_.send_(std::move(half), client_id_in(txn.alias));
}

}  // namespace halfmq::broker::rocketmq
