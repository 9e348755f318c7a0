#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "broker/state/base/rows.hpp"
#include "broker/state/base/sharded_map.hpp"
#include "broker/state/base/types.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker {

// Makes messages that share an ordering key visible in the order in which they were stored.
//
// A transaction with ordering keys has one entry here. The entry gets a sequence number when the transaction is stored,
// and waits in the line of each of its keys until the transaction is visible or rolled back. All lines are ordered by
// the same sequence, so no two entries can wait for each other. An entry's id is the address of its first half message
// or, once it is committed and waiting, of its first pending message.
class OrderingQueue {
 public:
  [[nodiscard]] bool has(Address entry_id) const { return sequences_.find(entry_id) != nullptr; }
  // Whether any entry is in the line of this key.
  [[nodiscard]] bool is_taken(Digest key) const;
  // Whether an earlier entry is in one of this entry's lines. The entry must exist.
  [[nodiscard]] bool is_behind(Address entry_id) const { return entries_.at(sequences_.at(entry_id)).behind > 0; }

  // The id of the open transaction's entry that this entry waits for, directly or behind others. Nothing if it is about
  // to be released. The entry must exist.
  [[nodiscard]] std::optional<Address> holder_of(Address entry_id) const;

  // The messages of the earliest committed entry that is behind no other. Null if there is none.
  [[nodiscard]] const std::vector<Pending>* next() const;
  [[nodiscard]] std::size_t waiting_messages() const { return waiting_messages_; }

  // Adds an entry for an open transaction. `sequence` is the log position of the record that stores it.
  void join(Address entry_id, std::vector<Digest> keys, storage::Position sequence);
  // Makes a committed transaction's messages wait for their turn. Creates the entry at `sequence` if it is missing.
  void wait(Address entry_id, std::vector<Pending> messages, storage::Position sequence);
  // Does nothing if there is no such entry.
  void leave(Address entry_id);

  // describe() encodes an entry, which must exist. replace() adds an encoded entry, in place of any with the same id.
  void describe(Address entry_id, record::OrderingEntry& out) const;
  void replace(const record::OrderingEntry& queued);
  // The ids of the committed entries.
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
    std::size_t behind = 0;         // The number of lines in which this entry is not the first.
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
