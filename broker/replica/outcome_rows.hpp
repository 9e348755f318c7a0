// The outcomes of old transactions are the only part of the state that the log may no longer hold. So a copy of a log,
// on another node or in a backup, comes with the index's rows of outcomes. These calls block.
#pragma once

#include "proto/backup.pb.h"
#include "storage/fs/position.hpp"
#include "storage/index/index.hpp"

namespace halfmq::broker {

using IndexRows = google::protobuf::RepeatedPtrField<wire::IndexRow>;

// One page of rows, from the key `from` on. Those of checkpoints up to `after` have no value. An empty page is the end.
[[nodiscard]] IndexRows read_outcomes(storage::Index& index, const std::string& from, storage::Position after = {});

// Adds another index's rows to this one.
void import_outcomes(storage::Index& index, const IndexRows& rows);

}  // namespace halfmq::broker
