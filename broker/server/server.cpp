#include "broker/server/server.hpp"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>

#include "broker/server/addresses.hpp"
#include "broker/server/listener.hpp"
#include "broker/server/peer_network.hpp"
#include "broker/server/sessions.hpp"
#include "broker/server/system_host.hpp"
#include "broker/server/thread_worker.hpp"
#include "storage/data_directory.hpp"

namespace halfmq::broker {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds kDrainTime{3};
constexpr std::size_t kMaxPeerConnections = 64;
constexpr int kUpkeepNiceness = 10;

// The wall clock can be stepped while a timer runs, so no sleep is longer than this.
constexpr Duration kLongestSleep = std::chrono::seconds(1);

// Raises the limit on open files as far as it goes, and keeps some of them for the log and the index.
std::size_t claim_connection_limit() {
  constexpr rlim_t kReserved = 128;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  ::getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - std::min(kReserved, files.rlim_cur * 3 / 4);
}

std::unique_ptr<Listener> listen(asio::io_context& loop, const std::string& flag,
                                 const std::optional<wire::Endpoint>& address) {
  return address ? std::make_unique<Listener>(loop, flag, *address) : nullptr;
}

// Older RocketMQ clients and the dashboard reach a broker by its "VIP channel", the port 2 below the one in a route.
constexpr std::uint16_t kVipDistance = 2;

std::unique_ptr<Listener> listen_on_vip_channel(asio::io_context& loop, const ServerOptions& options,
                                                const Listener* main) {
  if (main == nullptr || options.no_vip_channel || main->endpoint().port <= kVipDistance) return nullptr;
  const wire::Endpoint address{main->endpoint().host, static_cast<std::uint16_t>(main->endpoint().port - kVipDistance)};
  try {
    // A port that nobody has asked for may be one that another program has bound, and is about to listen on.
    return std::make_unique<Listener>(loop, "--no-vip-channel", address,
                                      options.rocketmq_listen.value_or(address).port != 0);
  } catch (const std::runtime_error& error) {
    spdlog::warn("{}; RocketMQ clients must turn their VIP channel off", error.what());
    return nullptr;
  }
}

void describe(const rocketmq::HostAddress& address, peer::Client::Address& out) {
  out.set_text(address.address);
  out.set_ipv4(address.ipv4);
  out.set_port(address.port);
}

// A node that listens on all interfaces is taken to serve clients on the host that its peers know it by.
EngineOptions with_client_address(EngineOptions options, const Listener* native) {
  const auto own = wire::parse_endpoint(options.cluster.address);
  if (native == nullptr) return options;
  wire::Endpoint endpoint = native->endpoint();
  if (own && asio::ip::make_address(endpoint.host).is_unspecified()) endpoint.host = own->host;
  options.cluster.client_address = wire::to_string(endpoint);
  return options;
}

// The event loop, with the engine and the connections on it.
class Server {
 public:
  Server(ServerOptions& options, const ServerHooks& hooks, Disk disk)
      : hooks_(hooks),
        credentials_(options.credentials),
        native_(listen(loop_, "--listen", options.listen)),
        rocketmq_(listen(loop_, "--rocketmq-listen", options.rocketmq_listen)),
        admin_(listen(loop_, "--admin-listen", options.admin_listen)),
        peer_(listen(loop_, "--peer-listen", options.peer_listen)),
        vip_(listen_on_vip_channel(loop_, options, rocketmq_.get())),
        advertised_(options.rocketmq_advertise ? std::optional(advertised_address(loop_, *options.rocketmq_advertise))
                                               : std::nullopt),
        host_(options.clock_ahead),
        network_(loop_, options.peer_tls, peer_callbacks()),
        engine_(disk, {writer_, reader_, upkeep_}, host_, with_client_address(options.engine, native_.get()),
                &network_),
        sessions_(loop_, engine_, options, [this] { advance_soon(); }),
        lobby_(loop_, engine_, network_, credentials_,
               {[this](Arrival arrival) { sessions_.serve(std::move(arrival)); },
                [this](const peer::Client& client) { return sessions_.caller_for(client); }}) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    // Asio leaves the default action behind, which would end the process.
    error_code ignored;
    std::ignore = hangups_.clear(ignored);
    std::ignore = std::signal(SIGHUP, SIG_IGN);
    for (ThreadWorker* worker : {&writer_, &reader_, &upkeep_}) worker->stop();
  }

