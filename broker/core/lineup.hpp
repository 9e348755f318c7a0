#pragma once

#include <map>
#include <set>
#include <vector>

#include "broker/core/rows.hpp"
#include "broker/core/sharded_map.hpp"
#include "broker/core/types.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker {

// Makes messages that share an ordering key visible in the order in which they were stored.
//
// A transaction with such keys is a party. It takes a turn when it is stored, and stands in the line of each of its
// keys until it is visible or rolled back. Turns are one order for all lines, so no two parties can wait for each
// other. A party is named by a ticket: the address of its first half message, or once it waits, of its first pending
// one.
class Lineup {
 public:
  [[nodiscard]] bool has(Address ticket) const { return turns_.find(ticket) != nullptr; }
  [[nodiscard]] bool is_taken(Digest key) const;
  // Whether an earlier party stands in one of its lines. It must be here.
  [[nodiscard]] bool is_behind(Address ticket) const { return parties_.at(turns_.at(ticket)).behind > 0; }

  // The messages of the first committed party that is behind no other. Null if there is none.
  [[nodiscard]] const std::vector<Pending>* next() const;
  [[nodiscard]] std::size_t waiting_messages() const { return waiting_messages_; }

  // An open transaction takes its turn, which is the position of the record that says so.
  void join(Address ticket, std::vector<Digest> keys, storage::Position turn);
  // A committed one has to wait. If it has no turn under `ticket`, it takes one now.
  void wait(Address ticket, std::vector<Pending> messages, storage::Position turn);
  // Does nothing for a ticket that is not here.
  void leave(Address ticket);

  // The party must be here. restate() puts it in place of any that has its ticket.
  void describe(Address ticket, record::Party& out) const;
  void restate(const record::Party& party);
  // The tickets of the committed parties.
  [[nodiscard]] std::vector<Address> waiting() const;

  // Adds the rows that changed since the last call. load() reads them back; it blocks.
  void save(storage::RowChanges& changes);
  void load(storage::Index& index);
  [[nodiscard]] std::size_t unsaved_rows() const { return unsaved_.size(); }

 private:
  using Turn = storage::Position;

  struct Party {
    Address ticket{};
    std::vector<Digest> keys;
    std::vector<Pending> messages;  // None until it is committed.
    std::size_t behind = 0;         // In how many lines it is not the first.
  };

  void enter(Turn turn, Party party);
  void enter(const record::Party& row);

  std::map<Turn, Party> parties_;
  ShardedMap<Address, Turn> turns_;
  std::set<std::pair<Digest, Turn>> lines_;
  std::set<Turn> ready_;
  std::size_t waiting_messages_ = 0;
  UnsavedRows<Turn> unsaved_;
};

}  // namespace halfmq::broker
