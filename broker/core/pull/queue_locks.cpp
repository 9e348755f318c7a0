#include "broker/core/pull/queue_locks.hpp"

namespace halfmq::broker {

bool QueueLocks::Lock::belongs_to(const Claim& claim) const {
  return client == claim.client &&
         (connection.expired() ? claim.is_reading : connection.lock() == claim.connection.lock());
}

QueueLocks::QueueLocks(Journal& journal, const Host& host)
    : journal_(journal), host_(host), inherited_until_(host.now() + kTerm) {
  for (const auto& [name, group] : journal.state().groups().all()) {
    if (group.has_locks) inherited_.insert(name);
  }
}

bool QueueLocks::lock(const Group& group, const Claim& claim) {
  const Key key{group.name, claim.topic, claim.queue};
  if (const auto held = locks_.find(key); held != locks_.end()) {
    if (!held->second.belongs_to(claim)) return false;
  } else if (locks_.size() >= kMaxLocks || (inherited_.contains(group.name) && !claim.is_reading)) {
    return false;
  }
  locks_[key] = {claim.client, claim.connection, expiries_.start(host_.now() + kTerm, key)};
  update(group.name);
  return true;
}

void QueueLocks::unlock(const Group& group, const Claim& claim) {
  const auto held = locks_.find({group.name, claim.topic, claim.queue});
  if (held != locks_.end() && held->second.belongs_to(claim)) locks_.erase(held);
  update(group.name);
}

void QueueLocks::advance() {
  for (int done = 0; done < kDuePerTurn && next_deadline() <= host_.now(); ++done) {
    if (const auto key = expiries_.due(host_.now())) {
      locks_.erase(*key);
      update(std::get<0>(*key));
    } else {
      update(inherited_.extract(inherited_.begin()).value());
    }
  }
}

Time QueueLocks::next_deadline() const {
  return std::min(expiries_.next(), inherited_.empty() ? kNever : inherited_until_);
}

void QueueLocks::update(const std::string& group_name) {
  const auto first = locks_.lower_bound({group_name, "", INT64_MIN});
  const bool has_locks =
      inherited_.contains(group_name) || (first != locks_.end() && std::get<0>(first->first) == group_name);
  const Group* group = journal_.state().groups().find(group_name);
  if (group == nullptr || group->has_locks == has_locks) return;
  record::Record record;
  record.mutable_group_locked()->set_group_id(raw(group->id));
  record.mutable_group_locked()->set_has_locks(has_locks);
  journal_.write(record);
}

}  // namespace halfmq::broker
