#include "broker/protocols/http/session.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>

#include "broker/protocols/native/session.hpp"

namespace halfmq::broker::http {
namespace {

namespace message = boost::beast::http;

constexpr std::size_t kMaxRequestBytes = 32 * wire::kKiB;  // Limits the header, and the body of a test message.

class HttpSession final : public Protocol {
 public:
  HttpSession(Engine& engine, Router& router, Caller caller, Changed changed)
      : engine_(engine), router_(router), caller_(std::move(caller)), changed_(std::move(changed)) {}

  // Reading and parsing take turns, so the buffer stays small, and never moves under a read.
  [[nodiscard]] bool wants_input() const override { return !ended_ && starved_; }
  [[nodiscard]] std::span<char> input_space() override {
    const auto space = input_.prepare(4 * wire::kKiB);
    return {static_cast<char*>(space.data()), space.size()};
  }
  void received(std::size_t bytes) override {
    input_.commit(bytes);
    starved_ = false;
  }

  void poll() override {
    if (!ended_ && !starved_ && is_idle()) parse() ? serve() : void(starved_ = true);
    if (exchange_) continue_exchange(*exchange_);
    if (scrape_) continue_scrape(*scrape_);
  }

  [[nodiscard]] bool has_output() const override { return !output_.empty(); }
  [[nodiscard]] std::vector<std::string_view> next_output() override {
    writing_since_ = engine_.host().now();
    return {std::string_view(output_).substr(sent_, wire::kMiB)};
  }
  void sent(std::size_t bytes) override {
    sent_ += bytes;
    if (sent_ < output_.size()) return;
    std::string().swap(output_);
    sent_ = 0;
    charge_.set(0);
  }
  [[nodiscard]] bool is_hoarding() const override {
    return has_output() && engine_.budget().output.has_waiters() &&
           writing_since_ < engine_.host().now() - kHoardingTime;
  }

  void drain(const std::string&) override {
    ended_ = true;
    changed_();
  }
  [[nodiscard]] bool finished() const override { return ended_ && is_idle(); }
  [[nodiscard]] std::string complaint() const override { return ""; }
  void disconnected() override {
    alarm_.reset();
    exchange_.reset();
    if (native_) std::exchange(native_, nullptr)->disconnected();
  }
  [[nodiscard]] std::chrono::seconds silence_limit() const override { return wire::kSilenceLimit; }
  [[nodiscard]] bool minds_silence() const override { return false; }
  [[nodiscard]] bool has_signed_in() const override { return has_asked_ && caller_.is_known(); }
  [[nodiscard]] const Caller& caller() const override { return caller_; }

 private:
  [[nodiscard]] bool is_idle() const { return !exchange_ && !scrape_ && output_.empty(); }

  // True once a request is whole.
  bool parse() {
    if (!parser_) {
      parser_ = std::make_unique<message::request_parser<message::string_body>>();
      parser_->header_limit(kMaxRequestBytes);
      parser_->body_limit(kMaxRequestBytes);
    }
    boost::beast::error_code error;
    while (!error && input_.size() > 0 && !parser_->is_done()) input_.consume(parser_->put(input_.data(), error));
    // The second condition catches a chunk header that never ends.
    if ((error && error != message::error::need_more) || (error && input_.size() > 2 * kMaxRequestBytes)) {
      ended_ = true;
      respond(error_page(400, error == message::error::body_limit ? "the body is larger than 32 KiB"
                                                                  : "the request is not HTTP: " + error.message()));
    }
    return !error && parser_->is_done();
  }

  void serve() try {
    const auto& request = parser_->get();
    const bool head_only = request.method() == message::verb::head;
    auto answer =
        router_.answer({head_only ? "GET" : request.method_string(), request.target(), request[message::field::host],
                        request[message::field::origin], request["Sec-Fetch-Site"],
                        request[message::field::authorization], request["Halfmq-Request-Id"], request.body()},
                       caller_);
    has_asked_ = true;
    // On a follower, the next request may be one for the leader.
    ended_ = !request.keep_alive() || engine_.stage() != Engine::Stage::serving;
    head_only_ = head_only;
    parser_.reset();
    if (const Page* page = std::get_if<Page>(&answer)) return respond(*page);
    if (Scrape* scrape = std::get_if<Scrape>(&answer)) return void(scrape_ = std::move(*scrape));
    exchange_ = std::get<Exchange>(std::move(answer));
  } catch (const TooSoon& wait) {
    if (engine_.stage() != Engine::Stage::serving) {
      ended_ = true;
      return respond(error_page(429, "too many sign-ins from this address have failed; try again later"));
    }
    alarm_ = engine_.core().pull().long_polls.until(LongPolls::kNothing, wait.next_chance, changed_);
  }

