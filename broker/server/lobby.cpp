#include "broker/server/lobby.hpp"

#include <spdlog/spdlog.h>

#include "broker/engine/cluster_view.hpp"
#include "broker/protocols/http/router.hpp"
#include "broker/protocols/native/cluster_requests.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using peer::Client;
using namespace std::chrono_literals;

constexpr std::size_t kMostToLookAt = 4 * wire::kKiB;

// Java opens connections to its name servers that it may not use for a while.
constexpr std::chrono::seconds kRocketMqPatience = 120s;

bool speaks_rocketmq(const Client& client) {
  return client.protocol() == Client::ROCKETMQ || client.protocol() == Client::ROCKETMQ_GRPC;
}

// The first request's bytes, once they are here. Empty if it is too long to be one that a follower answers.
std::optional<std::string_view> first_request(const Arrival& arrival) {
  const std::string_view bytes = arrival.early;
  if (speaks_rocketmq(arrival.client)) return "";
  if (arrival.client.protocol() == Client::HTTP) {
    if (const std::size_t end = bytes.find('\n'); end != std::string_view::npos) return bytes.substr(0, end);
    return bytes.size() < kMostToLookAt ? std::nullopt : std::optional<std::string_view>("");
  }
  using Length = boost::endian::big_uint32_t;
  if (bytes.size() < sizeof(Length)) return std::nullopt;
  const std::size_t size = storage::load<Length>(bytes);
  if (size > kMostToLookAt - sizeof(Length)) return "";
  return bytes.size() < sizeof(Length) + size ? std::nullopt : std::optional(bytes.substr(sizeof(Length), size));
}

}  // namespace

struct Lobby::Guest : Arrival {
  Guest(asio::io_context& loop, Arrival arrival) : Arrival(std::move(arrival)), timer(loop) {}

  asio::steady_timer timer;
  // The SDKs try again by themselves, and should soon hear why they have to.
  std::chrono::steady_clock::time_point give_up_at =
      std::chrono::steady_clock::now() + (client.protocol() == Client::NATIVE ? 1s : 3s);
  std::shared_ptr<net::Stream> leader;
  std::array<char, kMostToLookAt> buffer{};
};

void Lobby::admit(asio::ip::tcp::socket socket, Client client) {
  // RocketMQ's Java client 4 fails the requests of a connection that is reset. After an orderly close, it waits 30 s
  // for the answers to its pulls.
  if (error_code gone; client.protocol() == Client::ROCKETMQ && !engine_.node().peers().all().empty())
    std::ignore = socket.set_option(asio::socket_base::linger(true, 0), gone);
  const auto guest =
      std::make_shared<Guest>(loop_, Arrival{std::make_shared<net::Stream>(std::move(socket)), std::move(client)});
  guests_.insert(guest);
  const net::Tls& tls = speaks_rocketmq(guest->client) ? credentials_.rocketmq_tls : credentials_.tls;
  if (!tls) return route(guest);
  close_after(guest, speaks_rocketmq(guest->client) ? kRocketMqPatience : 30s);
  guest->stream->accept(tls, [this, guest](error_code error, std::size_t) {
    guest->client.set_is_encrypted(guest->stream->is_encrypted());
    if (!error) return route(guest);
    if (guest->stream->is_encrypted() && guests_.contains(guest))
      spdlog::warn("the TLS handshake with {} failed: {}", guest->client.client().text(), error.message());
    remove(guest);
  });
}

void Lobby::route(const GuestPtr& guest) {
  if (!guests_.contains(guest)) return;
  if (guest->client.protocol() == Client::ROCKETMQ) {
    if (guest->early.empty()) return read_more(guest);
    // HTTP/2 begins with "PRI", and a remoting frame with a length that is far smaller.
    if (guest->early.starts_with('P')) guest->client.set_protocol(Client::ROCKETMQ_GRPC);
  }
  if (engine_.stage() == Engine::Stage::serving) return callbacks_.serve(remove(guest));
  if (engine_.stage() == Engine::Stage::deposed) return wait(guest);
  const auto first = first_request(*guest);
  if (!first) return read_more(guest);

  if (guest->client.protocol() == Client::HTTP && http::is_about_the_node(*first))
    return callbacks_.serve(remove(guest));
  if (wire::Request request; guest->client.protocol() == Client::NATIVE &&
                             request.ParseFromString(std::string(*first)) && request.has_cluster_query()) {
    Caller caller = callbacks_.caller(guest->client);
    std::string complaint;
    say_and_close(guest, answer_cluster_query(engine_, caller, request, complaint));
    if (!complaint.empty()) spdlog::warn("refused {}: {}", caller.describe(), complaint);
    return;
  }
  if (std::chrono::steady_clock::now() > guest->give_up_at) return give_up(guest);
  if (const std::string* address = leader_address(engine_)) return dial_leader(guest, *address);
  // The page is needed most when there is no leader. Otherwise it comes from the leader, whose API it has to match.
  if (guest->client.protocol() == Client::HTTP && http::is_for_an_asset(*first)) return callbacks_.serve(remove(guest));
  wait(guest);
}