  // Puts the ports that were picked into `options`, and returns the addresses as text for the log.
  std::string addresses(ServerOptions& options) const {
    std::string text;
    if (native_) text += "on " + wire::to_string(options.listen.emplace(native_->endpoint())) + ", ";
    if (rocketmq_)
      text +=
          "for RocketMQ clients on " + wire::to_string(options.rocketmq_listen.emplace(rocketmq_->endpoint())) + ", ";
    if (admin_)
      text += fmt::format("admin page on {}://{}, ", credentials_.tls ? "https" : "http",
                          wire::to_string(options.admin_listen.emplace(admin_->endpoint())));
    if (peer_) text += "for peers on " + wire::to_string(peer_->endpoint()) + ", ";
    return text;
  }

  [[nodiscard]] ServerControl control() {
    return {[this] { asio::post(loop_, [this] { drain(); }); },
            [this] { asio::post(loop_, [this] { sessions_.drop_leader(); }); }};
  }

  void run() {
    // Copies, the scrub and the index's compaction should yield the processor to clients. This affects only that
    // thread.
    upkeep_.run([] { std::ignore = ::nice(kUpkeepNiceness); }, [] {});
    signals_.async_wait([this](error_code, int) { drain(); });
    await_hangup();
    const auto has_room = [this] { return sessions_.size() + lobby_.sockets() < max_connections_; };
    for (const auto& [listener, protocol] : {std::pair{native_.get(), peer::Client::NATIVE},
                                             {rocketmq_.get(), peer::Client::ROCKETMQ},
                                             {vip_.get(), peer::Client::ROCKETMQ},
                                             {admin_.get(), peer::Client::HTTP}}) {
      if (listener != nullptr) listener->start({has_room, std::bind_front(&Server::admit, this, protocol)});
    }
    // Clients that have used up the open files must not keep the peers out.
    if (peer_) {
      peer_->start({[this] { return network_.connections() < kMaxPeerConnections; },
                    [this](tcp::socket socket) { network_.accept(std::move(socket)); }});
    }
    advance();
    const auto work = asio::make_work_guard(loop_);
    loop_.run();
  }

 private:
  void await_hangup() {
    hangups_.async_wait([this](error_code cancelled, int) {
      if (cancelled) return;
      if (hooks_.reread_credentials) reload();
      await_hangup();
    });
  }

  void reload() try {
    Credentials fresh = hooks_.reread_credentials();
    if (credentials_.users && fresh.users) replace_users(*credentials_.users, std::move(*fresh.users));
    credentials_.tls = std::move(fresh.tls);
    credentials_.rocketmq_tls = std::move(fresh.rocketmq_tls);
    spdlog::info("reloaded the users and certificates; closing {} connection(s) that have lost a password or a right",
                 sessions_.follow_reload());
  } catch (const std::exception& error) {
    sessions_.note_failed_reload();
    spdlog::error("the reload has failed, and changed nothing: {}", wire::printable(error.what()));
  }

  void admit(peer::Client::Protocol protocol, tcp::socket socket) {
    error_code gone;  // The first read will say so too.
    std::ignore = socket.set_option(tcp::no_delay(true), gone);
    const tcp::endpoint remote = socket.remote_endpoint(gone);
    peer::Client client;
    client.set_protocol(protocol);
    client.set_source(source_of(remote));
    describe(host_address_of(remote), *client.mutable_client());
    tcp::endpoint local = socket.local_endpoint(gone);
    if (protocol == peer::Client::ROCKETMQ) local.port(rocketmq_->endpoint().port);  // And not that of the VIP channel.
    describe(advertised_.value_or(host_address_of(local)), *client.mutable_broker());
    lobby_.admit(std::move(socket), std::move(client));
  }

  [[nodiscard]] PeerNetwork::Callbacks peer_callbacks() {
    return {[this](PeerFrame frame) {
              engine_.node().receive(std::move(frame));
              advance_soon();
            },
            [this](const std::string& address) { engine_.node().lost(address); },
            [this](const peer::Frame& frame, const auto& stream) { take_tunnel(frame, stream); }};
  }

  void take_tunnel(const peer::Frame& frame, const std::shared_ptr<net::Stream>& stream) {
    const auto can_serve = [this] {
      return !draining_ && engine_.stage() == Engine::Stage::serving && sessions_.size() < max_connections_;
    };
    if (!can_serve() || !engine_.node().accepts(frame)) return;
    stream->write({asio::buffer("+", 1)},
                  [this, can_serve, stream, client = frame.tunnel()](error_code error, std::size_t) {
                    if (!error && can_serve()) sessions_.serve({stream, client, ""});
                  });
  }

  // Posted behind the handlers that are ready, so that one batch takes the requests of all of them.
  void advance_soon() {
    if (std::exchange(advance_posted_, true)) return;
    asio::post(loop_, [this] {
      advance_posted_ = false;
      advance();
    });
  }

