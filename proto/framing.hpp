// A frame is a 32-bit big-endian length, then that many bytes of Protobuf.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>
#include "proto/limits.hpp"

namespace halfmq::wire {

// The peer does not speak the protocol. Nothing more can be read from its connection.
class MalformedFrame : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void append_frame(std::string& out, const google::protobuf::MessageLite& message);

// The tag and the length of a field that holds bytes or a message.
[[nodiscard]] std::string field_head(int number, std::size_t bytes);

// Appends the start of a frame for a delivery without content. The caller then appends `content_bytes` of content.
void append_up_to_content(std::string& out, const Delivery& delivery, std::size_t content_bytes);

// Throws MalformedFrame if `bytes` do not encode such a message.
void decode(std::string_view bytes, google::protobuf::MessageLite& message);

// Decodes all but the body into `content`, and returns the body as a part of `encoded`. Throws MalformedFrame.
[[nodiscard]] std::string_view decode_around_body(std::string_view encoded, Content& content);

// Decodes into a message that is on an arena. Throws MalformedFrame as decode() does, and also if the arena grows
// beyond what any valid request needs: two encoded bytes can take a hundred in memory.
void decode_within_limits(std::string_view bytes, google::protobuf::MessageLite& message);

// Cuts a byte stream into frames. Its buffer grows for a large frame or a busy peer, and is given back afterwards.
class FrameReader {
 public:
  static constexpr std::size_t kIdleBytes = 4 * kKiB;

  FrameReader() = default;
  // For frames that can be longer than kMaxFrameBytes.
  explicit FrameReader(std::size_t max_frame_bytes) : max_frame_bytes_(max_frame_bytes) {}

  // Where to put the next bytes; never empty. Invalidates earlier views. pop() stays allowed while a read fills it.
  // Without `read_ahead`, the buffer is no larger than needed().
  [[nodiscard]] std::span<char> space(bool read_ahead = true);
  void filled(std::size_t bytes);

  // The oldest frame, without its length, once it is whole. Throws MalformedFrame if it is longer than the limit.
  [[nodiscard]] std::optional<std::string_view> front(std::size_t limit = kMaxFrameBytes) const;
  void pop();
  // Frees a buffer that grew for one frame, once that is popped. No read may be under way.
  void release();

  // The buffer size that the oldest frame needs. Zero until its length has arrived.
  [[nodiscard]] std::size_t needed() const;
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

 private:
  // Not initialised, so that a frame takes memory only as its bytes arrive.
  std::unique_ptr<char[]> buffer_;  // NOLINT(modernize-avoid-c-arrays)
  std::size_t max_frame_bytes_ = kMaxFrameBytes;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  int small_reads_ = 0;  // Consecutive small reads.
};

}  // namespace halfmq::wire
