#include "broker/server/sessions.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/post.hpp>

#include "broker/protocols/http/session.hpp"
#include "broker/protocols/native/session.hpp"
#include "broker/protocols/rocketmq/grpc/session.hpp"
#include "broker/protocols/rocketmq/remoting/session.hpp"

namespace halfmq::broker {
namespace {

rocketmq::HostAddress host_address_from(const peer::Client::Address& address) {
  return {address.text(), address.ipv4(), static_cast<std::uint16_t>(address.port())};
}

}  // namespace

// Each connection keeps this alive. A session lives until its last read or write has been cancelled, and only then can
// its leader go.
struct Sessions::Term {
  Term() = default;
  Term(const Term&) = delete;
  Term& operator=(const Term&) = delete;
  ~Term() {
    if (on_end) on_end();
  }

  std::function<void()> on_end;
};

Sessions::Sessions(boost::asio::io_context& loop, Engine& engine, const ServerOptions& options,
                   std::function<void()> needs_advance)
    : loop_(loop),
      engine_(engine),
      options_(options),
      needs_advance_(std::move(needs_advance)),
      guesses_(engine.host()),
      router_(engine, options.admin_hosts, [this] { return facts(); }),
      term_(std::make_shared<Term>()) {
  if (options.admin_listen) keep_history();
}

// The event loop's handlers keep connections alive, and outlive the engine.
Sessions::~Sessions() {
  for (const auto& weak : all_) {
    if (const auto connection = weak.lock()) connection->abandon();
  }
}

Caller Sessions::caller_for(const peer::Client& client) {
  constexpr std::array kNames{"native", "RocketMQ", "HTTP", "RocketMQ gRPC"};
  return {options_.credentials.users ? &*options_.credentials.users : nullptr,
          {peer::Client::Protocol_IsValid(client.protocol()) ? kNames.at(static_cast<std::size_t>(client.protocol()))
                                                             : "unknown",
           wire::printable(client.client().text()), client.is_encrypted(),
           options_.credentials.tls && !options_.allow_plaintext, client.source(), client.is_relayed()},
          engine_.log().id(),
          &guesses_};
}

std::shared_ptr<Protocol> Sessions::open(const peer::Client& client, const Protocol::Changed& changed) {
  if (client.protocol() == peer::Client::HTTP)
    return http::open_http_session(engine_, router_, caller_for(client), changed);
  if (client.protocol() == peer::Client::NATIVE) return std::make_shared<Session>(engine_, caller_for(client), changed);
  if (!gateway_) gateway_ = std::make_unique<rocketmq::Gateway>(engine_.core(), options_.delay_levels);
  if (client.protocol() == peer::Client::ROCKETMQ_GRPC) {
    return std::make_shared<rocketmq::grpc::Session>(engine_, *gateway_, caller_for(client),
                                                     host_address_from(client.broker()),
                                                     host_address_from(client.client()), changed);
  }
  return std::make_shared<rocketmq::Session>(engine_, *gateway_, caller_for(client), host_address_from(client.broker()),
                                             host_address_from(client.client()), changed);
}

http::ServerFacts Sessions::facts() const {
  http::ServerFacts facts{.has_reload_failed = has_reload_failed_};
  if (options_.credentials.tls) facts.certificate_expiry = net::expiry_of(options_.credentials.tls);
  for (const auto& connection : connections_) {
    // Whoever looks at the admin page should not find that the page itself is a client.
    if (connection->caller().origin().protocol != "HTTP") facts.clients.push_back(&connection->caller());
  }
  return facts;
}

void Sessions::keep_history() {
  history_timer_.expires_after(http::History::kStep);
  history_timer_.async_wait([this](boost::system::error_code cancelled) {
    if (cancelled) return;
    router_.history().take_sample();
    keep_history();
  });
}

std::size_t Sessions::follow_reload() {
  has_reload_failed_ = false;
  guesses_.forget();
  std::size_t revoked = 0;
  for (const auto& connection : std::set(connections_)) {
    if (!connection->caller().is_revoked()) continue;
    connection->drain("the user's password or rights have changed");
    ++revoked;
  }
  needs_advance_();
  return revoked;
}

void Sessions::serve(Arrival arrival) {
  if (is_dropping_leader()) return;
  const auto connection = std::make_shared<Connection>(
      std::move(arrival.stream), std::move(arrival.early), term_,
      Connection::Callbacks{needs_advance_, [this](const auto& closed) { connections_.erase(closed); },
                            [this](auto took) { engine_.note_turn(took); }});
  connections_.insert(connection);
  if (all_.size() > 2 * connections_.size() + 64) std::erase_if(all_, [](const auto& weak) { return weak.expired(); });
  all_.push_back(connection);
  connection->start([&](const Protocol::Changed& changed) { return open(arrival.client, changed); });
}

void Sessions::follow_stage() {
  const Engine::Stage stage = engine_.stage();
  if (std::exchange(stage_, stage) == stage) return;
  const bool has_peers = !options_.engine.cluster.peers.empty();
  if (stage == Engine::Stage::serving && has_peers)
    spdlog::info("this node leads, in term {}", engine_.node().status().term);
  if (stage == Engine::Stage::resigning) drain("another node is taking over");
  if (stage != Engine::Stage::deposed) return;
  if (has_peers) spdlog::info("this node no longer leads");
  drop_leader();
}

void Sessions::drop_leader() {
  if (is_dropping_leader()) return;
  for (const auto& connection : std::exchange(connections_, {})) connection->cut();
  term_->on_end = [this, &loop = loop_] {
    boost::asio::post(loop, [this] {
      gateway_.reset();
      engine_.drop_leader();
      term_ = std::make_shared<Term>();
      needs_advance_();
    });
  };
  term_.reset();
}

void Sessions::drain(const std::string& reason) {
  for (const auto& connection : std::set(connections_)) connection->drain(reason);
}

void Sessions::close() {
  for (const auto& connection : std::set(connections_)) connection->close();
}

void Sessions::close_hoarders() {
  for (const auto& connection : std::set(connections_)) connection->close_if_hoarding();
}

}  // namespace halfmq::broker
