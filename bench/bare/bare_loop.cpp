// The smallest program that does half, sync, commit, sync, deliver: two processes, blocking sockets, and a log that is
// written over and over. It has no index, acknowledgement, check or recovery, so it is a ceiling and not a broker.
//
// Usage: halfmq-bare-loop DIR IN_FLIGHT BODY_BYTES SECONDS
#include <fcntl.h>
#include <fmt/format.h>
#include <isa-l/crc.h>
#include <sys/wait.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <span>
#include <unordered_map>

#include "bench/bare/bare.pb.h"

namespace halfmq::bare {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using Length = std::uint32_t;

constexpr std::size_t kMiB = std::size_t{1} << 20U;
constexpr std::size_t kLogBytes = 256 * kMiB;

template <class Number>
void put(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_frame(std::string& out, const Frame& frame) {
  put(out, static_cast<Length>(frame.ByteSizeLong()));
  std::ignore = frame.AppendToString(&out);
}

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

class Reader {
 public:
  // Reads once. Calls handle(frame, its bytes) for each frame that is whole. False at the end.
  template <class Handle>
  bool pump(tcp::socket& socket, Handle handle) {
    boost::system::error_code closed;
    filled_ += socket.read_some(asio::buffer(buffer_) + filled_, closed);
    std::size_t at = 0;
    for (Length size = 0; at + sizeof size <= filled_; at += sizeof size + size) {
      std::memcpy(&size, &buffer_[at], sizeof size);
      if (at + sizeof size + size > filled_) break;
      std::ignore = frame_.ParseFromArray(&buffer_[at + sizeof size], static_cast<int>(size));
      handle(frame_, std::span(&buffer_[at], sizeof size + size));
    }
    std::memmove(buffer_.data(), buffer_.data() + at, filled_ -= at);
    return !closed;
  }

 private:
  std::vector<char> buffer_ = std::vector<char>(4 * kMiB);
  std::size_t filled_ = 0;
  Frame frame_;
};

int make_log(const std::string& directory) {
  const int log = ::open(directory.c_str(), O_TMPFILE | O_WRONLY, S_IWUSR);
  require(log >= 0);
  const std::string zeros(kMiB, '\0');
  for (std::size_t at = 0; at < kLogBytes; at += kMiB) require(::write(log, zeros.data(), kMiB) > 0);
  require(::fsync(log) == 0);
  return log;
}

void serve(tcp::socket socket, int log) {
  std::unordered_map<std::uint64_t, std::string> halves;
  std::string batch;
  std::string replies;
  Frame reply;
  const auto take = [&](const Frame& frame, std::span<char> bytes) {
    put(batch, crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size()), 0));
    batch.append(bytes.data(), bytes.size());
    reply.Clear();
    reply.set_id(frame.id());
    reply.set_kind(frame.kind() == Frame::HALF ? Frame::HALF_STORED : Frame::COMMIT_STORED);
    put_frame(replies, reply);
    if (frame.kind() == Frame::HALF) return void(halves.emplace(frame.id(), frame.body()));
    reply.set_kind(Frame::DELIVERY);
    reply.set_body(std::move(halves.extract(frame.id()).mapped()));
    put_frame(replies, reply);
  };

  socket.set_option(tcp::no_delay(true));
  Reader reader;
  for (std::size_t at = 0; reader.pump(socket, take); at += batch.size(), batch.clear(), replies.clear()) {
    if (at + batch.size() > kLogBytes) at = 0;
    require(::pwrite(log, batch.data(), batch.size(), static_cast<off_t>(at)) >= 0 && ::fdatasync(log) == 0);
    boost::system::error_code closed;
    asio::write(socket, asio::buffer(replies), closed);
  }
}

// Returns how many were delivered.
std::uint64_t drive(tcp::socket socket, std::size_t in_flight, std::size_t body_bytes, Clock::duration duration) {
  std::string out;
  Frame half;
  half.set_topic("orders");
  half.set_body(std::string(body_bytes, 'x'));
  Frame commit;
  commit.set_kind(Frame::COMMIT);
  std::uint64_t delivered = 0;
  const auto begin = [&] {
    half.set_id(half.id() + 1);
    put_frame(out, half);
  };
  const auto take = [&](const Frame& frame, std::span<char>) {
    if (frame.kind() == Frame::DELIVERY) return void(++delivered);
    if (frame.kind() == Frame::COMMIT_STORED) return begin();
    commit.set_id(frame.id());
    put_frame(out, commit);
  };

  socket.set_option(tcp::no_delay(true));
  while (half.id() < in_flight) begin();
  Reader reader;
  for (const auto end = Clock::now() + duration; Clock::now() < end;) {
    asio::write(socket, asio::buffer(out));
    out.clear();
    if (!reader.pump(socket, take)) throw std::runtime_error("the server has ended");
  }
  return delivered;
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() != 4) throw std::invalid_argument("usage: halfmq-bare-loop DIR IN_FLIGHT BODY_BYTES SECONDS");
  const std::size_t in_flight = std::stoul(arguments[1]);
  const std::size_t body_bytes = std::stoul(arguments[2]);
  const unsigned long seconds = std::stoul(arguments[3]);
  if (in_flight == 0 || seconds == 0 || in_flight > kMiB / (body_bytes + 16))
    throw std::invalid_argument("writes block, so from 1 message up to 1 MiB can be in flight, for at least a second");
  const int log = make_log(arguments[0]);

  asio::io_context context;
  tcp::acceptor acceptor(context, {asio::ip::address_v4::loopback(), 0});
  if (::fork() == 0) return serve(acceptor.accept(), log);
  tcp::socket socket(context);
  socket.connect(acceptor.local_endpoint());
  const std::uint64_t delivered = drive(std::move(socket), in_flight, body_bytes, std::chrono::seconds(seconds));
  ::wait(nullptr);
  fmt::print("{{\"txn_per_s\":{},\"delivered\":{}}}\n", delivered / seconds, delivered);
}

}  // namespace
}  // namespace halfmq::bare

int main(int argc, char** argv) try {
  halfmq::bare::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "halfmq-bare-loop: %s\n", error.what());
  return 1;
}
