#include "bench/driver.hpp"

#include <fmt/format.h>

#include <thread>

namespace halfmq::bench {
namespace {

constexpr std::uint32_t kMaxInFlight = 100'000;
constexpr int kSamples = 10;
// Waking for each job would take more processor time than the jobs do.
constexpr std::chrono::microseconds kShortestSleep{100};

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

}  // namespace

Report Driver::run() {
  if (pace_.in_flight > kMaxInFlight) throw std::runtime_error("at most 100000 can be in flight");
  const auto ended = all_ended_.get_future();
  start_ = Clock::now();
  const std::jthread starter([this] {
    if (pace_.rate > 0) keep_rate();
    for (std::uint32_t lane = 0; pace_.rate == 0 && lane < pace_.in_flight; ++lane) {
      ++open_;
      begin_({begun_++, Clock::now()});
    }
    release();
  });

  Report report;
  for (int sample = 1; sample <= kSamples; ++sample) {
    if (ended.wait_until(start_ + pace_.duration * sample / kSamples) == std::future_status::ready) break;
    report.backlog.push_back(open_);
    if (pace_.show_progress) {
      fmt::print(stderr, "{:6.1f} s: {} begun, {:.0f} a second\n", seconds_since(start_), begun_.load(),
                 static_cast<double>(begun_) / seconds_since(start_));
    }
  }
  ended.wait();
  report.failed = failed_;
  report.first_error = first_error_;
  report.seconds = seconds_since(start_);
  return report;
}

void Driver::keep_rate() {
  const auto due = [this] { return start_ + Clock::duration(std::chrono::seconds(1)) * begun_.load() / pace_.rate; };
  for (Clock::time_point next = due(); next < start_ + pace_.duration && failed_ == 0; next = due()) {
    if (const auto now = Clock::now(); next > now) std::this_thread::sleep_until(std::max(next, now + kShortestSleep));
    ++open_;
    begin_({begun_++, next});
  }
}

void Driver::end(const Status& status) {
  if (!status && failed_++ == 0) first_error_ = status.error().message;
  const auto now = Clock::now();
  status&& pace_.rate == 0 && now < start_ + pace_.duration ? begin_({begun_++, now}) : release();
}

void Driver::release() {
  if (--open_ == 0) all_ended_.set_value();
}

}  // namespace halfmq::bench
