#include "client/connection/node_poll.hpp"

#include <boost/asio/steady_timer.hpp>

#include "client/connection/convert.hpp"
#include "proto/framing.hpp"
#include "proto/limits.hpp"

namespace halfmq::client {
namespace {

class Poller : public std::enable_shared_from_this<Poller> {
 public:
  using Answered = std::function<void(const Result<wire::Cluster>&)>;

  Poller(boost::asio::io_context& loop, Trust& trust, wire::Endpoint node, std::string frame, Answered answered)
      : loop_(loop),
        trust_(trust),
        node_(std::move(node)),
        frame_(std::move(frame)),
        answered_(std::move(answered)),
        timer_(loop) {}

  void ask() {
    const auto round = round_ = std::make_shared<Round>(loop_);
    after(kAnswerTime, [this] {
      ++turn_;
      finish(Error{ErrorCode::unavailable, "it does not respond"});
    });
    round->stream.connect(node_, trust_.tls(), step([this](boost::system::error_code error, std::size_t) {
                            if (error) return finish(connect_failure(round_->stream, error));
                            round_->stream.write({boost::asio::buffer(frame_)}, step([this](auto, auto) { read(); }));
                          }),
                          turn_);
  }

  void stop() {
    if (round_) std::exchange(round_, nullptr)->stream.close();
    answered_ = nullptr;
    ++alarms_;
  }

 private:
  static constexpr std::chrono::seconds kAnswerTime{2};
  static constexpr std::chrono::milliseconds kLongestPause{250};

  struct Round {
    explicit Round(boost::asio::io_context& loop) : stream(boost::asio::ip::tcp::socket(loop)) {}

    net::Stream stream;
    wire::FrameReader input;
  };

  // Wraps what follows a step of the present round.
  net::Stream::Done step(net::Stream::Done next) {
    return [self = shared_from_this(), round = round_, next = std::move(next)](auto error, std::size_t bytes) {
      if (round == self->round_) next(error, bytes);
    };
  }

  // Replaces the last call's alarm.
  void after(std::chrono::milliseconds delay, std::function<void()> then) {
    timer_.expires_after(delay);
    timer_.async_wait([self = shared_from_this(), alarm = ++alarms_, then = std::move(then)](auto) {
      if (alarm == self->alarms_) then();
    });
  }

  void read() {
    round_->stream.read_some(round_->input.space(), step([this](boost::system::error_code error, std::size_t bytes) {
                               if (error) return finish(failure_of(error));
                               round_->input.filled(bytes);
                               if (const auto answer = take_answer()) return finish(*answer);
                               read();
                             }));
  }

  std::optional<Result<wire::Cluster>> take_answer() try {
    const auto frame = round_->input.front(wire::kMiB);
    if (!frame) return std::nullopt;
    wire::Response response;
    wire::decode(*frame, response);
    if (response.has_cluster()) return response.cluster();
    if (response.call() == 0 && response.refusal().code() == wire::Refusal::INVALID)
      return Error{ErrorCode::invalid, "that broker is too old to be part of a cluster"};
    return client::from_wire(wire::Violation{response.refusal().code(), response.refusal().reason()});
  } catch (const wire::MalformedFrame&) {
    return Error{ErrorCode::unavailable, "it does not answer like a HalfMQ broker"};
  }

  void finish(const Result<wire::Cluster>& result) {
    std::exchange(round_, nullptr)->stream.close();
    after(std::exchange(pause_, std::min(pause_ * 5 / 4, kLongestPause)), [this] { ask(); });
    const Answered answered = answered_;
    answered(result);
  }

  boost::asio::io_context& loop_;
  Trust& trust_;
  wire::Endpoint node_;
  std::string frame_;
  Answered answered_;
  boost::asio::steady_timer timer_;
  std::shared_ptr<Round> round_;
  std::uint64_t alarms_ = 0;
  std::size_t turn_ = 0;
  std::chrono::milliseconds pause_{10};
};

}  // namespace

Error failure_of(boost::system::error_code error) {
  return {ErrorCode::unavailable, error == boost::asio::error::eof ? "the connection was closed" : error.message()};
}

Error connect_failure(const net::Stream& stream, boost::system::error_code error) {
  if (!stream.is_encrypted()) return failure_of(error);
  if (const std::string distrust = stream.distrust(); !distrust.empty())
    return {ErrorCode::forbidden, "the broker's certificate is not trusted: " + distrust};
  return {ErrorCode::unavailable, "the TLS handshake failed (" + error.message() + "); has the broker a certificate?"};
}

NodePoll poll_node(boost::asio::io_context& loop, Trust& trust, wire::Endpoint node, const wire::ClusterQuery& query,
                   std::function<void(const Result<wire::Cluster>&)> answered) {
  wire::Request request;
  request.set_call(1);
  *request.mutable_cluster_query() = query;
  std::string frame;
  wire::append_frame(frame, request);
  const auto poller = std::make_shared<Poller>(loop, trust, std::move(node), std::move(frame), std::move(answered));
  poller->ask();
  return {nullptr, [poller](void*) { poller->stop(); }};
}

}  // namespace halfmq::client
