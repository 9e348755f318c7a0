#include "client/connection/channel.hpp"

#include <boost/asio/ip/host_name.hpp>
#include <cerrno>

#include "client/connection/client_status.hpp"
#include "proto/framing.hpp"
#include "proto/text.hpp"

namespace halfmq::client {
namespace {

// Small enough that the broker starts on the first requests while later ones are being written.
constexpr std::size_t kBytesPerWrite = 64 * wire::kKiB;

// Finding the expired calls means looking at all of them, so deadlines that are closer than this share one look.
constexpr std::chrono::milliseconds kAlarmSpacing{5};

constexpr std::chrono::milliseconds kPatienceIfOptional{1000};

Error closed_error() { return {ErrorCode::closed, "the client has been closed"}; }

}  // namespace

void log(const ConnectionOptions& options, LogLevel level, std::string_view line) {
  if (options.log) options.log(level, wire::printable((options.name.empty() ? "" : options.name + ": ").append(line)));
}

Channel::Channel(ConnectionOptions options, Events events, std::chrono::milliseconds heartbeat_interval)
    : options_(std::move(options)),
      events_(std::move(events)),
      servers_(wire::parse_endpoints(options_.server)),
      link_(*this, servers_, heartbeat_interval) {}

Status Channel::open() {
  if (servers_.empty())
    return Error{ErrorCode::invalid, "the server " + wire::in_quotes(options_.server) + " is not HOST:PORT"};
  try {
    link_.start(options_);
  } catch (const std::runtime_error& error) {
    return Error{ErrorCode::invalid, error.what()};
  }
  const auto deadline = deadline_after(
      options_.require_broker ? options_.connect_timeout : std::min(options_.connect_timeout, kPatienceIfOptional));
  std::unique_lock lock(mutex_);
  // One node's failure says nothing of a cluster.
  const bool stops_at_failure = !options_.require_broker && servers_.size() == 1;
  changed_.wait_until(lock, deadline,
                      [&] { return was_connected_ || refusal_ || (stops_at_failure && last_failure_); });
  const auto answer_by = was_connected_ ? deadline_after(options_.timeout) : Clock::now();
  lock.unlock();
  Status started = await_start(answer_by);
  if (started || options_.require_broker || started.error().code != ErrorCode::unavailable) return started;
  warn("starting without the broker: " + started.error().message);
  return {};
}

Status Channel::await_start(Clock::time_point deadline) {
  if (has_started_) return {};
  if (!owner_.is_this_process()) return owner_.require();
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return has_started_ || closed_ || refusal_ || consent_; });
  if (has_started_) return {};
  const Status problem = standing();
  return problem ? unavailable() : problem;
}

void Channel::note_consent(const Status& answer) {
  std::unique_lock lock(mutex_);
  const bool was_refused = consent_ && !*consent_;
  const bool is_told = has_started_ || !options_.require_broker;  // Otherwise, open() returns the refusal.
  consent_ = answer;
  if (answer) has_started_ = true;
  lock.unlock();
  changed_.notify_all();
  if (answer && was_refused) warn("the broker no longer refuses this client");
  if (!answer && !was_refused && is_told)
    log(LogLevel::error, "the broker refuses this client: " + answer.error().message);
}

void Channel::note_consent_or_reconnect(const Status& answer) {
  // A request that was lost with its connection has not been refused, and the next connection makes it again.
  if (const std::lock_guard lock(mutex_); !answer && !connected_) return;
  note_consent(answer);
  if (!answer) link_.reconnect({ErrorCode::unavailable, answer.error().message});
}