void Lobby::read_more(const GuestPtr& guest) {
  if (guest->early.empty()) close_after(guest, speaks_rocketmq(guest->client) ? kRocketMqPatience : 10s);
  guest->stream->read_some(guest->buffer, [this, guest](error_code error, std::size_t bytes) {
    if (error) return void(remove(guest));
    guest->early.append(guest->buffer.data(), bytes);
    guest->give_up_at = std::max(guest->give_up_at, std::chrono::steady_clock::now() + 1s);
    route(guest);
  });
}

void Lobby::wait(const GuestPtr& guest) {
  guest->leader.reset();
  guest->timer.expires_after(10ms);
  guest->timer.async_wait([this, guest](error_code) { route(guest); });
}

// The client's bytes are passed on only once the leader has agreed, so that a refusal loses none of them.
void Lobby::dial_leader(const GuestPtr& guest, const std::string& address) {
  PeerFrame frame{engine_.node().envelope(), {}};
  *frame.head.mutable_tunnel() = guest->client;
  frame.head.mutable_tunnel()->set_is_relayed(true);
  const auto leader = guest->leader = std::make_shared<net::Stream>(asio::ip::tcp::socket(loop_));
  guest->timer.expires_at(guest->give_up_at);
  guest->timer.async_wait([guest, leader](error_code cancelled) {
    if (!cancelled && guest->leader == leader) leader->close();
  });

  const auto then = [this, guest, leader](const auto& next) {
    return [this, guest, leader, next](error_code error, std::size_t) {
      if (error || !guests_.contains(guest)) return wait(guest);
      next();
    };
  };
  const auto agreed = then([this, guest] { open_tunnel(guest); });
  const auto asked = then([guest, leader, agreed] { leader->read_some({guest->buffer.data(), 1}, agreed); });
  network_.dial(*leader, address, then([leader, asked, bytes = encode(std::move(frame)).front()] {
    leader->write({asio::buffer(*bytes)}, [asked, bytes](error_code error, std::size_t) { asked(error, 0); });
  }));
}

void Lobby::open_tunnel(const GuestPtr& guest) {
  auto leader = std::exchange(guest->leader, nullptr);
  const Arrival arrival = remove(guest);
  const auto tunnel =
      std::make_shared<Tunnel>(arrival.stream, std::move(leader), arrival.client.protocol() == Client::ROCKETMQ,
                               [this](const auto& closed) { tunnels_.erase(closed); });
  tunnels_.insert(tunnel);
  tunnel->start(arrival.early);
}

void Lobby::give_up(const GuestPtr& guest) {
  if (guest->client.protocol() == Client::HTTP) return callbacks_.serve(remove(guest));  // It will get a 503.
  if (guest->client.protocol() == Client::NATIVE) return say_and_close(guest, no_leader_frame(engine_));
  remove(guest);
}

void Lobby::say_and_close(const GuestPtr& guest, std::string last_words) {
  guest->early = std::move(last_words);
  close_after(guest, 10s);
  guest->stream->write({asio::buffer(guest->early)}, [this, guest](error_code, std::size_t) { remove(guest); });
}

void Lobby::close_after(const GuestPtr& guest, std::chrono::seconds limit) {
  guest->timer.expires_after(limit);
  guest->timer.async_wait([this, guest](error_code cancelled) {
    if (!cancelled && guests_.contains(guest)) guest->stream->close();
  });
}

Arrival Lobby::remove(const GuestPtr& guest) {
  guests_.erase(guest);
  guest->timer.cancel();
  if (guest->leader) guest->leader->close();
  return *guest;
}

void Lobby::follow_leader() {
  const Peers& peers = engine_.node().peers();
  const raft::Status now = engine_.node().status();
  const std::string* address = peers.address_of(now.leader);
  // A follower that has missed a few heartbeats knows no leader for a moment, though nothing has changed.
  const bool may_be_the_same =
      address != nullptr ? *address == leader_.first : leader_.first.empty() || peers.is_reachable(leader_.first);
  if (may_be_the_same && now.term == leader_.second) return;
  if (address != nullptr) spdlog::info("node {} leads, in term {}", *address, now.term);
  leader_ = {address != nullptr ? *address : "", now.term};
  for (const auto& tunnel : std::set(tunnels_)) tunnel->close();
  for (const GuestPtr& guest : guests_) {
    if (guest->leader) guest->leader->close();
  }
}

void Lobby::drain() {
  for (const auto& tunnel : tunnels_) tunnel->drain();
  for (const GuestPtr& guest : std::set(guests_)) remove(guest).stream->close();
}

}  // namespace halfmq::broker