  void advance() {
    sessions_.follow_stage();
    if (sessions_.is_dropping_leader()) return;
    if (draining_ && sessions_.size() + lobby_.sockets() == 0) engine_.stop();
    const auto start = std::chrono::steady_clock::now();
    engine_.advance();
    engine_.note_turn(std::chrono::steady_clock::now() - start);
    if (engine_.stopped()) return loop_.stop();
    sessions_.follow_stage();
    lobby_.follow_leader();
    const bool was_idle = std::exchange(idle_, engine_.log().marked());
    if (idle_ && !was_idle && hooks_.became_idle) hooks_.became_idle();
    set_alarm(std::min(engine_.next_deadline(), close_hoarders()));
  }

  // A new leader sets the broker's clock, so the alarm goes by the elapsed time.
  void set_alarm(Time deadline) {
    if (deadline == kNever) return;
    const Duration sleep = std::clamp(deadline - host_.now(), Duration::zero(), kLongestSleep);
    if (host_.elapsed() + sleep >= alarm_at_) return;
    alarm_at_ = host_.elapsed() + sleep;
    alarm_.expires_after(sleep);
    alarm_.async_wait([this](error_code cancelled) {
      if (cancelled) return;
      alarm_at_ = kForever;
      advance_soon();
    });
  }

  // Closes the connections that hoard memory, once a second while anybody waits for it. Returns the next check's time.
  Time close_hoarders() {
    if (!engine_.budget().has_waiters()) return kNever;
    if (host_.elapsed() >= next_hoarding_check_) {
      next_hoarding_check_ = host_.elapsed() + std::chrono::seconds(1);
      sessions_.close_hoarders();
    }
    return host_.now() + (next_hoarding_check_ - host_.elapsed());
  }

  void drain() {
    spdlog::info("shutting down");
    draining_ = true;
    for (Listener* listener : {native_.get(), rocketmq_.get(), vip_.get(), admin_.get()}) {
      if (listener != nullptr) listener->close();
    }
    lobby_.drain();
    sessions_.drain("the broker is shutting down");
    engine_.node().begin_to_stop();
    engine_.resign();
    drain_timer_.expires_after(kDrainTime);
    drain_timer_.async_wait([this](error_code) { sessions_.close(); });
    advance_soon();
  }

  const ServerHooks& hooks_;
  Credentials& credentials_;
  asio::io_context loop_{1};
  asio::signal_set signals_{loop_, SIGTERM, SIGINT};
  asio::signal_set hangups_{loop_, SIGHUP};
  std::unique_ptr<Listener> native_;
  std::unique_ptr<Listener> rocketmq_;
  std::unique_ptr<Listener> admin_;
  std::unique_ptr<Listener> peer_;
  std::unique_ptr<Listener> vip_;
  std::optional<rocketmq::HostAddress> advertised_;
  asio::steady_timer drain_timer_{loop_};
  asio::steady_timer alarm_{loop_};
  Duration alarm_at_ = kForever;
  Duration next_hoarding_check_{};
  bool advance_posted_ = false;
  bool idle_ = false;
  bool draining_ = false;
  std::size_t max_connections_ = claim_connection_limit();

  SystemHost host_;
  ThreadWorker writer_{loop_, [this] { advance(); }};
  ThreadWorker reader_{loop_, [this] { advance_soon(); }};
  ThreadWorker upkeep_{loop_, [this] { advance_soon(); }};
  PeerNetwork network_;
  Engine engine_;
  Sessions sessions_;
  Lobby lobby_;
};

}  // namespace

void serve(const ServerOptions& options, const ServerHooks& hooks) {
  storage::DataDirectory directory(options.data_dir);
  const auto index = directory.open_index(storage::Access::read_write);
  const Disk disk{directory.log(), *index};

  auto current = options;
  // Most of the disk is read only when needed, so damage can show at any time. To clients, this looks like a restart.
  for (bool has_rebuilt_index = false;;) {
    bool has_started = false;
    try {
      Server server(current, hooks, disk);
      has_started = true;
      directory.upgrade();
      spdlog::info("halfmq-broker {} ready {}data in {}", HALFMQ_VERSION, server.addresses(current),
                   wire::printable(std::filesystem::absolute(options.data_dir).string()));
      if (hooks.ready) hooks.ready(current, server.control());
      server.run();
      break;
    } catch (const storage::IndexDamaged& damage) {
      if (std::exchange(has_rebuilt_index, true)) throw;
      spdlog::warn("{}; rebuilding it from the log", damage.what());
      index->clear();
    } catch (const storage::LogDamaged& damage) {
      if (!has_started || options.engine.cluster.peers.size() < 2) throw;
      spdlog::warn("{}; opening the log again", damage.what());
    }
  }
  spdlog::info("stopped");
}

}  // namespace halfmq::broker
