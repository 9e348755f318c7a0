#include "broker/access/guesses.hpp"

#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

using broker::Guesses;

TEST_CASE("failed sign-ins slow one user at one address long before they slow the others there") {
  SimBroker sim;
  Guesses guesses(sim.engine().host());
  const auto fail_until_slowed = [&](const auto& guess_for) {
    std::size_t failures = 0;
    try {
      for (; failures < 1000; ++failures) {
        guesses.require_turn(guess_for(failures));
        guesses.failed(guess_for(failures));
      }
    } catch (const broker::TooSoon&) {
      return failures;
    }
    return failures;
  };
  CHECK(fail_until_slowed([](std::size_t nth) { return Guesses::Guess{"here", 0, nth}; }) == 20);
  CHECK(guesses.is_known_wrong({"here", 0, 19}));
  CHECK_FALSE(guesses.is_known_wrong({"here", 0, 20}));
  CHECK_FALSE(guesses.is_known_wrong({"here", 1, 19}));
  CHECK(fail_until_slowed([](std::size_t nth) { return Guesses::Guess{"here", nth + 1, 0}; }) == 180);
  CHECK_NOTHROW(guesses.require_turn({"elsewhere", 0, 0}));
  sim.pass(500ms);
  CHECK_NOTHROW(guesses.require_turn({"here", 0, 0}));
}

}  // namespace
}  // namespace halfmq::test
