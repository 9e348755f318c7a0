#include "client/connection/leader_choice.hpp"

#include "tests/support/catch.hpp"

#include "client/connection/redial.hpp"

namespace halfmq::test {
namespace {

using namespace std::chrono_literals;
using client::LeaderChoice;

// A client that was given node "a", and has learnt of "b" and "c".
struct Search {
  Search() {
    wire::Welcome welcome;
    welcome.set_broker(7);
    for (const char* node : {"a:1", "b:1", "c:1"}) welcome.add_nodes(node);
    nodes.learn(welcome);
  }

  // Returns the host that is chosen, or nothing.
  std::string answer(const std::string& host, std::uint64_t term, bool leads, std::chrono::milliseconds at = {},
                     std::uint64_t broker = 7) {
    wire::Cluster cluster;
    cluster.set_broker(broker);
    cluster.set_term(term);
    cluster.set_has_peers(has_peers);
    cluster.set_leads(leads);
    const auto lead = choice.answered({host, 1}, cluster, start + at);
    return lead ? lead->node.host : "";
  }

  bool has_peers = true;
  client::Clock::time_point start{1h};
  client::KnownNodes nodes{{{"a", 1}}};
  LeaderChoice choice{nodes, std::nullopt, start};
};

TEST_CASE_METHOD(Search, "a client takes the leader at once, and a follower only if the leader stays silent") {
  CHECK(nodes.all().size() == 3);
  CHECK(answer("a", 5, false).empty());
  CHECK(answer("c", 4, true).empty());  // It has been replaced.
  SECTION("the leader answers") { CHECK(answer("b", 5, true, 1ms) == "b"); }
  SECTION("it does not") { CHECK(answer("a", 5, false, LeaderChoice::kWaitForLeader) == "a"); }
}

TEST_CASE_METHOD(Search, "another broker counts only at an address that was given, and only once ours is silent") {
  // A node that has been repaired keeps the cluster's log id.
  has_peers = GENERATE(true, false);
  const std::uint64_t other = has_peers ? 8 : 7;
  CHECK(answer("a", 1, true, {}, other).empty());
  CHECK(answer("b", 9, true, 1h, other).empty());
  CHECK(answer("a", 1, true, LeaderChoice::kWaitForOurs, other) == "a");
}

TEST_CASE_METHOD(Search, "a client leaves a slow leader only for a later term, or once that node answers nothing") {
  choice = LeaderChoice(nodes, client::Lead{{"a", 1}, 5}, start);
  CHECK(answer("a", 5, true, 1s).empty());
  CHECK(answer("b", 5, false, 2s).empty());
  SECTION("a later term") { CHECK(answer("c", 6, true, 2s) == "c"); }
  SECTION("silence") {
    CHECK(answer("b", 5, false, 3s).empty());
    CHECK(answer("b", 5, false, 3s + LeaderChoice::kWaitForLeader) == "b");
  }
}

TEST_CASE_METHOD(Search, "a quiet connection is pinged, and the leader is doubted only while it owes an answer") {
  client::Redial redial;
  redial.dialled(start);
  CHECK(redial.doubts_leader(start + client::Redial::kPatience));
  redial.heard(start);
  CHECK(!redial.doubts_leader(start + 1h));
  CHECK(redial.needs_ping(start + client::Redial::kQuietBeforePing));
  redial.sent(start + 1s);
  redial.sent(start + 1s + 200ms);
  CHECK(!redial.needs_ping(start + 1h));
  CHECK(redial.doubts_leader(start + 1s + client::Redial::kPatience));
}

}  // namespace
}  // namespace halfmq::test
