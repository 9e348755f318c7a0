#include "broker/server/peer_network.hpp"

#include <netinet/tcp.h>
#include <spdlog/spdlog.h>

#include <boost/asio/steady_timer.hpp>

#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr std::size_t kMaxQueuedBytes = 32 * wire::kMiB;
constexpr auto kDialTime = 2s;
constexpr auto kBetweenDials = 50ms;
constexpr auto kLongestSilence = 30s;
// After a partition, TCP's own back-off could keep two nodes apart for minutes.
constexpr int kUnacknowledgedMs = 2000;

}  // namespace

// One connection to a peer. When it fails, the next frame gets a new one.
class PeerNetwork::Outbound : public std::enable_shared_from_this<Outbound> {
 public:
  explicit Outbound(PeerNetwork& network)
      : network_(network), stream_(tcp::socket(network.loop_)), timer_(network.loop_) {}

  [[nodiscard]] bool is_spent() const {
    return failed_at_ && std::chrono::steady_clock::now() > *failed_at_ + kBetweenDials;
  }
  [[nodiscard]] bool has_room() const { return !failed_at_ && queued_bytes_ < kMaxQueuedBytes; }

  void dial(const std::string& address) {
    timer_.expires_after(kDialTime);
    timer_.async_wait([self = shared_from_this()](error_code cancelled) {
      if (!cancelled && !self->is_open_) self->fail();
    });
    const auto opened = [self = shared_from_this(), address](error_code error, std::size_t) {
      if (error && !self->failed_at_ && self->stream_.is_encrypted())
        self->network_.warn_now_and_then("node " + address + " does not accept this one's key; see --peer-key-file");
      if (error) return self->fail();
      self->open();
    };
    network_.dial(stream_, address, opened);
  }

  void send(const EncodedFrame& frame) {
    for (const auto& part : frame) queued_bytes_ += part->size();
    queued_.insert(queued_.end(), frame.begin(), frame.end());
    write();
  }

 private:
  void open() {
    is_open_ = true;
    ::setsockopt(stream_.socket().native_handle(), IPPROTO_TCP, TCP_USER_TIMEOUT, &kUnacknowledgedMs, sizeof(int));
    // The peer sends nothing, so this ends only with the connection.
    stream_.read_some(unread_, [self = shared_from_this()](error_code, std::size_t) { self->fail(); });
    write();
  }

  void write() {
    if (!is_open_ || !writing_.empty() || queued_.empty()) return;
    writing_.swap(queued_);
    std::vector<asio::const_buffer> buffers;
    for (const auto& part : writing_) buffers.push_back(asio::buffer(*part));
    stream_.write(buffers, [self = shared_from_this()](error_code error, std::size_t bytes) {
      self->writing_.clear();
      self->queued_bytes_ -= bytes;
      if (error) return self->fail();
      self->write();
    });
  }

  void fail() {
    failed_at_ = failed_at_.value_or(std::chrono::steady_clock::now());
    queued_.clear();
    stream_.close();
    timer_.cancel();
  }

  PeerNetwork& network_;
  net::Stream stream_;
  asio::steady_timer timer_;
  EncodedFrame queued_;
  EncodedFrame writing_;
  std::size_t queued_bytes_ = 0;
  std::array<char, 1> unread_{};
  bool is_open_ = false;
  std::optional<std::chrono::steady_clock::time_point> failed_at_;
};

// One connection from a peer, or from anybody who has reached the port.
class PeerNetwork::Inbound : public std::enable_shared_from_this<Inbound> {
 public:
  Inbound(PeerNetwork& network, tcp::socket socket)
      : network_(network), stream_(std::make_shared<net::Stream>(std::move(socket))), timer_(network.loop_) {
    error_code gone;  // The first read will say so too.
    host_ = stream_->socket().remote_endpoint(gone).address().to_string();
    std::ignore = stream_->socket().set_option(tcp::no_delay(true), gone);
    ++network_.inbound_;
  }

  void start() {
    watch_for_silence(kDialTime);
    if (!network_.tls_) return read();
    stream_->accept(network_.tls_, [self = shared_from_this()](error_code error, std::size_t) {
      if (!error && self->stream_->is_encrypted()) return self->read();
      self->close(error && !self->stream_->is_encrypted() ? "" : "it does not have the key in --peer-key-file");
    });
  }

