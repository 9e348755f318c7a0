#include "tests/support/catch.hpp"

#include "client/connection/call_table.hpp"
#include "client/connection/redial.hpp"

namespace halfmq::test {
namespace {

using namespace std::chrono_literals;
using client::CallKind;
using client::Redial;

constexpr client::Clock::time_point kStart{1h};

// Each call's frame is one letter.
struct Calls {
  void make(char letter, CallKind kind = CallKind::repeatable, std::chrono::seconds timeout = 10s) {
    table.add(static_cast<std::uint64_t>(letter), {.frame = {letter}, .kind = kind, .deadline = kStart + timeout});
  }
  std::string write(std::size_t limit = 100) {
    std::string written;
    table.take_unsent(written, limit);
    return written;
  }
  client::Call take(char letter) { return table.remove(static_cast<std::uint64_t>(letter)).value_or(client::Call{}); }

  // The letter of each call, with a question mark if its caller is told that the outcome is unknown.
  static std::string told(const std::vector<client::Call>& calls) {
    std::string text;
    for (const auto& call : calls)
      text += call.frame + (call.abandoned({ErrorCode::unavailable, ""}).code == ErrorCode::outcome_unknown ? "?" : "");
    return text;
  }

  client::CallTable table;
};

wire::Response refusal(wire::Refusal::Refusal::Code code) {
  wire::Response response;
  response.mutable_refusal()->set_code(code);
  return response;
}

TEST_CASE_METHOD(Calls, "calls without an answer are sent again on the next connection, in their order") {
  for (const char letter : {'a', 'b', 'c', 'd'}) make(letter);
  CHECK(write(3) == "abc");
  take('b');
  CHECK(table.remove_lost_with_connection().empty());
  make('e');
  CHECK(write() == "acde");
  CHECK(write().empty());
  CHECK(table.bytes() == 4);
}

TEST_CASE_METHOD(Calls, "a call that must not be repeated ends with its connection, unless it was never sent") {
  make('a', CallKind::once);
  make('b', CallKind::this_connection);
  make('c', CallKind::query);
  CHECK(write() == "abc");
  make('d', CallKind::once);
  make('e', CallKind::this_connection);
  CHECK(told(table.remove_lost_with_connection()) == "a?be");
  CHECK(write() == "cd");
}

TEST_CASE_METHOD(Calls, "a call that times out is in doubt only if it was sent and has an effect") {
  make('a', CallKind::repeatable, 1s);
  make('b', CallKind::query, 1s);
  make('c', CallKind::repeatable, 5s);
  write();
  make('d', CallKind::repeatable, 2s);
  CHECK(table.earliest_deadline() == kStart + 1s);
  CHECK(table.remove_expired(kStart + 999ms).empty());
  CHECK(told(table.remove_expired(kStart + 2s)) == "a?bd");

  // A call that has timed out is never sent afterwards.
  std::ignore = table.remove_lost_with_connection();
  CHECK(write() == "c");
  CHECK(table.earliest_deadline() == kStart + 5s);
}

TEST_CASE_METHOD(Calls, "a refusal of a resent call is final only if it speaks for the first copy too") {
  make('a');
  write();
  std::ignore = table.remove_lost_with_connection();
  make('b');
  write();
  const client::Call resent = take('a');
  CHECK(take('b').answered(refusal(wire::Refusal::FORGOTTEN)).error().code == ErrorCode::forgotten);
  CHECK(resent.answered(refusal(wire::Refusal::FORGOTTEN)).error().code == ErrorCode::outcome_unknown);
  CHECK(resent.answered(refusal(wire::Refusal::FORBIDDEN)).error().code == ErrorCode::outcome_unknown);
  CHECK(resent.answered(refusal(wire::Refusal::INVALID)).error().code == ErrorCode::invalid);
}

TEST_CASE("the pause between attempts doubles up to a limit, and a welcome resets it") {
  Redial redial;
  CHECK(redial.failed() == 10ms);
  CHECK(redial.failed() == 20ms);
  for (int attempt = 0; attempt < 100; ++attempt) REQUIRE(redial.failed() <= Redial::kLongestPause);
  CHECK(redial.failed() == Redial::kLongestPause);
  redial.welcomed();
  CHECK(redial.failed() == 10ms);
  redial.welcomed();
  redial.slow_down();
  CHECK(redial.failed() == Redial::kLongestPause);
}

TEST_CASE("a connection that never opens is given up sooner than one that falls silent") {
  Redial redial;
  redial.dialled(kStart);
  CHECK(!redial.is_silent(kStart + wire::kHeartbeatInterval));
  CHECK(redial.is_silent(kStart + wire::kHeartbeatInterval + 1ms));
  redial.opened();
  redial.heard(kStart + 1s);
  CHECK(!redial.is_silent(kStart + 1s + wire::kSilenceLimit));
  CHECK(redial.is_silent(kStart + 1s + wire::kSilenceLimit + 1ms));
}

}  // namespace
}  // namespace halfmq::test
