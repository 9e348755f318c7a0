#include "broker/protocols/framed_session.hpp"

namespace halfmq::broker {
namespace {

// A frame is in memory twice: as received, and decoded.
constexpr std::size_t kCopiesOfInput = 2;

// After this many requests, other connections are served, and the disk starts writing while the next are decided.
constexpr int kRequestsPerTurn = 64;

}  // namespace

std::span<char> FramedSession::input_space() {
  const auto space = input_.space(has_signed_in() && engine().budget().input.can_spare());
  input_charge_.set(input_.capacity() > wire::FrameReader::kIdleBytes ? kCopiesOfInput * input_.capacity() : 0);
  return space;
}

void FramedSession::received(std::size_t bytes) {
  read_since_ += bytes;
  if (input_.needed() == 0 || read_since_ >= wire::kMiB) {
    read_since_ = 0;
    reading_since_ = engine().host().now();
  }
  input_.filled(bytes);
}

std::vector<std::string_view> FramedSession::next_output() {
  writing_since_ = engine().host().now();
  return output_.committed();
}

void FramedSession::sent(std::size_t bytes) {
  writing_since_ = kNever;
  output_.sent(bytes);
}

bool FramedSession::is_hoarding() const {
  const Budget& budget = engine().budget();
  const Time long_ago = engine().host().now() - kHoardingTime;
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

  await(request_waits_ || more_waits, output_.awaited());
}

bool FramedSession::try_to_serve() {
  return try_to([this] { return serve_request(); });
}

void FramedSession::serve_requests() {
  if (std::exchange(stalled_, true)) reading_since_ = engine().host().now();  // The delay was not the client's.
  if (request_waits_) request_waits_ = !try_to_serve();
  for (int served = 0; !ended_; ++served) {
    if (served == kRequestsPerTurn) return notify();
    if (request_waits_ || is_backed_up()) return;
    const auto frame = input_.front(has_signed_in() ? wire::kMaxFrameBytes : stranger_frame_limit());
    if (!frame) break;
    decode(*frame);
    input_.pop();
    if (input_.needed() > wire::FrameReader::kIdleBytes) reading_since_ = engine().host().now();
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
  if (!input_pool_admits(needed)) return false;
  input_charge_.set(needed);
  reading_since_ = engine().host().now();
  return true;
}

void FramedSession::drain(const std::string& reason) {
  if (end("")) withdraw(Ending::shutdown, reason);
}

void FramedSession::disconnected() {
  ended_ = true;
  request_waits_ = false;
  cancel_alarm();
  withdraw(Ending::disconnected, "");
}

bool FramedSession::end(std::string complaint) {
  if (std::exchange(ended_, true)) return false;
  complaint_ = std::move(complaint);
  request_waits_ = false;
  notify();
  return true;
}

}  // namespace halfmq::broker
