#pragma once

#include <map>
#include <set>
#include <vector>

#include "broker/state/base/rows.hpp"
#include "broker/state/base/sharded_map.hpp"
#include "broker/state/base/types.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker {

// Makes messages that share an ordering key visible in the order in which they were stored.
//
// A transaction with such keys is a queued. It takes a sequence when it is stored, and stands in the line of each of
// its keys until it is visible or rolled back. Turns are one order for all lines, so no two ordering_entries can wait
// for each other. A queued is named by a entry_id: the address of its first half message, or once it waits, of its
// first pending one.
class OrderingQueue {
 public:
  [[nodiscard]] bool has(Address entry_id) const { return sequences_.find(entry_id) != nullptr; }
  [[nodiscard]] bool is_taken(Digest key) const;
  // Whether an earlier queued stands in one of its lines. It must be here.
  [[nodiscard]] bool is_behind(Address entry_id) const { return entries_.at(sequences_.at(entry_id)).behind > 0; }

  // The messages of the first committed queued that is behind no other. Null if there is none.
  [[nodiscard]] const std::vector<Pending>* next() const;
  [[nodiscard]] std::size_t waiting_messages() const { return waiting_messages_; }

  // An open transaction takes its sequence, which is the position of the record that says so.
  void join(Address entry_id, std::vector<Digest> keys, storage::Position sequence);
  // A committed one has to wait. If it has no sequence under `entry_id`, it takes one now.
  void wait(Address entry_id, std::vector<Pending> messages, storage::Position sequence);
  // Does nothing for a entry_id that is not here.
  void leave(Address entry_id);

  // The queued must be here. snapshot() puts it in place of any that has its entry_id.
  void describe(Address entry_id, record::OrderingEntry& out) const;
  void replace(const record::OrderingEntry& queued);
  // The ids of the committed ordering_entries.
  [[nodiscard]] std::vector<Address> waiting() const;

  // Adds the rows that changed since the last call. load() reads them back; it blocks.
  void save(storage::RowChanges& changes);
  void load(storage::Index& index);
  [[nodiscard]] std::size_t unsaved_rows() const { return unsaved_.size(); }

 private:
  using Sequence = storage::Position;

  struct OrderingEntry {
    Address entry_id{};
    std::vector<Digest> keys;
    std::vector<Pending> messages;  // None until it is committed.
    std::size_t behind = 0;         // In how many lines it is not the first.
  };

  void enter(Sequence sequence, OrderingEntry queued);
  void enter(const record::OrderingEntry& row);

  std::map<Sequence, OrderingEntry> entries_;
  ShardedMap<Address, Sequence> sequences_;
  std::set<std::pair<Digest, Sequence>> lines_;
  std::set<Sequence> ready_;
  std::size_t waiting_messages_ = 0;
  UnsavedRows<Sequence> unsaved_;
};

}  // namespace halfmq::broker