  void continue_scrape(Scrape& scrape) try {
    charge_.set(scrape.size());
    // A scrape must not wait for memory while it holds some, so a large one fails. One of the usual size goes through,
    // since metrics matter most when memory is short.
    if (scrape.size() > wire::kMiB && engine_.budget().output.is_full()) {
      respond(error_page(503, "the memory budget is used up; try again"));
    } else if (scrape.advance()) {
      respond({200, "text/plain; version=0.0.4; charset=utf-8", scrape.take()});
    } else {
      return changed_();
    }
    scrape_.reset();
  } catch (const NotLoaded&) {
    alarm_ = std::make_shared<bool>();  // Dropping it cancels the call.
    engine_.on_progress([alarm = std::weak_ptr(alarm_), changed = changed_] {
      if (!alarm.expired()) changed();
    });
  }

  void continue_exchange(Exchange& exchange) {
    if (!native_) {
      native_ = std::make_shared<Session>(engine_, caller_, changed_);
      native_->serve_alone(exchange.request());
    }
    native_->poll();
    if (!native_->has_output()) return;
    std::string frame;
    while (native_->has_output()) {
      const std::size_t before = frame.size();
      for (const std::string_view part : native_->next_output()) frame += part;
      native_->sent(frame.size() - before);
    }
    wire::Response response;
    wire::decode(std::string_view(frame).substr(sizeof(std::uint32_t)), response);
    std::exchange(native_, nullptr)->disconnected();
    auto page = exchange.take(response);
    charge_.set(exchange.bytes());
    // As a scrape, a long answer must not wait for memory while it holds some.
    if (!page && exchange.bytes() > wire::kMiB && engine_.budget().output.is_full())
      page = error_page(503, "the memory budget is used up; try again");
    if (!page) return changed_();
    exchange_.reset();
    respond(*page);
  }

  void respond(const Page& page) {
    message::response<message::empty_body> response(static_cast<message::status>(page.status), 11);
    response.set(message::field::content_type, page.type);
    response.set(message::field::cache_control, "no-store");
    response.set("X-Content-Type-Options", "nosniff");
    response.set("Cross-Origin-Resource-Policy", "same-origin");
    response.set("Cross-Origin-Opener-Policy", "same-origin");
    response.set("Content-Security-Policy",
                 "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
                 "base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
    if (page.asks_for_password)
      response.set(message::field::www_authenticate, R"(Basic realm="HalfMQ", charset="UTF-8")");
    response.keep_alive(!ended_);
    response.content_length(page.body.size());
    output_ = (std::ostringstream() << response.base()).str();
    if (!std::exchange(head_only_, false)) output_ += page.body;
    charge_.set(output_.size());
  }

  Engine& engine_;
  Router& router_;
  Caller caller_;
  Changed changed_;
  boost::beast::flat_buffer input_;
  std::unique_ptr<message::request_parser<message::string_body>> parser_;
  std::shared_ptr<Session> native_;
  std::optional<Exchange> exchange_;
  std::optional<Scrape> scrape_;
  std::string output_;
  std::size_t sent_ = 0;
  Pool::Charge charge_{engine_.budget().output};
  Time writing_since_ = kNever;
  Registration alarm_;
  bool has_asked_ = false;
  bool head_only_ = false;
  bool starved_ = true;
  bool ended_ = false;
};

}  // namespace

std::shared_ptr<Protocol> open_http_session(Engine& engine, Router& router, Caller caller, Protocol::Changed changed) {
  return std::make_shared<HttpSession>(engine, router, std::move(caller), std::move(changed));
}

}  // namespace halfmq::broker::http
