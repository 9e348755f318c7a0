#include "broker/protocols/native/requests.hpp"
#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

// It stands for a connection in each of its roles.
struct Nobody final : broker::Checker, broker::Recipient, broker::Participant {
  bool is_ready() override { return false; }
  void check(TxnId, const broker::HeldTxn&, std::uint32_t) override {}
  void deliver(const broker::Delivery&, std::uint32_t) override {}
  void command(const wire::Command&) override {}
  void evicted(const std::string&) override {}
};

TEST_CASE("every native request states its right, unless it is known to need none of its own") {
  using wire::Request;
  // These need no right, or only one for each thing that they name. An empty request names nothing.
  const std::set<int> open{
      Request::kHeartbeat,        Request::kUnsubscribe, Request::kFilterUndecided, Request::kJudgeBranches,
      Request::kFilterRemembered, Request::kSend,        Request::kAcknowledge,     Request::kFail,
      Request::kReports,          Request::kCancel,      Request::kShowTransaction, Request::kShowMessage};
  SimBroker sim;
  const broker::Users users{{"u", {.name = "u", .passwords = {"p"}}}};
  broker::Caller caller(&users, {}, 0);
  caller.sign_in("u", "p");
  Nobody nobody;
  for (std::uint32_t field = Request::kHello; field < 100; ++field) {
    Request request;
    REQUIRE(request.ParseFromString(wire::field_head(static_cast<int>(field), 0)));
    if (open.contains(request.kind_case())) continue;
    CAPTURE(field);
    broker::FoundTimers timers;
    broker::Call call{request, caller, nobody, nobody, nobody, timers};
    try {
      serve(sim.engine().core(), 0, call);
      FAIL("it was served");
    } catch (const broker::Refusal& refusal) {
      CHECK(refusal.code() == wire::Refusal::FORBIDDEN);
    }
  }
}

}  // namespace
}  // namespace halfmq::test
