#include "broker/protocols/paced_session.hpp"

#include "storage/fs/invariant.hpp"

namespace halfmq::broker {
namespace {

// With this much unsent, no more requests are served. Deliveries and checks alone never reach it.
constexpr std::size_t kMaxUnsentBytes = 48 * wire::kMiB;
// No more messages are pushed to a client that has this much on its way. They stay in the log, where they cost nothing.
constexpr std::size_t kWindowBytes = 16 * wire::kMiB;
constexpr std::size_t kWindowBytesWhenShort = wire::kMiB;

}  // namespace

bool PacedSession::is_backed_up() {
  const std::size_t unsent = unsent_bytes();
  return unsent >= kOwnBytes && (unsent >= kMaxUnsentBytes || !has_signed_in() || !output_pool_admits());
}

bool PacedSession::has_room() {
  return unsent_bytes() < (engine_.budget().output.is_ample() ? kWindowBytes : kWindowBytesWhenShort) &&
         output_pool_admits();
}

bool PacedSession::output_pool_admits() {
  if (engine_.budget().output.admits()) return true;
  if (!std::exchange(awaits_memory_, true) && !awaits_progress_) changed_();
  return false;
}

bool PacedSession::input_pool_admits(std::size_t bytes) {
  // Until the client has signed in, its large requests are admitted only while the pool is ample.
  const bool is_admitted = engine_.budget().input.admits(has_signed_in() ? bytes : Pool::kMoreThanFits);
  awaits_memory_ = awaits_memory_ || !is_admitted;
  return is_admitted;
}

bool PacedSession::try_to(const std::function<bool()>& serve) {
  Core& core = engine_.core();
  const std::uint64_t decisions = core.journal().decisions();
  try {
    return serve();
  } catch (const TooSoon& wait) {
    alarm_ = core.pull().long_polls.until(LongPolls::kNothing, wait.next_chance, changed_);
  } catch (const NotLoaded&) {
    invariant(core.journal().decisions() == decisions, "a request that is to be made again has had no effect");
  }
  return false;
}

void PacedSession::await(bool awaits_progress, std::optional<CommitGate::Round> round) {
  if ((std::exchange(awaits_memory_, false) || awaits_progress) && !std::exchange(awaits_progress_, true))
    engine_.on_progress(waker(&PacedSession::awaits_progress_));
  if (round && !std::exchange(awaits_commit_, true))
    engine_.gate().wait_for(*round, waker(&PacedSession::awaits_commit_));
}

std::function<void()> PacedSession::waker(bool PacedSession::* flag) {
  return [weak = weak_from_this(), flag] {
    if (const auto self = weak.lock()) {
      (*self).*flag = false;
      self->changed_();
    }
  };
}

}  // namespace halfmq::broker
