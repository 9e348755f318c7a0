#include "broker/core/admin/admin.hpp"

#include <fmt/format.h>

#include <set>

#include "broker/core/admin/pages.hpp"
#include "broker/state/base/features.hpp"
#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {

void Admin::delete_topic(std::string_view name) {
  const Topic& topic = catalog_.existing_topic(name);
  if (const Group* reader = dispatcher_.any_reader_of(topic.id())) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("topic {} has consumers in group {}; stop them first", name, reader->name));
  }
  const Group* owner =
      topic.holds_dead_letters() ? state_.groups().find(name.substr(kDeadLetterPrefix.size())) : nullptr;
  if (owner != nullptr &&
      std::ranges::any_of(owner->progress, [](const auto& in) { return in.second.blocking() > 0; })) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("topic {} has dead letters that block others; redrive or purge them first", name));
  }
  catalog_.delete_topic(topic);
}

void Admin::delete_group(std::string_view name) {
  const Group& group = catalog_.existing_group(name);
  if (dispatcher_.kind_in(group)) {
    throw Refusal(wire::Refusal::CONFLICT, fmt::format("group {} has consumers; stop them first", name));
  }
  catalog_.delete_group(group);
}

wire::Transactions::Transaction Admin::show_transaction(TxnId id) const {
  const Outcome outcome = state_.transactions().outcome(id);
  if (outcome.state == TxnState::not_stored) {
    throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("there is no transaction {}", id.text()));
  }
  wire::Transactions::Transaction shown;
  id.copy_to(*shown.mutable_id());
  shown.set_state(static_cast<wire::TransactionState>(outcome.state));
  shown.set_messages(outcome.messages);
  shown.set_checks(std::max(outcome.checks, check_back_.checks(id)));
  shown.set_prepared_at(unix_ms(outcome.prepared_at));
  shown.set_decided_at(unix_ms(outcome.decided_at));
  shown.set_decider(static_cast<wire::Decider>(outcome.decider));
  shown.set_stuck(check_back_.is_stuck(id));
  if (const HeldTxn* txn = state_.transactions().held(id)) {
    shown.set_group(txn->group);
    shown.set_checker(txn->checker);
    shown.set_checkers(static_cast<std::uint32_t>(check_back_.checkers_of(*txn)));
    std::set<std::string_view> seen;
    for (const Half& half : txn->messages) {
      if (!half.is_withdrawal() && seen.insert(half.topic).second) shown.add_topics(half.topic);
    }
  }
  return shown;
}

wire::Transactions Admin::list_open_transactions(TxnId after) const {
  return page_of<wire::Transactions>(state_.transactions().open(), after,
                                     [&](TxnId id) { return show_transaction(id); });
}

void Admin::note_backup() {
  record::Record record;
  record.mutable_backed_up();
  if (allows(state_.members(), Feature::backup_times)) journal_.write(record);
}

wire::TransactionIds Admin::filter_undecided(const wire::TransactionIds& asked) const {
  wire::TransactionIds undecided;
  for (const auto& id : asked.ids()) {
    // The marker of a transaction that a restored broker has lost is the only trace of it.
    if (state_.is_held() || state_.transactions().held(TxnId::from(id)) != nullptr) *undecided.add_ids() = id;
  }
  return undecided;
}

Time Admin::oldest_unsettled(std::string_view group_name) const {
  const Group* group = state_.groups().find(group_name);
  // A group that has not subscribed yet will start at the oldest message.
  if (group == nullptr || group->progress.empty()) return {};

  // A dead letter may have taken effect and only lost its acknowledgement, and it can be redriven at any time.
  const Topic* letters = state_.topics().find(dead_letter_topic_of(group_name));
  Time oldest = kNever;
  bool loading = false;
  for (const auto& [topic, progress] : group->progress) {
    for (const Queue& queue : state_.topics().at(topic).queues) {
      Address floor = progress.first_unsettled(queue.begin());
      if (letters != nullptr) floor = letters->origins.addresses().first_present_from(queue.begin(), floor);
      if (floor == queue.end()) continue;
      const auto time = time_index_.stamp_of(floor);
      oldest = std::min(oldest, time.value_or(kNever));
      loading = loading || !time;
    }
  }
  if (loading) throw NotLoaded();
  return oldest;
}

}  // namespace halfmq::broker