 private:
  void read() {
    stream_->read_some(input_.space(), [self = shared_from_this()](error_code error, std::size_t bytes) {
      if (error) return self->close("");
      self->has_heard_ = true;
      self->input_.filled(bytes);
      try {
        if (self->take_frames()) self->read();
      } catch (const wire::MalformedFrame& fault) {
        self->close(fault.what());
      }
    });
  }

  // False if the connection has become a tunnel.
  bool take_frames() {
    for (; const auto bytes = input_.front(kMaxPeerFrameBytes); input_.pop()) {
      PeerFrame frame = decode_peer_frame(*bytes);
      if (frame.head.has_tunnel()) {
        network_.callbacks_.tunnel(frame.head, std::exchange(stream_, nullptr));
        close("");
        return false;
      }
      if (frame.head.has_presence() && from_.empty()) network_.newest_[from_ = frame.head.from()] = this;
      network_.callbacks_.received(std::move(frame));
    }
    return true;
  }

  void watch_for_silence(std::chrono::steady_clock::duration limit) {
    timer_.expires_after(limit);
    timer_.async_wait([self = shared_from_this()](error_code cancelled) {
      if (cancelled || self->is_closed_) return;
      if (std::exchange(self->has_heard_, false)) return self->watch_for_silence(kLongestSilence);
      self->close("");
    });
  }

  void close(const std::string& complaint) {
    if (std::exchange(is_closed_, true)) return;
    if (!complaint.empty()) network_.warn_now_and_then("refused a peer's connection from " + host_ + ": " + complaint);
    if (stream_) stream_->close();
    timer_.cancel();
    --network_.inbound_;
    const auto newest = network_.newest_.find(from_);
    if (newest == network_.newest_.end() || newest->second != this) return;
    network_.newest_.erase(newest);
    network_.callbacks_.lost(from_);
  }

  PeerNetwork& network_;
  std::shared_ptr<net::Stream> stream_;
  asio::steady_timer timer_;
  wire::FrameReader input_{kMaxPeerFrameBytes};
  std::string host_;
  std::string from_;
  bool has_heard_ = false;
  bool is_closed_ = false;
};

void PeerNetwork::send(const std::string& address, PeerFrame frame) {
  // Nodes come and go, and refused strangers are answered too, so failed connections must not pile up.
  std::erase_if(outbound_, [](const auto& entry) { return entry.second->is_spent(); });
  auto& connection = outbound_[{address, frame.is_bulky()}];
  if (!connection) {
    connection = std::make_shared<Outbound>(*this);
    connection->dial(address);
  }
  if (connection->has_room()) connection->send(encode(std::move(frame)));
}

void PeerNetwork::dial(net::Stream& stream, const std::string& address, net::Stream::Done done) {
  const wire::Endpoint peer = wire::parse_endpoint(address).value_or(wire::Endpoint{});
  Lookup& lookup = lookups_[peer.host];
  error_code is_a_name;
  if (asio::ip::make_address(peer.host, is_a_name); !is_a_name) return stream.connect(peer, tls_, std::move(done));
  if (!std::exchange(lookup.is_under_way, true)) {
    resolver_.async_resolve(peer.host, "0", [&lookup](error_code, const tcp::resolver::results_type& found) {
      lookup.is_under_way = false;
      // The peer may listen on only one of its name's addresses, so each failure leads to the next.
      if (!found.empty()) lookup.hosts.clear();
      for (const auto& one : found) lookup.hosts.push_back(one.endpoint().address().to_string());
    });
  }
  if (lookup.hosts.empty())
    return asio::post(loop_, [done = std::move(done)] { done(asio::error::host_not_found, 0); });
  stream.connect({lookup.hosts[lookup.turn % lookup.hosts.size()], peer.port}, tls_,
                 [&lookup, turn = lookup.turn, done = std::move(done)](error_code error, std::size_t) {
                   lookup.turn = error ? turn + 1 : turn;
                   done(error, 0);
                 });
}

void PeerNetwork::accept(tcp::socket socket) { std::make_shared<Inbound>(*this, std::move(socket))->start(); }

void PeerNetwork::warn_now_and_then(const std::string& line) {
  constexpr std::size_t kMostPerMinute = 16;
  std::erase_if(warned_at_, [](const auto& warned) { return std::chrono::steady_clock::now() > warned.second + 1min; });
  if (warned_at_.size() < kMostPerMinute && warned_at_.emplace(line, std::chrono::steady_clock::now()).second)
    spdlog::warn("{}", line);
}

}  // namespace halfmq::broker
