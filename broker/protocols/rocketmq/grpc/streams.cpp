#include "broker/protocols/rocketmq/grpc/streams.hpp"

#include <fmt/format.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <vector>

#include "broker/protocols/rocketmq/codec/bytes.hpp"
#include "proto/framing.hpp"
#include "storage/fs/position.hpp"

namespace halfmq::broker::rocketmq::grpc {
namespace {

constexpr std::size_t kPrefixBytes = 5;
constexpr std::size_t kStreamWindow = 16 * wire::kKiB;
constexpr std::int32_t kConnectionWindow = 8 * wire::kMiB;
// A message is in memory twice: as received, and decoded.
constexpr std::size_t kCopiesOfMessage = 2;
// While the input pool is full, a connection that holds more than this has its further calls refused.
constexpr std::size_t kOwnInputBytes = 256 * wire::kKiB;
constexpr std::size_t kMaxQueuedFrames = 4 * Streams::kMaxStreams;

// The library copies both texts, and does not change them.
nghttp2_nv header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(
        const_cast<char*>(text.data()));  // NOLINT(cppcoreguidelines-pro-type-const-cast)
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

std::string_view text_at(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

[[noreturn]] void throw_malformed(ssize_t error) {
  throw wire::MalformedFrame(fmt::format("malformed HTTP/2: {}", nghttp2_strerror(static_cast<int>(error))));
}

}  // namespace

struct Streams::Stream {
  explicit Stream(const Pool& input) : charge(input) {}

  Metadata metadata;
  std::string prefix;        // Of the message that is arriving.
  std::string partial;       // What has arrived of that message.
  std::size_t expected = 0;  // Its length.
  bool is_admitted = false;
  std::vector<std::string> messages;  // Whole ones, oldest first.
  std::size_t message_bytes = 0;
  bool drops_input = false;
  Pool::Charge charge;

  std::string output;
  std::size_t given_out = 0;
  bool has_responded = false;
  bool is_answered = false;
  std::optional<CallStatus> status;
  std::string reason;
};

// What the library calls. None of it throws.
struct Streams::Callbacks {
  static Streams& self(void* streams) { return *static_cast<Streams*>(streams); }

  static int on_begin_headers(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* streams) {
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST)
      self(streams).streams_[StreamId{frame->hd.stream_id}] = std::make_unique<Stream>(self(streams).input_);
    return 0;
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const std::uint8_t* name,
                       std::size_t name_size, const std::uint8_t* value, std::size_t value_size, std::uint8_t /*flags*/,
                       void* streams) {
    static constexpr auto kFields = std::to_array<std::pair<std::string_view, std::string Metadata::*>>(
        {{":path", &Metadata::path},
         {"x-mq-client-id", &Metadata::client},
         {"x-mq-language", &Metadata::language},
         {"authorization", &Metadata::authorization},
         {"x-mq-date-time", &Metadata::date},
         {"grpc-timeout", &Metadata::timeout}});
    Stream* stream = self(streams).find(StreamId{frame->hd.stream_id});
    if (stream == nullptr || frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    for (const auto& [known, field] : kFields) {
      // Go repeats every header when it retries a call, and only the first of each belong together.
      if (text_at(name, name_size) == known && (stream->metadata.*field).empty())
        stream->metadata.*field = text_at(value, std::min(value_size, wire::kKiB));
    }
    return 0;
  }

  static int on_data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id, const std::uint8_t* data,
                     std::size_t size, void* streams) {
    nghttp2_session_consume_connection(session, size);
    if (Stream* stream = self(streams).find(StreamId{id}))
      self(streams).take_data(StreamId{id}, *stream, text_at(data, size));
    return 0;
  }

