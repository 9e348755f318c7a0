#include "client/connection/link.hpp"

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>

#include "client/connection/convert.hpp"
#include "client/connection/leader_search.hpp"
#include "client/connection/redial.hpp"
#include "proto/framing.hpp"
#include "proto/limits.hpp"
#include "proto/net/stream.hpp"

namespace halfmq::client {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using std::chrono::milliseconds;

constexpr std::uint64_t kOwnCall = 1;  // Hello and heartbeats.

constexpr milliseconds kWatchInterval{50};

// One connection. Handlers keep theirs alive, and do nothing once it is no longer the current one.
struct Dial {
  Dial(asio::io_context& loop, Lead found) : lead(std::move(found)), stream(tcp::socket(loop)) {}

  Lead lead;

  net::Stream stream;
  tcp::socket& socket = stream.socket();
  wire::FrameReader input;
  std::string output;  // Not empty while a write is under way.
  bool greeted = false;
  bool heartbeat_due = false;
};

}  // namespace

class Link::Impl {
 public:
  Impl(Owner& owner, std::vector<wire::Endpoint> servers, milliseconds heartbeat_interval)
      : owner_(owner), nodes_(std::move(servers)), heartbeat_interval_(heartbeat_interval) {}

  void start(const ConnectionOptions& options) {
    trust_ = Trust(options);
    connect();
    tick();
    thread_ = std::thread([this] { loop_.run(); });
  }

  void stop() {
    loop_.stop();
    if (thread_.joinable()) thread_.join();
    search_.reset();
    close();
  }

  void send_soon() {
    if (send_posted_.exchange(true)) return;
    asio::post(loop_, [this] {
      send_posted_ = false;
      write();
    });
  }

  void set_alarm(Clock::time_point time) {
    // The time is not captured in the handler, because another thread's post can overtake an earlier one from this
    // thread.
    alarm_at_ = time;
    asio::post(loop_, [this] {
      alarm_.expires_at(alarm_at_);
      alarm_.async_wait([this](error_code cancelled) {
        if (!cancelled) owner_.alarm();
      });
    });
  }

  void reconnect(Error cause) {
    asio::post(loop_, [this, cause = std::move(cause)] {
      redial_.slow_down();
      fail(cause);
    });
  }

  [[nodiscard]] bool on_own_thread() { return loop_.get_executor().running_in_this_thread(); }

 private:
  // Wraps a completion handler, so that it runs only if its attempt is still current and the operation succeeded.
  template <class Next>
  auto then(Next next) {
    return [this, attempt = attempt_, next](error_code error, const auto& result) {
      if (attempt != attempt_) return;
      if (error) return fail(failure_of(error));
      next(result);
    };
  }

  void connect() {
    if (nodes_.all().size() == 1) return dial({nodes_.all().front(), 0});
    search({});
  }

  // `doubted` is the present connection's, if there is one.
  void search(const std::optional<Lead>& doubted) {
    const auto found = [this](const Lead& lead) {
      fail({ErrorCode::unavailable, "another node has taken over"});
      dial(lead);
    };
    const auto failed = [this](const Error& cause) {
      if (!attempt_) owner_.disconnected(cause);
    };
    search_ = std::make_unique<LeaderSearch>(loop_, trust_, nodes_, LeaderChoice(nodes_, doubted, Clock::now()),
                                             LeaderSearch::Callbacks{found, failed});
  }

  void dial(const Lead& lead) {
    attempt_ = std::make_shared<Dial>(loop_, lead);
    search_.reset();
    redial_.dialled(Clock::now());
    attempt_->stream.connect(
        attempt_->lead.node, trust_.tls(),
        [this, attempt = attempt_](error_code error, std::size_t) {
          if (attempt != attempt_) return;
          if (error) return fail(connect_failure(attempt->stream, error));
          redial_.opened();
          greet();
        },
        turn_);
    watch_leader();
  }

  // False if the link has found that it is talking to a follower, and looks for a shorter way.
  bool welcomed(const wire::Welcome& welcome) {
    nodes_.learn(welcome);
    const bool was_found = std::exchange(attempt_->lead.term, welcome.term()) != 0;
    if (welcome.is_relayed() && !was_found && nodes_.all().size() > 1) {
      close();
      search({});
      return false;
    }
    attempt_->greeted = true;
    redial_.welcomed();
    watch_leader();
    owner_.connected(welcome);
    return true;
  }

  void watch_leader() {
    if (nodes_.all().size() == 1 && attempt_->lead.term == 0) return;
    watch_.expires_after(kWatchInterval);
    watch_.async_wait([this, attempt = attempt_](error_code cancelled) {
      if (cancelled || attempt != attempt_) return;
      const auto now = Clock::now();
      const bool begins_to_doubt = !search_ && redial_.doubts_leader(now);
      if (begins_to_doubt) search(attempt->lead);
      // A call may take long for a good reason, but the answer to a heartbeat does not.
      if (begins_to_doubt || redial_.needs_ping(now)) attempt->heartbeat_due = true;
      write();
      watch_leader();
    });
  }