Status Channel::start(wire::Request& request, const Terms& terms, Reply reply) {
  if (!owner_.is_this_process()) return owner_.require();
  const std::uint64_t number = next_call_++;
  request.set_call(number);
  Call call{.kind = terms.kind,
            .deadline = terms.deadline ? *terms.deadline : deadline_after(options_.timeout),
            .reply = std::move(reply)};
  if (request.ByteSizeLong() > wire::kMaxFrameBytes)
    return Error{ErrorCode::too_large, "the request is larger than a frame"};
  wire::append_frame(call.frame, request);
  {
    std::unique_lock lock(mutex_);
    const auto admitted = [&] { return closed_ || terms.when_full == WhenFull::admit || has_room(call.frame.size()); };
    if (terms.when_full == WhenFull::wait ? !changed_.wait_until(lock, call.deadline, admitted) : !admitted()) {
      return Error{ErrorCode::queue_full,
                   "the queue is full: " + std::to_string(calls_.size()) + " calls await an answer"};
    }
    if (closed_) return closed_error();
    if (terms.kind == CallKind::this_connection && !connected_) return unavailable();
    if (refusal_ && call.deadline != kNoDeadline) return *refusal_;
    if (call.deadline < alarm_at_) link_.set_alarm(alarm_at_ = call.deadline);
    call.serial = admitted_++;
    calls_.add(number, std::move(call));
    ++unfinished_;
  }
  link_.send_soon();
  return {};
}

Result<wire::Response> Channel::call(wire::Request& request, const Terms& terms) {
  return await<Result<wire::Response>>([&](auto reply) { return start(request, terms, std::move(reply)); });
}

Status Channel::may_block() const {
  if (!owner_.is_this_process() || !link_.on_own_thread()) return owner_.require();
  return Error{ErrorCode::invalid,
               "a callback cannot make a blocking call on its own client; use the asynchronous one"};
}

Status Channel::flush(Clock::time_point deadline) {
  if (auto status = may_block(); !status) return status;
  std::unique_lock lock(mutex_);
  const auto flush = flushes_.insert(flushes_.end(), {admitted_, unfinished_});
  const bool finished = changed_.wait_until(lock, deadline, [&] { return flush->unfinished == 0; });
  flushes_.erase(flush);
  if (finished) return {};
  return Error{ErrorCode::outcome_unknown, std::string(kOutcomeUnknownPrefix) + unavailable().message};
}

bool Channel::idle() {
  const std::lock_guard lock(mutex_);
  return unfinished_ == 0;
}

Status Channel::connection_status() {
  const std::lock_guard lock(mutex_);
  return standing();
}

ClientStatus Channel::status() {
  if (!owner_.is_this_process()) return status_of(owner_.require());
  const std::lock_guard lock(mutex_);
  ClientStatus status = status_of(standing());
  status.statistics = statistics_;
  status.statistics.pending_calls = calls_.size();
  status.statistics.pending_bytes = calls_.bytes();
  return status;
}

void Channel::count(std::uint64_t Statistics::* what, std::uint64_t more) {
  const std::lock_guard lock(mutex_);
  statistics_.*what += more;
}

void Channel::wake_at(Clock::time_point time) {
  const std::lock_guard lock(mutex_);
  wake_at_ = std::min(wake_at_, time);
  if (time < alarm_at_) link_.set_alarm(alarm_at_ = time);
}

void Channel::close() {
  std::call_once(closing_, [this] {
    link_.stop();
    std::unique_lock lock(mutex_);
    closed_ = true;
    connected_ = false;
    const auto calls = calls_.remove_all();
    lock.unlock();
    abandon(calls, closed_error());
    if (has_started_) log(LogLevel::info, "closed the connection to " + options_.server);
  });
}

wire::Hello Channel::hello() {
  wire::Hello hello;
  hello.set_user(options_.user);
  hello.set_password(options_.password);
  boost::system::error_code nameless;
  hello.set_name(!options_.name.empty() ? options_.name
                                        : program_invocation_short_name + ("@" + boost::asio::ip::host_name(nameless)));
  if (events_.greeting) events_.greeting(hello);
  return hello;
}

void Channel::connected(const wire::Welcome& welcome) {
  // This runs before open() can return, so that its caller sees what the Welcome brought.
  if (events_.welcomed) events_.welcomed(welcome);
  std::unique_lock lock(mutex_);
  connected_ = true;
  const bool is_news = std::exchange(was_connected_, true) || last_failure_;
  const bool is_awaited = !has_started_ && options_.require_broker;
  const bool is_refused = consent_ && !*consent_;
  if (!events_.needs_consent) has_started_ = true;
  last_failure_.reset();
  refusal_.reset();
  lock.unlock();
  changed_.notify_all();
  if (!is_refused) {
    is_news && !is_awaited ? warn("reconnected to " + options_.server)
                           : log(LogLevel::info, "connected to " + options_.server);
  }
  if (events_.connected) events_.connected();
}

