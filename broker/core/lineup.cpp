#include "broker/core/lineup.hpp"

#include "broker/core/schedule.hpp"

namespace halfmq::broker {

bool Lineup::is_taken(Digest key) const {
  const auto first = lines_.lower_bound({key, Turn{}});
  return first != lines_.end() && first->first == key;
}

const std::vector<Pending>* Lineup::next() const {
  return ready_.empty() ? nullptr : &parties_.at(*ready_.begin()).messages;
}

void Lineup::join(Address ticket, std::vector<Digest> keys, Turn turn) {
  std::erase(keys, Digest{});
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  unsaved_.created(turn);
  enter(turn, {.ticket = ticket, .keys = std::move(keys)});
}

void Lineup::enter(Turn turn, Party party) {
  for (const Digest key : party.keys) {
    const auto first = lines_.lower_bound({key, Turn{}});
    if (first != lines_.end() && first->first == key) {
      // Only one that is restated can come before others.
      ++(first->second < turn ? party : parties_.at(first->second)).behind;
      if (turn < first->second) ready_.erase(first->second);
    }
    lines_.emplace(key, turn);
  }
  if (party.behind == 0 && !party.messages.empty()) ready_.insert(turn);
  waiting_messages_ += party.messages.size();
  turns_[party.ticket] = turn;
  parties_.emplace_hint(parties_.end(), turn, std::move(party));
}

void Lineup::wait(Address ticket, std::vector<Pending> messages, Turn turn) {
  if (!has(ticket)) {
    std::vector<Digest> keys(messages.size());
    std::ranges::transform(messages, keys.begin(), &Pending::ordering);
    join(ticket, std::move(keys), turn);
  }
  turn = turns_.at(ticket);
  Party& party = parties_.at(turn);
  turns_.erase(ticket);
  party.ticket = messages.front().address;
  turns_[party.ticket] = turn;
  waiting_messages_ += messages.size();
  party.messages = std::move(messages);
  if (party.behind == 0) ready_.insert(turn);
  unsaved_.changed(turn);
}

void Lineup::leave(Address ticket) {
  const Turn* found = parties_.empty() ? nullptr : turns_.find(ticket);
  if (found == nullptr) return;
  const Turn turn = *found;
  const Party party = std::move(parties_.extract(turn).mapped());
  turns_.erase(ticket);
  ready_.erase(turn);
  waiting_messages_ -= party.messages.size();
  unsaved_.erased(turn);

  for (const Digest key : party.keys) {
    lines_.erase({key, turn});
    const auto first = lines_.lower_bound({key, Turn{}});
    if (first == lines_.end() || first->first != key || first->second < turn) continue;
    Party& successor = parties_.at(first->second);
    if (--successor.behind == 0 && !successor.messages.empty()) ready_.insert(first->second);
  }
}

void Lineup::describe(Address ticket, record::Party& out) const {
  const Turn turn = turns_.at(ticket);
  const Party& party = parties_.at(turn);
  out.set_turn(raw(turn));
  out.set_ticket(raw(ticket));
  for (const Digest key : party.keys) out.add_keys(raw(key));
  for (const Pending& message : party.messages) *out.add_messages() = to_row(message);
}

void Lineup::restate(const record::Party& party) {
  leave(Address{party.ticket()});
  enter(party);
  unsaved_.changed(Turn{party.turn()});
}

void Lineup::enter(const record::Party& row) {
  Party party{.ticket = Address{row.ticket()}};
  for (const std::uint64_t key : row.keys()) party.keys.push_back(Digest{key});
  for (const auto& message : row.messages()) party.messages.push_back(from_row(message));
  enter(Turn{row.turn()}, std::move(party));
}

std::vector<Address> Lineup::waiting() const {
  std::vector<Address> addresses;
  for (const auto& [turn, party] : parties_) {
    if (!party.messages.empty()) addresses.push_back(party.ticket);
  }
  return addresses;
}

void Lineup::save(storage::RowChanges& changes) {
  unsaved_.take([&](Turn turn) {
    auto& change = changes.emplace_back();
    change.key = storage::row_key(kPartyRows, {raw(turn)});
    const auto party = parties_.find(turn);
    if (party == parties_.end()) return;
    record::Party row;
    describe(party->second.ticket, row);
    change.value = row.SerializeAsString();
  });
}

void Lineup::load(storage::Index& index) {
  scan_rows<record::Party>(index, kPartyRows, [this](const record::Party& row) { enter(row); });
}

}  // namespace halfmq::broker
