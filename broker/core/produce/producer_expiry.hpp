#pragma once

#include <set>

#include "broker/core/common/journal.hpp"
#include "broker/core/common/retention.hpp"
#include "broker/core/produce/check_back.hpp"

namespace halfmq::broker {

// Decides when producers and their presumed rollbacks are forgotten.
class ProducerExpiry {
 public:
  // Roughly how many bytes an instance takes in a record.
  static constexpr std::uint64_t kBytesPerInstance = 40;

  ProducerExpiry(Journal& journal, CheckBack& check_back, Retention retention, Duration return_time)
      : journal_(journal),
        state_(journal.state()),
        check_back_(check_back),
        retention_(retention),
        keeps_all_until_(journal.uptime() + std::min(30 * return_time, retention.outcomes)) {}

  // An instance is kept while it is connected, however long it has been idle.
  [[nodiscard]] Registration keep_alive(InstanceId instance) {
    return {nullptr, [this, entry = connected_.insert(instance)](void*) { connected_.erase(entry); }};
  }

  void advance() {
    const Duration now = journal_.uptime();
    const Transactions& transactions = state_.transactions();
    std::size_t messages = transactions.presumed_messages();
    if (messages == 0 || (now < next_look_ && messages <= retention_.presumed_messages)) return;
    record::Record record;
    // Presumed rollbacks whose producer may still be at work are forgotten last.
    for (const bool ask_again : {false, true}) {
      for (auto next = transactions.presumptions().lower_bound({ask_again, {}, {}});
           next != transactions.presumptions().end(); ++next) {
        const auto& [asks, since, id] = *next;
        const bool is_old = now - since >= retention_.outcomes + Journal::kUptimeStep;
        if (asks != ask_again || record.lapsed().ids_size() == kDuePerTurn ||
            (!is_old && messages <= retention_.presumed_messages))
          break;
        messages -= transactions.held(id)->messages.size();
        check_back_.forget(id);
        id.copy_to(*record.mutable_lapsed()->add_ids());
      }
    }
    const bool has_more = record.lapsed().ids_size() == kDuePerTurn;
    next_look_ = has_more ? now : now + std::max(retention_.outcomes / 8, retention_.tick());
    if (record.has_lapsed()) journal_.write(record);
  }
  [[nodiscard]] Time next_deadline() const {
    return state_.transactions().presumed().empty() ? kNever : journal_.time_of(next_look_);
  }

  [[nodiscard]] bool keeps(InstanceId instance) const {
    const Producer* producer = state_.transactions().producer(instance);
    return producer != nullptr &&
           (connected_.contains(instance) || journal_.uptime() < keeps_all_until_ ||
            instance == state_.addressed_instance() || state_.transactions().holds_any_of(instance) ||
            journal_.uptime() - producer->last_used < retention_.outcomes + Journal::kUptimeStep);
  }

  // The compactor calls this before it drops a segment. `instances` are those that the segment mentions, each with a
  // sequence number above all of its ids there. Each instance is either recorded again or dropped. Afterwards, an id
  // below that sequence number counts as forgotten, unless its outcome is still stored.
  void review(const std::map<InstanceId, std::uint64_t>& instances) {
    record::Record record;
    for (const auto& [instance, sequence_above] : instances) {
      const Producer* producer = state_.transactions().producer(instance);
      if (producer == nullptr) continue;
      if (!keeps(instance)) {
        record.mutable_producers_reviewed()->add_dropped(raw(instance));
        continue;
      }
      auto& kept = *record.mutable_producers_reviewed()->add_kept();
      kept.set_instance(raw(instance));
      kept.set_highest_sequence(producer->highest_sequence);
      kept.set_forgotten_below(std::max(producer->forgotten_below, sequence_above));
      kept.set_last_used_ms(to_millis(connected_.contains(instance) ? journal_.uptime() : producer->last_used));
    }
    if (record.has_producers_reviewed()) journal_.write(record);
  }

 private:
  Journal& journal_;
  const State& state_;
  CheckBack& check_back_;
  Retention retention_;
  Duration keeps_all_until_;  // An idle producer can take long to notice that the leader has changed.
  Duration next_look_{};
  std::multiset<InstanceId> connected_;
};

}  // namespace halfmq::broker
