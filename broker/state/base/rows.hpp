// The tables of the index. Each is named by a letter, which is the first byte of its rows' keys.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <string_view>
#include <utility>

#include "storage/index/index.hpp"

namespace halfmq::broker {

// Raise this when older rows or paged slots would be misread. An index of another layout is rebuilt from the log.
inline constexpr std::uint32_t kIndexLayout = 2;

inline constexpr char kHeadRow = 'h';       // checkpoint::Head
inline constexpr char kChainRows = 'c';     // Empty, by the position of a checkpoint. Each deletes its predecessor's.
inline constexpr char kBuiltFromRow = 'b';  // Empty, by the log's start when the index was built, unless that was zero.
inline constexpr char kLacksOutcomesRow = 'm';  // Empty. The index was built without the outcomes of freed segments.
inline constexpr char kSnapshotRow = 's';       // record::Snapshot
inline constexpr char kProducerRows = 'p';      // record::Producer, by instance
inline constexpr char kHeldTxnRows = 't';       // checkpoint::HeldTransaction, by id
inline constexpr char kEntryPages = 'e';        // Entry, by queue and offset
inline constexpr char kOutcomePages = 'o';      // Outcome, by instance and sequence
inline constexpr char kTimerRows = 'd';         // checkpoint::Timer, by address
inline constexpr char kOrderingRows = 'l';      // record::OrderingEntry, by sequence
inline constexpr char kForwardPages = 'f';      // A message's next Address, by its previous one
inline constexpr char kKeyPostings = 'k';       // MessageId, by the digest of a key
inline constexpr char kLetterPostings = 'x';    // A dead letter's Address, by its topic and its origin
inline constexpr char kAttemptPostings = 'a';   // How often a message was sent back, by its group and its address
inline constexpr char kOpenWorkflowRows = 'w';  // checkpoint::OpenWorkflow, by serial
inline constexpr char kFinishedWorkflowRows = 'v';  // wire::Workflow, by id

// Tracks which rows of a table the next checkpoint has to write or delete. Most items are created and erased between
// two checkpoints, and never get a row.
template <class Key>
class UnsavedRows {
 public:
  void created(Key key) { has_row_.emplace(key, false); }
  void changed(Key key) { has_row_.emplace(key, true); }
  void erased(Key key) {
    if (const auto entry = has_row_.emplace(key, true).first; !entry->second) has_row_.erase(entry);
  }

  [[nodiscard]] std::size_t size() const { return has_row_.size(); }

  template <class Visit>
  void take(Visit visit) {
    for (const auto& entry : std::exchange(has_row_, {})) visit(entry.first);
  }

 private:
  boost::unordered_flat_map<Key, bool> has_row_;
};

template <class Row, class Visit>
void scan_rows(storage::Index& index, char table, Visit visit) {
  Row row;
  index.scan(storage::row_key(table), storage::Index::kAllRows, [&](std::string_view bytes) {
    if (!row.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      throw storage::IndexDamaged("a row of the index is not a " + std::string(row.GetTypeName()));
    }
    visit(row);
  });
}

}  // namespace halfmq::broker