void Channel::disconnected(const Error& cause) {
  std::unique_lock lock(mutex_);
  last_failure_ = cause;
  if (!std::exchange(connected_, false)) {
    lock.unlock();
    return cause.code == ErrorCode::unavailable ? changed_.notify_all() : refuse(cause);
  }
  const auto lost = calls_.remove_lost_with_connection();
  const Error error = unavailable();
  const bool is_refused = consent_ && !*consent_;
  if (!is_refused) ++statistics_.lost_connections;
  lock.unlock();
  if (!is_refused) warn("lost the connection to " + options_.server + ": " + cause.message);
  if (events_.disconnected) events_.disconnected();
  abandon(lost, error);
}

// The calls without a deadline stay, since nobody waits for them, and the refusal may end.
void Channel::refuse(const Error& cause) {
  std::unique_lock lock(mutex_);
  const bool is_news = !std::exchange(refusal_, cause) && (has_started_ || !options_.require_broker);
  const auto awaited = calls_.remove_expired(kNoDeadline - Clock::duration(1));
  lock.unlock();
  if (is_news) log(LogLevel::error, "cannot connect to " + options_.server + ": " + cause.message);
  abandon(awaited, cause);
}

void Channel::fill(std::string& out) {
  const std::lock_guard lock(mutex_);
  calls_.take_unsent(out, kBytesPerWrite);
}

void Channel::received(wire::Response response) {
  if (response.call() == 0) {
    if (events_.pushed) events_.pushed(response);
    return;
  }
  std::unique_lock lock(mutex_);
  const auto call = calls_.remove(response.call());
  lock.unlock();
  if (call) finish(*call, call->answered(std::move(response)));
}

void Channel::caught_up() {
  if (events_.caught_up) events_.caught_up();
  changed_.notify_all();
}

void Channel::alarm() {
  std::unique_lock lock(mutex_);
  const auto now = Clock::now();
  const auto expired = calls_.remove_expired(now);
  const bool wakes = wake_at_ <= now;
  if (wakes) wake_at_ = kNoDeadline;
  alarm_at_ = std::min(wake_at_, std::max(calls_.earliest_deadline(), now + kAlarmSpacing));
  link_.set_alarm(alarm_at_);
  const Error error = unavailable();
  lock.unlock();
  abandon(expired, error);
  if (wakes) caught_up();
}

Status Channel::standing() const {
  if (closed_) return closed_error();
  if (refusal_) return *refusal_;
  if (consent_ && !*consent_) return *consent_;
  return connected_ ? Status() : unavailable();
}

bool Channel::has_room(std::size_t bytes) const {
  return calls_.size() == 0 ||
         (calls_.size() < options_.max_pending_calls && calls_.bytes() + bytes <= options_.max_pending_bytes);
}

Error Channel::unavailable() const {
  if (!last_failure_) return {ErrorCode::unavailable, "the broker at " + options_.server + " did not answer in time"};
  return {ErrorCode::unavailable, "cannot reach the broker at " + options_.server + ": " + last_failure_->message};
}

void Channel::finish(const Call& call, Result<wire::Response> result) {
  if (!result) count(&Statistics::failed_calls);
  try {
    if (call.reply) call.reply(std::move(result));
  } catch (...) {
    warn("a callback threw: " + describe_current_exception());
  }
  const std::lock_guard lock(mutex_);
  --unfinished_;
  for (Flush& flush : flushes_) flush.unfinished -= call.serial < flush.before_serial ? 1 : 0;
}

void Channel::abandon(const std::vector<Call>& calls, const Error& cause) {
  for (const Call& call : calls) finish(call, call.abandoned(cause));
  changed_.notify_all();
}

std::string describe_current_exception() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace halfmq::client
