#include "broker/core/common/traffic.hpp"

#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("a meter reads what was counted in its span, however long it has been idle") {
  broker::Meter meter;
  std::vector<broker::Time> counted;
  broker::Time now{48h};
  std::mt19937 random(1);
  const std::array<Duration, 5> gaps{0ms, 700ms, 40s, 50min, 30h};
  for (int step = 0; step < 500; ++step) {
    meter.add(now, 10);
    counted.push_back(now);
    now += gaps.at(std::min(random() % gaps.size(), random() % gaps.size()));

    for (const Duration window : std::array<Duration, 5>{10s, 1min, 10min, 1h, 24h}) {
      const auto reading = meter.read(now, window);
      const auto inside = std::ranges::count_if(counted, [&](broker::Time at) { return at >= now - reading.span; });
      REQUIRE(reading.span >= window);
      REQUIRE(reading.span < 2 * window);
      REQUIRE(std::cmp_equal(reading.messages, inside));
      REQUIRE(reading.bytes == 10 * reading.messages);
    }
  }
}

}  // namespace
}  // namespace halfmq::test
