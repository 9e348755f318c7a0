#include <atomic>
#include <future>

#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("TCC: a repeated Try gives the stored result, and the decision reaches branches and messages") {
  WorkflowRig rig(EACH_DIALECT);
  const bool commit = GENERATE(true, false);
  auto shop = rig.serve(Steps().tcc("hold", noted_tcc([](SqlConnection& sql, const Step& step) {
                                      noting("tried " + step.key)(sql, step);
                                      return "ticket " + step.input;
                                    })));
  rig.initiator.begin_tcc("w", unhurried()).value();
  for (const std::string key : {"a", "b", "a"})
    CHECK(shop.try_branch({"w", "hold", key, key}).value() == "ticket " + key);
  for (const std::string name : {"one", "two"})
    Initiator::connect(to(rig.broker))->publish("w", name, {{.topic = "mail", .body = name}}).value();
  CHECK(visible(rig.broker, "mail").empty());

  (commit ? rig.initiator.commit("w") : rig.initiator.roll_back("w", "no reason")).value();
  CHECK(rig.outcome("w") == (commit ? "committed" : "rolled_back"));
  const std::string ending = commit ? "w confirmed" : "w cancelled";
  CHECK(rig.effects() == Strings{ending, ending, "w tried a", "w tried b"});
  CHECK(sorted(settled(rig.broker, "mail")) == (commit ? Strings{"one", "two"} : Strings{}));

  const std::string rolled_back = "rolled_back: workflow 'w' has been rolled back: no reason";
  CHECK(error_of(commit ? rig.initiator.roll_back("w") : rig.initiator.commit("w")) ==
        (commit ? "conflict: workflow 'w' has been committed" : rolled_back));
  CHECK(error_of(shop.try_branch({"w", "hold", "late"})) ==
        (commit ? "conflict: workflow 'w' has been committed without this branch" : rolled_back));
}

TEST_CASE("TCC: two Cancels at once, and then two Tries that were held back, run no business code") {
  WorkflowRig rig(EACH_DIALECT);
  thread_local bool is_try = false;
  std::atomic<bool> armed = false;
  std::atomic<int> tries = 0;
  std::atomic<int> cancels = 0;
  std::atomic<bool> cancelled = false;
  const auto gated =
      std::make_shared<WatchedDatabase>(rig.test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        if (armed && statement.text.starts_with("BEGIN")) {
          ++(is_try ? tries : cancels);
          std::ignore = wait_until([&] { return is_try ? cancelled.load() : cancels >= 2; });
        }
        return real.run(statement);
      });
  auto step = noted_tcc();
  step.when_empty = noting("empty");
  auto shop = rig.serve(Steps().tcc("hold", step), {}, gated);
  armed = true;

  rig.initiator.begin_tcc("w", unhurried()).value();
  const auto late_try = [&] {
    is_try = true;
    return error_of(shop.try_branch({"w", "hold"}));
  };
  std::array late{std::async(std::launch::async, late_try), std::async(std::launch::async, late_try)};
  CHECK(wait_until([&] { return tries == 2; }));
  rig.initiator.roll_back("w").value();
  CHECK(wait_until([&] { return cancels == 1; }));
  admin_of(rig.broker).retry_workflow("w").value();
  CHECK(rig.outcome("w") == "rolled_back");
  cancelled = true;

  for (auto& outcome : late) CHECK_THAT(outcome.get(), Mentions("rolled_back"));
  shop.close().value();
  CHECK_THAT(late_try(), Mentions("closed"));
  CHECK(cancels >= 2);
  CHECK(rig.effects() == Strings{"w empty"});
}

TEST_CASE("TCC: a Try that throws after outside work gets an empty Cancel, also from the timeout") {
  WorkflowRig rig(EACH_DIALECT);
  Collected outside;
  auto step = noted_tcc([&](SqlConnection& sql, const Step& told) {
    noting("tried")(sql, told);
    outside.add("reserved");
    throw std::runtime_error("the call has timed out");
  });
  step.when_empty = [&](SqlConnection&, const Step&) { outside.add("released"); };
  auto shop = rig.serve(Steps().tcc("hold", step));
  rig.initiator.begin_tcc("w", unhurried()).value();
  CHECK(error_of(shop.try_branch({"w", "hold"})) == "database: the call has timed out");
  CHECK_THAT(error_of(rig.initiator.commit("w")), Mentions("rolled back at shop/hold"));
  CHECK(rig.outcome("w") == "rolled_back");
  CHECK(outside.get() == Strings{"reserved", "released"});
  CHECK(rig.effects().empty());
}

TEST_CASE("TCC: Confirm and Cancel exclude each other, whatever the broker commands") {
  WorkflowRig rig(EACH_DIALECT);
  const bool commit = GENERATE(true, false);
  auto shop = rig.serve(Steps().tcc("hold", noted_tcc()));
  rig.initiator.begin_tcc("w", unhurried()).value();
  shop.try_branch({"w", "hold"}).value();
  rig.test.query(commit ? "UPDATE halfmq_step SET state = 'undone'" : "UPDATE halfmq_step SET state = 'confirmed'");
  (commit ? rig.initiator.commit("w") : rig.initiator.roll_back("w")).value();
  REQUIRE(wait_until([&] { return rig.initiator.show("w")->stuck_step.has_value(); }));
  CHECK_THAT(rig.initiator.show("w")->steps[0].error, Mentions(commit ? "cannot confirm" : "cannot cancel"));
  CHECK(rig.effects() == Strings{"w tried"});
}

}  // namespace
}  // namespace halfmq::test
