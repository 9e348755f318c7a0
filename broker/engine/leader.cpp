#include "broker/engine/leader.hpp"

namespace halfmq::broker {
namespace {

// Long enough that a mark seldom stands in the way of the next request.
constexpr Duration kIdleBeforeMark{200};
constexpr Duration kLongestWrite = std::chrono::seconds(10);

}  // namespace

Leader::Leader(Replica& replica, Host& host, const CoreOptions& options)
    : replica_(replica),
      log_(replica.log()),
      host_(host),
      core_(*replica.state_, log_.tail(), host, options),
      compactor_(core_.journal_, core_.space_, core_.produce().producer_expiry, log_, host, options.retention),
      written_at_(host.elapsed()) {
  watch_space();
}

void Leader::write_log() {
  if (log_.writing() || log_.marked()) return;
  const Time now = host_.now();
  if (log_.tail().unsealed_bytes() == 0 && now < mark_at_ && !replica_.stopping()) return;
  replica_.write_batch();
  written_at_ = host_.elapsed();
  mark_at_ = now + kIdleBeforeMark;
}

void Leader::advance() {
  // Timers that keep falling due would keep the log from ending.
  if (replica_.stopping()) return;
  watch_space();
  core_.advance(replica_.congested());
  compactor_.advance(!replica_.congested());
}

Time Leader::next_deadline() const {
  const Time mark = log_.writing() || log_.marked() ? kNever : mark_at_;
  if (replica_.stopping()) return mark;
  const Time measure = core_.space_.is_short() ? core_.journal().time_of(measure_at_) : kNever;
  return std::min({mark, measure, core_.next_deadline(replica_.congested()), compactor_.next_deadline()});
}

bool Leader::disk_is_stalled() const { return log_.writing() && host_.elapsed() > written_at_ + kLongestWrite; }

void Leader::watch_space() {
  const Duration uptime = core_.journal().uptime();
  replica_.collect_garbage(uptime);
  core_.space_.measured(log_.segments().empty() ? log_.synced() : log_.segments().front(), log_.free_bytes());
  // Another process may free disk space, and with no writes under way nothing else would notice.
  if (core_.space_.is_short() && uptime >= measure_at_) {
    measure_at_ = uptime + std::chrono::seconds(1);
    log_.measure();
  }
}

}  // namespace halfmq::broker
