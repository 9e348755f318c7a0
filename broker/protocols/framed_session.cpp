#include "broker/protocols/framed_session.hpp"

#include "storage/fs/invariant.hpp"

namespace halfmq::broker {
namespace {

// With this much unsent, no more requests are served. Deliveries and checks alone never reach it.
constexpr std::size_t kMaxUnsentBytes = 48 * wire::kMiB;
// No more messages are pushed to a client that has this much on its way. They stay in the log, where they cost nothing.
constexpr std::size_t kWindowBytes = 16 * wire::kMiB;
constexpr std::size_t kWindowBytesWhenShort = wire::kMiB;
// A connection may have this much unsent whatever the others hold, so that replies and heartbeats always pass.
constexpr std::size_t kOwnBytes = 64 * wire::kKiB;
// A frame is in memory twice: as received, and decoded.
constexpr std::size_t kCopiesOfInput = 2;

// After this many requests, other connections are served, and the disk starts writing while the next are decided.
constexpr int kRequestsPerTurn = 64;

}  // namespace

std::span<char> FramedSession::input_space() {
  const auto space = input_.space(has_signed_in() && engine_.budget().input.can_spare());
  input_charge_.set(input_.capacity() > wire::FrameReader::kIdleBytes ? kCopiesOfInput * input_.capacity() : 0);
  return space;
}

void FramedSession::received(std::size_t bytes) {
  read_since_ += bytes;
  if (input_.needed() == 0 || read_since_ >= wire::kMiB) {
    read_since_ = 0;
    reading_since_ = engine_.host().now();
  }
  input_.filled(bytes);
}

std::vector<std::string_view> FramedSession::next_output() {
  writing_since_ = engine_.host().now();
  return output_.committed();
}

void FramedSession::sent(std::size_t bytes) {
  writing_since_ = kNever;
  output_.sent(bytes);
}

bool FramedSession::is_hoarding() const {
  const Budget& budget = engine_.budget();
  const Time long_ago = engine_.host().now() - kHoardingTime;
  const bool is_not_reading = writing_since_ < long_ago && unsent_bytes() >= kOwnBytes;
  if (is_not_reading && budget.output.has_waiters()) return true;
  if (!budget.input.has_waiters() || input_charge_.bytes() == 0) return false;
  return stalled_ ? is_not_reading : input_.needed() > wire::FrameReader::kIdleBytes && reading_since_ < long_ago;
}

void FramedSession::poll() {
  try {
    serve_requests();
  } catch (const wire::MalformedFrame& fault) {
    end(fault.what());
    withdraw(Ending::malformed, fault.what());
  }
  const bool more_waits = follow_up();

  if ((std::exchange(awaits_memory_, false) || request_waits_ || more_waits) && !std::exchange(awaits_progress_, true))
    engine_.on_progress(waker(&FramedSession::awaits_progress_));
  if (const auto round = output_.awaited(); round && !std::exchange(awaits_commit_, true))
    engine_.gate().wait_for(*round, waker(&FramedSession::awaits_commit_));
}

std::function<void()> FramedSession::waker(bool FramedSession::* flag) {
  return [weak = weak_from_this(), flag] {
    if (const auto self = weak.lock()) {
      (*self).*flag = false;
      self->changed_();
    }
  };
}

bool FramedSession::try_to_serve() {
  Core& core = engine_.core();
  const std::uint64_t decisions = core.journal().decisions();
  try {
    return serve_request();
  } catch (const TooSoon& wait) {
    alarm_ = core.pull().long_polls.until(LongPolls::kNothing, wait.next_chance, changed_);
  } catch (const NotLoaded&) {
    invariant(core.journal().decisions() == decisions, "a request that is to be made again has had no effect");
  }
  return false;
}

void FramedSession::serve_requests() {
  if (std::exchange(stalled_, true)) reading_since_ = engine_.host().now();  // The delay was not the client's.
  if (request_waits_) request_waits_ = !try_to_serve();
  for (int served = 0; !ended_; ++served) {
    if (served == kRequestsPerTurn) return changed_();
    if (request_waits_ || is_backed_up()) return;
    const auto frame = input_.front(has_signed_in() ? wire::kMaxFrameBytes : stranger_frame_limit());
    if (!frame) break;
    decode(*frame);
    input_.pop();
    if (input_.needed() > wire::FrameReader::kIdleBytes) reading_since_ = engine_.host().now();
    input_.release();  // Its charge stays until the request has been served.
    request_waits_ = !try_to_serve();
  }
  stalled_ = !ended_ && !reserve_input();
}

bool FramedSession::reserve_input() {
  if (input_.capacity() == 0) input_charge_.set(0);
  if (input_.needed() <= std::max(input_.capacity(), wire::FrameReader::kIdleBytes)) return true;
  const std::size_t needed = kCopiesOfInput * input_.needed();
  if (input_charge_.bytes() >= needed) return true;
  input_charge_.set(0);  // Otherwise the waiting connections could hold all the memory that they wait for.
  Pool& pool = engine_.budget().input;
  // Until the client has signed in, its large frames are admitted only while the pool is ample.
  const bool is_admitted = pool.admits(has_signed_in() ? needed : Pool::kMoreThanFits);
  if (is_admitted) {
    input_charge_.set(needed);
    reading_since_ = engine_.host().now();
  }
  awaits_memory_ = awaits_memory_ || !is_admitted;
  return is_admitted;
}

bool FramedSession::output_pool_admits() {
  if (engine_.budget().output.admits()) return true;
  if (!std::exchange(awaits_memory_, true) && !awaits_progress_) changed_();
  return false;
}

bool FramedSession::has_room() {
  return unsent_bytes() < (engine_.budget().output.is_ample() ? kWindowBytes : kWindowBytesWhenShort) &&
         output_pool_admits();
}

bool FramedSession::is_backed_up() {
  const std::size_t unsent = unsent_bytes();
  return unsent >= kOwnBytes && (unsent >= kMaxUnsentBytes || !has_signed_in() || !output_pool_admits());
}

void FramedSession::drain(const std::string& reason) {
  if (end("")) withdraw(Ending::shutdown, reason);
}

void FramedSession::disconnected() {
  ended_ = true;
  request_waits_ = false;
  alarm_.reset();
  withdraw(Ending::disconnected, "");
}

bool FramedSession::end(std::string complaint) {
  if (std::exchange(ended_, true)) return false;
  complaint_ = std::move(complaint);
  request_waits_ = false;
  changed_();
  return true;
}

}  // namespace halfmq::broker
