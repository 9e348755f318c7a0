// Converts between a batch of the log and its description in a frame.
#pragma once

#include "proto/backup.pb.h"
#include "storage/log/batch.hpp"

namespace halfmq::backup {

inline void describe(const storage::Batch& batch, wire::Batch& out) {
  out.set_position(raw(batch.position));
  out.set_opens_segment(batch.opens_segment);
  out.set_format(batch.format);
  out.set_record_bytes(batch.records->size());
  out.set_index(batch.entry.id.index);
  out.set_term(batch.entry.id.term);
  out.set_commit(batch.entry.commit);
  out.set_member(batch.entry.member);
  out.set_change(batch.entry.change);
}

[[nodiscard]] inline storage::Batch batch_of(const wire::Batch& described, std::string_view records) {
  return {storage::Position{described.position()},
          described.opens_segment(),
          described.format(),
          {{described.index(), described.term()}, described.commit(), described.member(), described.change()},
          std::make_shared<const std::string>(records)};
}

}  // namespace halfmq::backup
