#include "bench/harness/tally.hpp"

#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("the timer benchmark finds its timers again after the restart") {
  const Finished result = run("halfmq-bench", {"timers", "--count", "1000", "--json"});
  CHECK(result.status == 0);
  CHECK_THAT(result.output, Mentions(R"("timers":1000,)") && Mentions("late_max_ms"));
}

TEST_CASE("the benchmark's tally finds lost and duplicated messages, and percentiles within 1%") {
  bench::Tally tally;
  for (std::uint64_t number = 0; number < 100; ++number) {
    if (number % 2 == 0) tally.committed(number);
    tally.delivered(number, std::chrono::milliseconds(number + 1));
    if (number % 2 == 1) tally.committed(number);
  }
  tally.committed(100);
  tally.delivered(7, std::chrono::hours(1));

  const auto totals = tally.totals();
  CHECK(totals.committed == 101);
  CHECK(totals.delivered == 100);
  CHECK(totals.lost == 1);
  CHECK(totals.duplicated == 1);
  CHECK(std::abs(totals.latency.milliseconds_at(0.5) - 50) <= 0.51);
  CHECK(std::abs(totals.latency.milliseconds_at(1) - 100) <= 1.01);
}

}  // namespace
}  // namespace halfmq::test
