#include "broker/server/server.hpp"

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <set>

#include "broker/protocols/http/session.hpp"
#include "broker/protocols/native/session.hpp"
#include "broker/protocols/rocketmq/remoting/session.hpp"
#include "broker/server/addresses.hpp"
#include "broker/server/connection.hpp"
#include "broker/server/listener.hpp"
#include "broker/server/system_host.hpp"
#include "broker/server/thread_worker.hpp"
#include "storage/data_directory.hpp"

namespace halfmq::broker {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds kDrainTime{3};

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

// The lifetime of one leader. Each connection holds a reference, and `on_end` runs when the last is dropped.
struct Term {
  Term() = default;
  Term(const Term&) = delete;
  Term& operator=(const Term&) = delete;
  ~Term() {
    if (on_end) on_end();
  }

  std::function<void()> on_end;
};

// The event loop, with the engine and the connections on it.
class Server {
 public:
  Server(const ServerOptions& options, const ServerHooks& hooks, Disk disk)
      : options_(options),
        hooks_(hooks),
        native_(listen(loop_, "--listen", options.listen)),
        rocketmq_(listen(loop_, "--rocketmq-listen", options.rocketmq_listen)),
        admin_(listen(loop_, "--admin-listen", options.admin_listen)),
        advertised_(options.rocketmq_advertise ? std::optional(advertised_address(loop_, *options.rocketmq_advertise))
                                               : std::nullopt),
        engine_(disk, {writer_, reader_, upkeep_}, host_, options.engine) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    for (ThreadWorker* worker : {&writer_, &reader_, &upkeep_}) worker->stop();
    for (const auto& connection : connections_) connection->abandon();
  }

  // Puts the ports that were picked into `options`, and returns the addresses as text for the "ready" line.
  std::string addresses(ServerOptions& options) const {
    std::string text;
    if (native_) text += "on " + wire::to_string(options.listen.emplace(native_->endpoint())) + ", ";
    if (rocketmq_)
      text +=
          "for RocketMQ clients on " + wire::to_string(options.rocketmq_listen.emplace(rocketmq_->endpoint())) + ", ";
    if (admin_)
      text += fmt::format("admin page on {}://{}, ", options.tls ? "https" : "http",
                          wire::to_string(options.admin_listen.emplace(admin_->endpoint())));
    return text;
  }

  [[nodiscard]] ServerControl control() {
    return {[this] { asio::post(loop_, [this] { drain(); }); }, [this] { asio::post(loop_, [this] { step_down(); }); }};
  }

  void run() {
    signals_.async_wait([this](error_code, int) { drain(); });
    accept(native_.get(), [this](net::Stream& stream, Protocol::Changed changed) {
      return std::make_shared<Session>(engine_, caller_at(stream, "native"), std::move(changed));
    });
    accept(rocketmq_.get(), [this](net::Stream& stream, const Protocol::Changed& changed) {
      error_code gone;  // The first read will say so too.
      return std::make_shared<rocketmq::Session>(
          engine_, *gateway_, caller_at(stream, "RocketMQ"),
          advertised_.value_or(host_address_of(stream.socket().local_endpoint(gone))),
          host_address_of(stream.socket().remote_endpoint(gone)), changed);
    });
    accept(admin_.get(), [this](net::Stream& stream, Protocol::Changed changed) {
      return http::open_http_session(engine_, router_, caller_at(stream, "HTTP"), std::move(changed));
    });
    advance();
    const auto work = asio::make_work_guard(loop_);
    loop_.run();
  }

 private:
  [[nodiscard]] Caller caller_at(net::Stream& stream, const std::string& protocol) {
    error_code gone;  // The first read will say so too.
    const tcp::endpoint peer = stream.socket().remote_endpoint(gone);
    return {options_.users ? &*options_.users : nullptr,
            {protocol, host_address_of(peer).address, stream.is_encrypted(), options_.tls && !options_.allow_plaintext,
             source_of(peer)},
            engine_.log().id(),
            &guesses_};
  }

  [[nodiscard]] std::vector<const Caller*> clients() const {
    std::vector<const Caller*> callers;
    for (const auto& connection : connections_) {
      if (const Caller* caller = connection->caller()) callers.push_back(caller);
    }
    return callers;
  }

  void accept(Listener* listener, Connection::Open open) {
    if (listener == nullptr) return;
    const auto accepted = [this, open = std::move(open)](tcp::socket socket) {
      if (term_) return start_connection(std::move(socket), open);
      waiting_.emplace_back(std::move(socket), open);
    };
    listener->start({[this] { return connections_.size() + waiting_.size() < max_connections_; }, accepted});
  }

  void start_connection(tcp::socket socket, const Connection::Open& open) {
    const auto connection = std::make_shared<Connection>(
        std::move(socket), term_,
        Connection::Callbacks{[this] { advance_soon(); }, [this](const auto& closed) { connections_.erase(closed); },
                              [this](auto took) { engine_.note_turn(took); }});
    connections_.insert(connection);
    connection->start(options_.tls, open);
  }