  static bool ends_stream(const nghttp2_frame& frame) {
    return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
           (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  static int on_received(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* streams) {
    const StreamId id{frame->hd.stream_id};
    if (Stream* stream = frame->hd.type == NGHTTP2_HEADERS ? self(streams).find(id) : nullptr)
      self(streams).charge(*stream);
    if (ends_stream(*frame)) self(streams).events_.push_back({Event::Kind::half_closed, id});
    return 0;
  }

  static int on_sent(nghttp2_session* session, const nghttp2_frame* frame, void* streams) {
    const StreamId id{frame->hd.stream_id};
    Stream* stream = ends_stream(*frame) ? self(streams).find(id) : nullptr;
    if (stream == nullptr) return 0;
    stream->is_answered = true;
    self(streams).events_.push_back({Event::Kind::answered, id});
    // A client that is stuck in the middle of a message is told to stop.
    if (!stream->prefix.empty() && nghttp2_session_get_stream_remote_close(session, raw(id)) == 0)
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, raw(id), NGHTTP2_NO_ERROR);
    return 0;
  }

  static int on_close(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t /*error*/, void* streams) {
    self(streams).closed(StreamId{id});
    return 0;
  }

  static ssize_t read_output(nghttp2_session* session, std::int32_t id, std::uint8_t* buffer, std::size_t room,
                             std::uint32_t* flags, nghttp2_data_source* /*source*/, void* streams) {
    Stream& stream = *self(streams).find(StreamId{id});
    const std::size_t size = stream.output.copy(reinterpret_cast<char*>(buffer), room, stream.given_out);
    self(streams).unsent_bytes_ -= size;
    stream.given_out += size;
    if (stream.given_out < stream.output.size()) return static_cast<ssize_t>(size);
    std::string().swap(stream.output);
    stream.given_out = 0;
    if (!stream.status) return size > 0 ? static_cast<ssize_t>(size) : ssize_t{NGHTTP2_ERR_DEFERRED};

    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    const std::string status = std::to_string(raw(*stream.status));
    const std::array trailers{header("grpc-status", status), header("grpc-message", stream.reason)};
    nghttp2_submit_trailer(session, id, trailers.data(), stream.reason.empty() ? 1 : 2);
    return static_cast<ssize_t>(size);
  }
};

Streams::Streams(const Pool& input) : input_(input) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::on_begin_headers);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::on_data);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::on_received);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, Callbacks::on_sent);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::on_close);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  // Every call that times out during a stall of the disk is reset, and that must not end its connection.
  nghttp2_option_set_stream_reset_rate_limit(options, 100 * kMaxStreams, 10 * kMaxStreams);
  const int error = nghttp2_session_server_new2(&session_, callbacks, this, options);
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);
  if (error != 0) throw std::bad_alloc();

  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams}, {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow}}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

Streams::~Streams() { nghttp2_session_del(session_); }

void Streams::receive(std::string_view bytes) {
  const ssize_t result =
      nghttp2_session_mem_recv(session_, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (result < 0) throw_malformed(result);
}

void Streams::give_out(std::string& out, std::size_t limit) {
  while (out.size() < limit) {
    const std::uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
    if (size < 0) throw_malformed(size);
    if (size == 0) return;
    out += text_at(bytes, static_cast<std::size_t>(size));
  }
}

bool Streams::wants_input() const { return nghttp2_session_get_outbound_queue_size(session_) < kMaxQueuedFrames; }

bool Streams::is_over() const {
  return nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0;
}

void Streams::go_away() {
  nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(session_),
                        NGHTTP2_NO_ERROR, nullptr, 0);
}

void Streams::take_data(StreamId id, Stream& stream, std::string_view data) {
  if (!stream.drops_input && !stream.is_admitted && !stream.has_responded && input_.is_full() &&
      charged_bytes_ > kOwnInputBytes) {
    stream.status = CallStatus::unavailable;
    nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, raw(id), NGHTTP2_REFUSED_STREAM);
    return drop_input(id, stream);
  }
  const auto fill = [&](std::string& part, std::size_t size) {
    const std::size_t taken = std::min(size - part.size(), data.size());
    part += data.substr(0, taken);
    data.remove_prefix(taken);
    return part.size() == size;
  };
  while (!data.empty() && !stream.drops_input) {
    if (stream.prefix.size() < kPrefixBytes) {
      if (!fill(stream.prefix, kPrefixBytes)) break;
      begin_message(id, stream);
    }
    if (stream.drops_input || !fill(stream.partial, stream.expected)) break;
    stream.message_bytes += stream.expected + sizeof(std::string);
    stream.messages.push_back(std::exchange(stream.partial, {}));
    stream.prefix.clear();
    stream.is_admitted = false;
    unadmitted_.erase(id);
    events_.push_back({Event::Kind::message, id});
  }
  charge(stream);
}

void Streams::begin_message(StreamId id, Stream& stream) {
  ByteReader prefix(stream.prefix);
  if (prefix.get<std::uint8_t>() != 0)
    return finish(id, CallStatus::unimplemented, "HalfMQ takes no compressed gRPC messages");
  stream.expected = prefix.get<std::uint32_t>();
  if (stream.expected > kMaxMessageBytes) {
    events_.push_back({Event::Kind::too_large, id});
    return drop_input(id, stream);
  }
  // The library widens a window only once half of it is used up, so only half is certain to be open.
  if (kPrefixBytes + stream.expected > kStreamWindow / 2) unadmitted_.insert(id);
}

void Streams::drop_input(StreamId id, Stream& stream) {
  stream.drops_input = true;
  stream.is_admitted = false;
  std::string().swap(stream.partial);
  stream.messages.clear();
  stream.message_bytes = 0;
  unadmitted_.erase(id);
  charge(stream);
}

