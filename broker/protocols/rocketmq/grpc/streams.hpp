#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "broker/engine/budget.hpp"
#include "proto/limits.hpp"

struct nghttp2_session;

namespace halfmq::broker::rocketmq::grpc {

enum class StreamId : std::int32_t {};

// gRPC's own statuses, which end a call. A refusal by the service is in a response, and its call ends with `ok`.
enum class CallStatus : std::uint8_t { ok = 0, unimplemented = 12, internal = 13, unavailable = 14 };

// The headers of a call that HalfMQ reads. Each is cut to a kibibyte.
struct Metadata {
  std::string path;
  std::string client;
  std::string language;
  std::string authorization;
  std::string date;
  std::string timeout;
};

// gRPC over HTTP/2 for one connection, by libnghttp2: bytes go in and out, and whole messages come and go by stream.
// It calls nothing of its owner's, so no exception unwinds through the library.
//
// What is received counts against the input pool. A stream has a small window, so a larger message stops until its
// owner has admitted it. That holds up no other stream.
class Streams {
 public:
  static constexpr std::size_t kMaxStreams = 1024;
  static constexpr std::size_t kMaxMessageBytes = wire::kMaxBodyBytes + 256 * wire::kKiB;

  struct Event {
    enum class Kind : std::uint8_t {
      message,      // See front().
      too_large,    // The stream's further input is dropped.
      half_closed,  // The client will send no more.
      answered,     // All that was written to the stream has been given out, with its end.
      lost,         // The stream has ended before that.
    };
    Kind kind{};
    StreamId stream{};
  };

  explicit Streams(const Pool& input);
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams();

  // ---- The socket's side. Both throw wire::MalformedFrame if the connection cannot go on. ----

  void receive(std::string_view bytes);
  // Appends what is ready to be sent, until `out` has about `limit` bytes.
  void give_out(std::string& out, std::size_t limit);
  // False while the client leaves too many frames unread.
  [[nodiscard]] bool wants_input() const;
  // Whether either side has ended the connection, and nothing is left to send.
  [[nodiscard]] bool is_over() const;
  // Tells the client to open no more streams.
  void go_away();

  // ---- Input ----

  [[nodiscard]] std::optional<Event> take_event();
  // Both are null once the stream has been finished or lost.
  [[nodiscard]] const Metadata* metadata(StreamId id) const;
  [[nodiscard]] const std::string* front(StreamId id) const;
  void pop(StreamId id);

  // The memory that the first message which has stopped needs, and letting that message go on.
  [[nodiscard]] std::optional<std::size_t> awaits_admission() const;
  void admit();
  // Whether an admitted message is still arriving.
  [[nodiscard]] bool is_receiving() const;

  // ---- Output. Both do nothing once the stream has been finished or lost. ----

  // `frames` are one or more messages, each behind its prefix.
  void write(StreamId id, std::string frames);
  void finish(StreamId id, CallStatus status = CallStatus::ok, std::string_view reason = {});
  void finish_all(CallStatus status, std::string_view reason);
  [[nodiscard]] std::size_t unsent_bytes() const { return unsent_bytes_; }

 private:
  struct Stream;
  struct Callbacks;

  [[nodiscard]] Stream* find(StreamId id) const;
  [[nodiscard]] Stream* find_open(StreamId id) const;
  void take_data(StreamId id, Stream& stream, std::string_view data);
  void begin_message(StreamId id, Stream& stream);
  void drop_input(StreamId id, Stream& stream);
  void charge(Stream& stream);
  void start_response(StreamId id, Stream& stream);
  void closed(StreamId id);

  const Pool& input_;
  std::map<StreamId, std::unique_ptr<Stream>> streams_;
  std::deque<Event> events_;
  std::set<StreamId> unadmitted_;
  std::size_t charged_bytes_ = 0;
  std::size_t unsent_bytes_ = 0;
  nghttp2_session* session_ = nullptr;
};

// Appends a message behind gRPC's prefix: a byte that says it is not compressed, and its length.
void append_message(std::string& frames, const google::protobuf::MessageLite& message);

}  // namespace halfmq::broker::rocketmq::grpc