  // A session lives until its last read or write has been cancelled, and only then can its leader go.
  void step_down() {
    if (!term_ || draining_) return;
    for (const auto& connection : std::exchange(connections_, {})) connection->cut();
    term_->on_end = [this] { asio::post(loop_, [this] { lead(); }); };
    term_.reset();
  }

  void lead() {
    gateway_.reset();
    engine_.replace_leader();
    gateway_ = std::make_unique<rocketmq::Gateway>(engine_.core());
    term_ = std::make_shared<Term>();
    for (auto& [socket, open] : std::exchange(waiting_, {})) start_connection(std::move(socket), open);
    advance_soon();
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
    if (!term_) return;  // The old leader's core still points at sessions that are being destroyed.
    if (draining_ && connections_.empty()) engine_.replica().stop();
    const auto start = std::chrono::steady_clock::now();
    engine_.advance();
    engine_.note_turn(std::chrono::steady_clock::now() - start);
    if (engine_.replica().stopped()) return loop_.stop();
    const bool was_idle = std::exchange(idle_, engine_.log().marked());
    if (idle_ && !was_idle && hooks_.became_idle) hooks_.became_idle();

    const Time deadline = std::min(engine_.next_deadline(), close_hoarders());
    if (deadline >= alarm_at_) return;
    alarm_at_ = deadline;
    alarm_.expires_after(std::clamp(deadline - host_.now(), Duration::zero(), kLongestSleep));
    alarm_.async_wait([this](error_code cancelled) {
      if (cancelled) return;
      alarm_at_ = kNever;
      advance_soon();
    });
  }

  // While anybody waits for memory, closes the stalled connections once a second. Returns the time of the next check.
  Time close_hoarders() {
    if (!engine_.budget().has_waiters()) return kNever;
    if (host_.now() < next_hoarding_check_) return next_hoarding_check_;
    for (const auto& connection : std::set(connections_)) connection->close_if_hoarding();
    return next_hoarding_check_ = host_.now() + std::chrono::seconds(1);
  }

  void drain() {
    spdlog::info("shutting down");
    draining_ = true;
    waiting_.clear();
    for (Listener* listener : {native_.get(), rocketmq_.get(), admin_.get()}) {
      if (listener != nullptr) listener->close();
    }
    for (const auto& connection : std::set(connections_)) connection->drain();
    drain_timer_.expires_after(kDrainTime);
    drain_timer_.async_wait([this](error_code) {
      for (const auto& connection : std::set(connections_)) connection->close();
    });
    advance_soon();
  }

  const ServerOptions& options_;
  const ServerHooks& hooks_;
  asio::io_context loop_{1};
  asio::signal_set signals_{loop_, SIGTERM, SIGINT};
  std::unique_ptr<Listener> native_;
  std::unique_ptr<Listener> rocketmq_;
  std::unique_ptr<Listener> admin_;
  std::optional<rocketmq::HostAddress> advertised_;
  asio::steady_timer drain_timer_{loop_};
  asio::steady_timer alarm_{loop_};
  Time alarm_at_ = kNever;
  Time next_hoarding_check_;
  bool advance_posted_ = false;
  bool idle_ = false;
  bool draining_ = false;
  std::size_t max_connections_ = claim_connection_limit();

  SystemHost host_;
  Guesses guesses_{host_};
  ThreadWorker writer_{loop_, [this] { advance(); }};
  ThreadWorker reader_{loop_, [this] { advance_soon(); }};
  ThreadWorker upkeep_{loop_, [this] { advance_soon(); }};
  Engine engine_;
  std::unique_ptr<rocketmq::Gateway> gateway_ = std::make_unique<rocketmq::Gateway>(engine_.core());
  std::shared_ptr<Term> term_ = std::make_shared<Term>();  // Null while there is no leader to take connections.
  std::vector<std::pair<tcp::socket, Connection::Open>> waiting_;
  http::Router router_{engine_, options_.admin_hosts, [this] { return clients(); }};
  std::set<std::shared_ptr<Connection>> connections_;
};

}  // namespace

void serve(const ServerOptions& options, const ServerHooks& hooks) {
  storage::DataDirectory directory(options.data_dir);
  const auto index = directory.open_index(storage::Access::read_write);
  const Disk disk{directory.log(), *index};

  auto current = options;
  const auto run = [&] {
    Server server(current, hooks, disk);
    spdlog::info("halfmq-broker {} ready {}data in {}", HALFMQ_VERSION, server.addresses(current),
                 wire::printable(std::filesystem::absolute(options.data_dir).string()));
    if (hooks.ready) hooks.ready(current, server.control());
    server.run();
  };
  try {
    run();
  } catch (const storage::IndexDamaged& damage) {
    // Most of the index is read only when needed, so this can come at any time. To clients it looks like a restart.
    spdlog::warn("{}; rebuilding it from the log", damage.what());
    index->clear();
    run();
  }
  spdlog::info("stopped");
}

}  // namespace halfmq::broker