  void greet() {
    wire::Request request;
    request.set_call(kOwnCall);
    *request.mutable_hello() = owner_.hello();
    request.mutable_hello()->set_protocol_version(wire::kProtocolVersion);
    wire::append_frame(attempt_->output, request);
    send_output();
    read();
  }

  void write() {
    if (!attempt_ || !attempt_->greeted || !attempt_->output.empty()) return;
    if (std::exchange(attempt_->heartbeat_due, false)) {
      wire::Request request;
      request.set_call(kOwnCall);
      request.mutable_heartbeat();
      wire::append_frame(attempt_->output, request);
    }
    owner_.fill(attempt_->output);
    if (!attempt_->output.empty()) send_output();
  }

  void send_output() {
    redial_.sent(Clock::now());
    attempt_->stream.write({asio::buffer(attempt_->output)}, then([this](std::size_t) {
                             attempt_->output.clear();
                             write();
                           }));
  }

  void read() {
    attempt_->stream.read_some(attempt_->input.space(), then([this](std::size_t bytes) {
                                 redial_.heard(Clock::now());
                                 search_.reset();
                                 attempt_->input.filled(bytes);
                                 const auto fault = take_frames();
                                 owner_.caught_up();
                                 if (fault) return fail(*fault);
                                 if (!attempt_) return;
                                 write();
                                 read();
                               }));
  }

  // Returns why the connection cannot go on, if it cannot.
  std::optional<Error> take_frames() try {
    while (const auto frame = attempt_->input.front()) {
      wire::Response response;
      wire::decode(*frame, response);
      attempt_->input.pop();
      if (response.has_refusal() && response.call() < kFirstFreeCall) {
        return from_wire(wire::Violation{response.refusal().code(), response.refusal().reason()});
      }
      if (response.has_welcome()) {
        if (!welcomed(response.welcome())) break;
      } else if (response.call() != kOwnCall) {
        owner_.received(std::move(response));
      }
    }
    return std::nullopt;
  } catch (const wire::MalformedFrame& fault) {
    return Error{ErrorCode::unavailable, std::string("it does not answer like a HalfMQ broker (") + fault.what() + ")"};
  }

  void tick() {
    ticker_.expires_after(heartbeat_interval_);
    ticker_.async_wait([this](error_code) {
      tick();
      if (!attempt_) return;
      if (redial_.is_silent(Clock::now())) return fail({ErrorCode::unavailable, "it does not respond"});
      attempt_->heartbeat_due = true;
      write();
    });
  }

  void fail(const Error& cause) {
    if (!attempt_) return;
    // An address may accept connections and never answer, as a frozen broker's does.
    if (!attempt_->greeted && attempt_->socket.is_open() && cause.code == ErrorCode::unavailable) ++turn_;
    close();
    search_.reset();
    owner_.disconnected(cause);
    retry_.expires_after(redial_.failed());
    retry_.async_wait([this](error_code cancelled) {
      if (!cancelled && !attempt_ && !search_) connect();
    });
  }

  void close() {
    error_code ignored;
    const auto attempt = std::exchange(attempt_, nullptr);
    if (!attempt) return;
    std::ignore =
        attempt->socket.shutdown(tcp::socket::shutdown_send, ignored);  // A forked child may have it open too.
    attempt->stream.close();
  }

  Owner& owner_;
  KnownNodes nodes_;
  milliseconds heartbeat_interval_;
  Redial redial_;
  std::size_t turn_ = 0;
  Trust trust_;
  asio::io_context loop_{1};
  asio::steady_timer watch_{loop_};
  asio::steady_timer retry_{loop_};
  asio::steady_timer ticker_{loop_};
  asio::steady_timer alarm_{loop_};
  std::shared_ptr<Dial> attempt_;
  std::unique_ptr<LeaderSearch> search_;
  std::atomic<Clock::time_point> alarm_at_ = kNoDeadline;
  std::atomic<bool> send_posted_ = false;
  std::thread thread_;
};

Link::Link(Owner& owner, std::vector<wire::Endpoint> servers, milliseconds heartbeat_interval)
    : impl_(std::make_unique<Impl>(owner, std::move(servers), heartbeat_interval)) {}
Link::~Link() { impl_->stop(); }
void Link::start(const ConnectionOptions& options) { impl_->start(options); }
void Link::stop() { impl_->stop(); }
void Link::send_soon() { impl_->send_soon(); }
void Link::set_alarm(Clock::time_point time) { impl_->set_alarm(time); }
void Link::reconnect(Error cause) { impl_->reconnect(std::move(cause)); }
bool Link::on_own_thread() const { return impl_->on_own_thread(); }

}  // namespace halfmq::client
