#include "broker/core/produce/resends.hpp"

#include <algorithm>
#include <tuple>

namespace halfmq::broker {

namespace {

constexpr std::size_t kCommitsPerGeneration = 100'000;
// A client resends within seconds. This leaves it time to find a new leader.
constexpr Duration kResendTime = std::chrono::minutes(1);

}  // namespace

bool Resends::is_overtaken(const std::string& alias, Time born) const {
  return !alias.empty() && std::ranges::any_of(committed_, [&](const auto& generation) {
    const auto twin = generation.find(digest_of(alias));
    return twin != generation.end() && born < twin->second.born;
  });
}

std::optional<TxnId> Resends::committed_twin(const std::string& alias, Time now) {
  for (const auto& generation : committed_) {
    if (const auto twin = generation.find(digest_of(alias)); twin != generation.end()) return twin->second.id;
  }
  // Reading the index is slow, so it is done only while a half that an earlier leader has committed may still be
  // resent.
  const MessageIndex& index = journal_.state().message_index();
  if (!reads_index_until_) {
    const auto last = index.last_checked_commit();
    const auto outcome = last ? transactions_.find(*last) : std::nullopt;
    reads_index_until_ = outcome ? outcome->decided_at + kResendTime : Time{};
  }
  return now < *reads_index_until_ ? index.last_checked_commit(digest_of(alias)) : std::nullopt;
}

bool Resends::is_earlier(TxnId one, TxnId other) const {
  return std::pair(transactions_.held(one)->born, one) < std::pair(transactions_.held(other)->born, other);
}

std::optional<TxnId> Resends::better_twin(TxnId id) const {
  const HeldTxn* txn = transactions_.held(id);
  if (txn == nullptr || txn->alias.empty() || txn->notes.reported || txn->notes.twin_committed) return std::nullopt;
  // A client resends until it has a reply, so the half that it knows of is the last that it sent.
  const auto rank = [this](TxnId twin) {
    const HeldTxn& held = *transactions_.held(twin);
    return std::tuple(held.notes.reported, held.born, twin);
  };
  TxnId best = id;
  for (const TxnId twin : transactions_.with_alias(txn->alias)) {
    if (is_earlier(id, twin) && rank(twin) > rank(best)) best = twin;
  }
  return best != id ? std::optional(best) : std::nullopt;
}

bool Resends::is_redundant(TxnId id) const {
  const HeldTxn* txn = transactions_.held(id);
  if (txn == nullptr || txn->alias.empty() || txn->notes.reported) return false;
  // A commit notes only the newest few twins, and what holds for one of them holds for all before it.
  return txn->notes.twin_committed || std::ranges::any_of(transactions_.with_alias(txn->alias), [&](TxnId twin) {
           return is_earlier(id, twin) && transactions_.held(twin)->notes.twin_committed;
         });
}

void Resends::committing(TxnId id, const HeldTxn& txn) {
  if (txn.alias.empty()) return;
  if (committed_[0].size() >= kCommitsPerGeneration) committed_[1] = std::exchange(committed_[0], {});
  committed_[0][digest_of(txn.alias)] = {id, txn.born};
  for (const TxnId twin : transactions_.with_alias(txn.alias)) {
    Notes notes = transactions_.held(twin)->notes;
    if (!is_earlier(twin, id) || notes.reported || std::exchange(notes.twin_committed, true)) continue;
    record::Record record = record_of(twin, notes);
    journal_.write(record);
  }
}

}  // namespace halfmq::broker
