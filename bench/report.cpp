#include "bench/report.hpp"

#include <cmath>

namespace halfmq::bench {

long long Report::per_second() const { return std::llround(static_cast<double>(totals.delivered) / seconds); }

boost::json::object Report::to_json() const {
  const auto at = [this](double fraction) { return std::llround(totals.latency.milliseconds_at(fraction) * 1000); };
  return {{"txn_per_s", per_second()},
          {"committed", totals.committed},
          {"delivered", totals.delivered},
          {"lost", totals.lost},
          {"duplicated", totals.duplicated},
          {"failed", failed},
          {"drained", drained},
          {"latency_us", {{"p50", at(0.5)}, {"p90", at(0.9)}, {"p99", at(0.99)}, {"p999", at(0.999)}, {"max", at(1)}}},
          {"duration_ms", std::llround(seconds * 1000)}};
}

void Report::require_clean() const {
  if (failed > 0) throw std::runtime_error("transactions failed; the first: " + first_error);
  if (totals.lost > 0) throw std::runtime_error("committed messages did not arrive");
  if (totals.duplicated > 0) throw std::runtime_error("messages arrived twice");
}

}  // namespace halfmq::bench
