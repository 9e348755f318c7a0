#include "proto/framing.hpp"

#include <algorithm>
#include <boost/endian/buffers.hpp>
#include <cstring>
#include <utility>

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include "proto/limits.hpp"

namespace halfmq::wire {
namespace {

using Length = boost::endian::big_uint32_buf_t;

constexpr int kSmallReadsWhenIdle = 4;
constexpr std::size_t kMaxDecodedBytes = 40 * kMiB;
constexpr std::size_t kBusyBufferBytes = 256 * kKiB;

std::size_t length_at(const char* bytes) {
  Length length{};
  std::memcpy(&length, bytes, sizeof length);
  return length.value();
}

// Hands out bytes a little at a time, and ends early once the arena has grown too large.
class MeteredInput final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  MeteredInput(std::string_view bytes, const google::protobuf::Arena& arena)
      : input_(bytes.data(), static_cast<int>(bytes.size()), 64 * kKiB), arena_(arena) {}

  [[nodiscard]] bool is_over() const { return arena_.SpaceAllocated() > kMaxDecodedBytes; }

  bool Next(const void** data, int* size) override { return !is_over() && input_.Next(data, size); }
  void BackUp(int count) override { input_.BackUp(count); }
  bool Skip(int count) override { return input_.Skip(count); }
  [[nodiscard]] std::int64_t ByteCount() const override { return input_.ByteCount(); }

 private:
  google::protobuf::io::ArrayInputStream input_;
  const google::protobuf::Arena& arena_;
};

}  // namespace

std::string field_head(int number, std::size_t bytes) {
  using google::protobuf::io::CodedOutputStream;
  constexpr std::uint32_t kLengthDelimited = 2;
  std::array<std::uint8_t, 10> head{};
  std::uint8_t* end =
      CodedOutputStream::WriteTagToArray(static_cast<std::uint32_t>(number) << 3U | kLengthDelimited, head.data());
  return {head.data(), CodedOutputStream::WriteVarint32ToArray(static_cast<std::uint32_t>(bytes), end)};
}

void append_up_to_content(std::string& out, const Delivery& delivery, std::size_t content_bytes) {
  const std::string inner_head = field_head(Delivery::kContentFieldNumber, content_bytes);
  const std::size_t inner = delivery.ByteSizeLong() + inner_head.size() + content_bytes;
  const std::string outer_head = field_head(Response::kDeliveryFieldNumber, inner);
  const Length length(static_cast<std::uint32_t>(outer_head.size() + inner));
  out.append(reinterpret_cast<const char*>(&length), sizeof length).append(outer_head);
  std::ignore = delivery.AppendToString(&out);
  out += inner_head;
}

void append_frame(std::string& out, const google::protobuf::MessageLite& message) {
  const std::size_t size = message.ByteSizeLong();
  const std::size_t start = out.size();
  const Length length(static_cast<std::uint32_t>(size));
  out.resize(start + sizeof length + size);
  std::memcpy(&out[start], &length, sizeof length);
  std::ignore = message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(&out[start + sizeof length]));
}

void decode(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw MalformedFrame("malformed frame: not a " + std::string(message.GetTypeName()));
  }
}

std::string_view decode_around_body(std::string_view encoded, Content& content) {
  // An encoder puts the body first.
  constexpr std::uint32_t kBodyTag = Content::kBodyFieldNumber << 3U | 2U;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(encoded.data()),
                                               static_cast<int>(encoded.size()));
  std::uint32_t size = 0;
  if (input.ReadTag() == kBodyTag && input.ReadVarint32(&size))
    encoded.remove_prefix(static_cast<std::size_t>(input.CurrentPosition()));
  decode(encoded.substr(size), content);
  return encoded.substr(0, size);
}

void decode_within_limits(std::string_view bytes, google::protobuf::MessageLite& message) {
  MeteredInput input(bytes, *message.GetArena());
  const bool parsed = message.ParseFromZeroCopyStream(&input);
  if (input.is_over()) throw MalformedFrame("malformed frame: it has more fields than any request may have");
  if (!parsed) throw MalformedFrame("malformed frame: not a " + std::string(message.GetTypeName()));
}

std::span<char> FrameReader::space(bool read_ahead) {
  const std::size_t unread = end_ - begin_;
  std::size_t wanted = capacity_;
  if (!read_ahead || capacity_ > kBusyBufferBytes || small_reads_ >= kSmallReadsWhenIdle) {
    wanted = 0;
  } else if (end_ == capacity_) {
    wanted = std::min(2 * capacity_, kBusyBufferBytes);
  }
  wanted = std::max({wanted, kIdleBytes, std::min(needed(), sizeof(Length) + max_frame_bytes_), unread + 1});
  if (wanted != capacity_) {
    auto buffer = std::make_unique_for_overwrite<char[]>(wanted);  // NOLINT(modernize-avoid-c-arrays)
    std::copy_n(buffer_.get() + begin_, unread, buffer.get());
    buffer_ = std::move(buffer);
    capacity_ = wanted;
  } else if (begin_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + begin_, unread);
  }
  begin_ = 0;
  end_ = unread;
  return {buffer_.get() + end_, capacity_ - end_};
}

void FrameReader::filled(std::size_t bytes) {
  end_ += bytes;
  small_reads_ = end_ < kIdleBytes ? std::min(small_reads_ + 1, kSmallReadsWhenIdle) : 0;
}

void FrameReader::release() {
  if (begin_ == end_ && capacity_ > kBusyBufferBytes) *this = {};
}

std::size_t FrameReader::needed() const {
  return end_ - begin_ < sizeof(Length) ? 0 : sizeof(Length) + length_at(&buffer_[begin_]);
}

std::optional<std::string_view> FrameReader::front(std::size_t limit) const {
  if (end_ - begin_ < sizeof(Length)) return std::nullopt;
  const std::size_t size = length_at(&buffer_[begin_]);
  if (size > limit) {
    throw MalformedFrame("malformed frame: it announces " + std::to_string(size) + " bytes; the limit is " +
                         std::to_string(limit));
  }
  if (end_ - begin_ < sizeof(Length) + size) return std::nullopt;
  return std::string_view(buffer_.get() + begin_ + sizeof(Length), size);
}

void FrameReader::pop() { begin_ += sizeof(Length) + length_at(&buffer_[begin_]); }

}  // namespace halfmq::wire
