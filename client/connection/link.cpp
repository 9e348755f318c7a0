#include "client/connection/link.hpp"

#include <fcntl.h>

#include <atomic>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>

#include "client/connection/convert.hpp"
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

// One connection. Handlers keep theirs alive, and do nothing once it is no longer the current one.
struct Dial {
  explicit Dial(asio::io_context& loop) : stream(tcp::socket(loop)) {}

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
  Impl(Owner& owner, wire::Endpoint server, milliseconds heartbeat_interval)
      : owner_(owner), server_(std::move(server)), heartbeat_interval_(heartbeat_interval) {}

  void start(const std::optional<std::string>& authorities) {
    if (authorities) tls_ = net::client_tls(*authorities);
    connect();
    tick();
    thread_ = std::thread([this] { loop_.run(); });
  }

  void stop() {
    loop_.stop();
    if (thread_.joinable()) thread_.join();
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
      if (error)
        return fail(
            {ErrorCode::unavailable, error == asio::error::eof ? "the connection was closed" : error.message()});
      next(result);
    };
  }

  void connect() {
    attempt_ = std::make_shared<Dial>(loop_);
    redial_.dialled(Clock::now());
    resolver_.async_resolve(server_.host, std::to_string(server_.port), then([this](const auto& endpoints) {
                              asio::async_connect(attempt_->socket, endpoints, then([this](const auto&) { secure(); }));
                            }));
  }

  void secure() {
    redial_.opened();
    error_code gone;  // The first read will say so too.
    std::ignore = attempt_->socket.set_option(tcp::no_delay(true), gone);
    // A child process that kept the socket would hide this one's death from the broker.
    ::fcntl(attempt_->socket.native_handle(), F_SETFD, FD_CLOEXEC);
    if (!tls_) return greet();
    attempt_->stream.secure(tls_, server_.host, [this, attempt = attempt_](error_code error, std::size_t) {
      if (attempt != attempt_) return;
      if (!error) return greet();
      const std::string distrust = attempt->stream.distrust();
      if (!distrust.empty())
        return fail({ErrorCode::forbidden, "the broker's certificate is not trusted: " + distrust});
      fail({ErrorCode::unavailable,
            "the TLS handshake failed (" + error.message() + "); has the broker a certificate?"});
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
    attempt_->stream.write({asio::buffer(attempt_->output)}, then([this](std::size_t) {
                             attempt_->output.clear();
                             write();
                           }));
  }

  void read() {
    attempt_->stream.read_some(attempt_->input.space(), then([this](std::size_t bytes) {
                                 redial_.heard(Clock::now());
                                 attempt_->input.filled(bytes);
                                 const auto fault = take_frames();
                                 owner_.caught_up();
                                 if (fault) return fail(*fault);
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
        attempt_->greeted = true;
        redial_.welcomed();
        owner_.connected(response.welcome());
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
    close();
    owner_.disconnected(cause);
    retry_.expires_after(redial_.failed());
    retry_.async_wait([this](error_code) { connect(); });
  }

  void close() {
    error_code ignored;
    const auto attempt = std::exchange(attempt_, nullptr);
    if (!attempt) return;
    std::ignore =
        attempt->socket.shutdown(tcp::socket::shutdown_send, ignored);  // A forked child may have it open too.
    std::ignore = attempt->socket.close(ignored);
  }

  Owner& owner_;
  wire::Endpoint server_;
  milliseconds heartbeat_interval_;
  Redial redial_;
  net::Tls tls_;
  asio::io_context loop_{1};
  tcp::resolver resolver_{loop_};
  asio::steady_timer retry_{loop_};
  asio::steady_timer ticker_{loop_};
  asio::steady_timer alarm_{loop_};
  std::shared_ptr<Dial> attempt_;
  std::atomic<Clock::time_point> alarm_at_ = kNoDeadline;
  std::atomic<bool> send_posted_ = false;
  std::thread thread_;
};

Link::Link(Owner& owner, wire::Endpoint server, milliseconds heartbeat_interval)
    : impl_(std::make_unique<Impl>(owner, std::move(server), heartbeat_interval)) {}
Link::~Link() { impl_->stop(); }
void Link::start(const std::optional<std::string>& authorities) { impl_->start(authorities); }
void Link::stop() { impl_->stop(); }
void Link::send_soon() { impl_->send_soon(); }
void Link::set_alarm(Clock::time_point time) { impl_->set_alarm(time); }
void Link::reconnect(Error cause) { impl_->reconnect(std::move(cause)); }
bool Link::on_own_thread() const { return impl_->on_own_thread(); }

}  // namespace halfmq::client