void Streams::charge(Stream& stream) {
  const Metadata& head = stream.metadata;
  const std::size_t bytes = sizeof stream + head.path.size() + head.client.size() + head.language.size() +
                            head.authorization.size() + head.date.size() + head.timeout.size() +
                            kCopiesOfMessage * (stream.message_bytes + (stream.is_admitted ? stream.expected : 0)) +
                            (stream.is_admitted ? 0 : stream.partial.size());
  charged_bytes_ += bytes - stream.charge.bytes();
  stream.charge.set(bytes);
}

std::optional<Streams::Event> Streams::take_event() {
  if (events_.empty()) return std::nullopt;
  const Event event = events_.front();
  events_.pop_front();
  return event;
}

const Metadata* Streams::metadata(StreamId id) const {
  const Stream* stream = find_open(id);
  return stream != nullptr ? &stream->metadata : nullptr;
}

const std::string* Streams::front(StreamId id) const {
  const Stream* stream = find_open(id);
  return stream != nullptr && !stream->messages.empty() ? &stream->messages.front() : nullptr;
}

void Streams::pop(StreamId id) {
  if (front(id) == nullptr) return;
  Stream& stream = *find(id);
  const std::size_t size = stream.messages.front().size();
  stream.messages.erase(stream.messages.begin());
  stream.message_bytes -= size + sizeof(std::string);
  charge(stream);
  if (nghttp2_session_get_stream_remote_close(session_, raw(id)) == 0)
    nghttp2_session_consume_stream(session_, raw(id), kPrefixBytes + size);
}

std::optional<std::size_t> Streams::awaits_admission() const {
  if (unadmitted_.empty()) return std::nullopt;
  return kCopiesOfMessage * find(*unadmitted_.begin())->expected;
}

void Streams::admit() {
  const StreamId id = unadmitted_.extract(unadmitted_.begin()).value();
  Stream& stream = *find(id);
  stream.is_admitted = true;
  stream.partial.reserve(stream.expected);
  charge(stream);
  // The margin covers earlier messages, and a window that shrinks when the client acknowledges our settings.
  const auto window = static_cast<std::int32_t>(2 * stream.expected + NGHTTP2_INITIAL_WINDOW_SIZE);
  if (window > nghttp2_session_get_stream_effective_local_window_size(session_, raw(id)))
    nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, raw(id), window);
}

bool Streams::is_receiving() const {
  return std::ranges::any_of(streams_, [](const auto& stream) { return stream.second->is_admitted; });
}

void Streams::write(StreamId id, std::string frames) {
  Stream* stream = find_open(id);
  if (stream == nullptr) return;
  unsent_bytes_ += frames.size();
  stream->output = stream->output.empty()
                       ? std::move(frames)
                       : std::move(stream->output).substr(std::exchange(stream->given_out, 0)) + frames;
  start_response(id, *stream);
}

void Streams::finish(StreamId id, CallStatus status, std::string_view reason) {
  Stream* stream = find_open(id);
  if (stream == nullptr) return;
  stream->status = status;
  stream->reason = reason;
  drop_input(id, *stream);
  start_response(id, *stream);
}

void Streams::finish_all(CallStatus status, std::string_view reason) {
  for (const auto& [id, stream] : streams_) finish(id, status, reason);
}

void Streams::start_response(StreamId id, Stream& stream) {
  if (std::exchange(stream.has_responded, true)) return void(nghttp2_session_resume_data(session_, raw(id)));
  const std::array headers{header(":status", "200"), header("content-type", "application/grpc")};
  const nghttp2_data_provider provider{{}, Callbacks::read_output};
  nghttp2_submit_response(session_, raw(id), headers.data(), headers.size(), &provider);
}

void Streams::closed(StreamId id) {
  const auto gone = streams_.extract(id);
  if (!gone) return;
  const Stream& stream = *gone.mapped();
  if (!stream.is_answered) events_.push_back({Event::Kind::lost, id});
  unadmitted_.erase(id);
  charged_bytes_ -= stream.charge.bytes();
  unsent_bytes_ -= stream.output.size() - stream.given_out;
}

Streams::Stream* Streams::find(StreamId id) const {
  const auto found = streams_.find(id);
  return found != streams_.end() ? found->second.get() : nullptr;
}

Streams::Stream* Streams::find_open(StreamId id) const {
  Stream* stream = find(id);
  return stream != nullptr && !stream->status ? stream : nullptr;
}

void append_message(std::string& frames, const google::protobuf::MessageLite& message) {
  put<std::uint8_t>(frames, 0);
  put<std::uint32_t>(frames, message.ByteSizeLong());
  std::ignore = message.AppendToString(&frames);
}

}  // namespace halfmq::broker::rocketmq::grpc
