#include "broker/replica/outcome_rows.hpp"

#include "backup/files.hpp"
#include "broker/replica/index_gc.hpp"
#include "broker/state/base/rows.hpp"

namespace halfmq::broker {

IndexRows read_outcomes(storage::Index& index, const std::string& from, storage::Position after) {
  const std::string table = storage::row_key(kOutcomePages);
  IndexRows rows;
  for (const std::string& key : index.keys(from.starts_with(table) ? from : table, backup::kRowsPerPage)) {
    wire::IndexRow& row = *rows.Add();
    row.set_key(key);
    if (checkpoint_of_row(key) > after) row.set_value(index.get(key).value_or(""));
  }
  return rows;
}

void import_outcomes(storage::Index& index, const IndexRows& rows) {
  storage::RowChanges changes;
  for (const wire::IndexRow& row : rows) {
    if (!row.key().starts_with(kOutcomePages) || row.key().size() <= sizeof(std::uint64_t) || row.value().empty())
      continue;
    // A key ends with the position of a checkpoint, which is a multiple of 8. This index's own checkpoint at that
    // position must not overwrite the row.
    std::string key = row.key();
    if (static_cast<unsigned char>(key.back()) % 8 != 7) ++key.back();
    changes.push_back({std::move(key), row.value()});
  }
  index.write(changes);
}

}  // namespace halfmq::broker
