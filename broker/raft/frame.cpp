#include "broker/raft/frame.hpp"

#include "backup/batch_fields.hpp"
#include "broker/raft/binding/binding.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

struct Prefix {
  storage::U32 checksum;
  storage::U32 head_bytes;
};

void require(bool holds, const char* what) {
  if (!holds) throw wire::MalformedFrame(std::string("malformed frame: ") + what);
}

}  // namespace

EncodedFrame encode(PeerFrame frame) {
  EncodedFrame parts(1);
  for (const storage::Batch& batch : frame.batches) {
    backup::describe(batch, *frame.head.add_batches());
    parts.push_back(batch.records);
  }
  using Length = boost::endian::big_uint32_t;
  std::string head(sizeof(Length) + sizeof(Prefix), '\0');
  std::ignore = frame.head.AppendToString(&head);
  const auto prefix = std::span(head).subspan(sizeof(Length));
  std::size_t length = prefix.size();
  const auto head_bytes = static_cast<std::uint32_t>(length - sizeof(Prefix));
  storage::store(Prefix{0, head_bytes}, prefix);

  std::uint32_t checksum = storage::crc32c(std::string_view(head).substr(sizeof(Length) + sizeof(storage::U32)));
  for (const storage::Batch& batch : frame.batches) {
    checksum = storage::crc32c(*batch.records, checksum);
    length += batch.records->size();
  }
  storage::store(Prefix{checksum, head_bytes}, prefix);
  storage::store(Length(static_cast<std::uint32_t>(length)), head);
  parts.front() = std::make_shared<const std::string>(std::move(head));
  return parts;
}

PeerFrame decode_peer_frame(std::string_view bytes) {
  const auto take = [&](std::uint64_t size) {
    require(size <= bytes.size(), "it is shorter than its parts");
    return std::exchange(bytes, bytes.substr(size)).substr(0, size);
  };
  const std::uint32_t checksum = storage::load<storage::U32>(take(sizeof(storage::U32)));
  require(checksum == storage::crc32c(bytes), "its checksum is wrong");
  PeerFrame frame;
  wire::decode(take(storage::load<storage::U32>(take(sizeof(storage::U32)))), frame.head);

  for (const wire::Batch& described : frame.head.batches()) {
    const storage::Batch batch = backup::batch_of(described, take(described.record_bytes()));
    require(storage::are_whole_records(*batch.records), "a record reaches past its batch");
    require(batch.format >= 1 && batch.format <= storage::kFormatVersion, "a batch has an unknown format");
    require(batch.entry.change <= raw(raft::Change::remove), "a batch has an unknown change of members");
    require(frame.batches.empty() || frame.batches.back().end() == batch.position, "its batches leave a gap");
    frame.batches.push_back(batch);
  }
  frame.head.clear_batches();
  return frame;
}

}  // namespace halfmq::broker
