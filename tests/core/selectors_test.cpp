// SQL92 filters: the language, and groups that use it.
#include "broker/core/filter/selector.hpp"
#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

bool selects_order(const std::string& selector) {
  return broker::selects(broker::parse_selector(selector), {{"amount", "120"},
                                                            {"rate", "0.5"},
                                                            {"large", "9007199254740993"},
                                                            {"city", "l'Aquila"},
                                                            {"paid", "TRUE"},
                                                            {"TAGS", "eur"}});
}

TEST_CASE("a selector takes a message that meets its condition") {
  const std::string selector = GENERATE(
      "amount = 120", "amount <> 12", "amount > 99 and amount < 1e3", "100 <= amount", "rate < 0.75",
      "amount BETWEEN 120 AND 120", "amount NOT BETWEEN -5 AND +5", "-amount < -100", "amount > rate",
      "large > 9007199254740992", "amount = 120L", "amount = '120'", "city = 'l''Aquila'", "paid = true",
      "TAGS IN ('usd', 'eur')", "TAGS NOT IN ('usd')", "missing IS NULL", "city is not null", "city CONTAINS 'Aq'",
      "city STARTSWITH 'l'", "city NOT ENDSWITH 'l'", "missing > 1 OR amount > 1", "NOT (missing > 1 AND amount < 1)",
      "amount = 1 AND rate = 1 OR TRUE", "amount > 1 OR city > 1", "\tamount /* in cents */ > 1 -- why\r\n AND TRUE");
  CAPTURE(selector);
  CHECK(selects_order(selector));
}

TEST_CASE("a selector leaves a message for which it is false or unknown, or whose text is not the number it needs") {
  const std::string selector =
      GENERATE("amount = 12", "Amount = 120", "TAGS = 'EUR'", "amount = '120.0'", "paid", "FALSE", "missing = 1",
               "missing <> 1", "NOT (missing > 1)", "missing NOT IN ('a')", "missing NOT CONTAINS 'a'", "city > 1",
               "NOT (city > 1)", "rate > 0", "city > 1 OR amount > 1", "amount = 1 AND (rate = 1 OR TRUE)");
  CAPTURE(selector);
  CHECK_FALSE(selects_order(selector));
}

TEST_CASE("a selector that is wrong is refused with its place and its cause") {
  const auto [selector, cause] = GENERATE(table<std::string, std::string>({
      {"", "at its end"},
      {"amount >", "at its end: a property's name"},
      {"amount > 5 city = 'x'", "an operator such as AND"},
      {"amount == 5", "before '= 5'"},
      {"city = \"Rome\"", "'text'"},
      {"city = 'Rome", "closing quote"},
      {"city = NULL", "IS NULL"},
      {"city > 'Rome'", "only numbers"},
      {"amount IN (1, 2)", "single quotes"},
      {"amount BETWEEN 5 AND 1", "reversed"},
      {"amount > 99999999999999999999", "too large"},
      {"5", "a condition is needed"},
      {"TRUE /* why", "comment"},
      {"city = '\xff'", "UTF-8"},
      {std::string(32, '(') + "TRUE" + std::string(32, ')'), "nested more than 32"},
      {"city = '" + std::string(4088, 'x') + "'", "the limit is 4096"},
  }));
  CHECK_THROWS_WITH(broker::parse_selector(selector), Mentions(cause));
}

TEST_CASE("a selector may be as long and as deep as its limits") {
  CHECK(selects_order(std::string(31, '(') + "TRUE" + std::string(31, ')')));
  CHECK(selects_order("city <> '" + std::string(4086, 'x') + "'"));
}

void send_amounts(SimBroker& sim, const Strings& amounts) {
  SimProducer producer(sim);
  for (const std::string& amount : amounts)
    producer.send_batch({{.topic = "orders", .body = amount, .properties = {{"amount", amount}}}});
}

TEST_CASE("a group with a selector gets what meets it, from memory or from disk, and has no other backlog") {
  SimBroker sim(SimBroker::cramped());
  const Membership large{.selector = "amount > 190 OR amount < 3"};
  SimConsumer(sim, large).leave();
  send_amounts(sim, numbers(1, 200));
  sim.restart(EACH_RESTART);

  SimConsumer consumer(sim, large);
  Strings wanted = numbers(191, 200);
  wanted.insert(wanted.end(), {"1", "2"});
  CHECK_THAT(consumer.drain(), Catch::UnorderedEquals(wanted));
  send_amounts(sim, {"100", "300"});
  CHECK(consumer.drain() == Strings{"300"});
  sim.pass(1min);
  CHECK(SimOperator(sim).group("stock").subscriptions(0).backlog() == 0);
}

TEST_CASE("a selector does not skip a message that it cannot read") {
  SimBroker sim;
  send_amounts(sim, {"7777", "8"});
  sim.stop_and_restart();
  const std::string segment = sim.disk.segments().at(0);
  const std::string whole = sim.disk.contents(segment);
  sim.disk.flip_bit(segment, whole.find("7777"));

  SimConsumer consumer(sim, {.selector = "amount > 5"});
  CHECK(consumer.drain() == Strings{"8"});
  sim.disk.overwrite(segment, whole + sim.disk.contents(segment).substr(whole.size()));
  sim.pass(10min);
  CHECK(consumer.drain() == Strings{"7777"});
}

TEST_CASE("a member whose selector is not its group's is refused") {
  SimBroker sim;
  const SimConsumer first(sim, {.selector = "amount > 5"});
  SimOperator other(sim);
  CHECK_THAT(other.attempt(SimConsumer::subscribe_request({.selector = "amount > 6"})), Mentions("amount > 5"));
  CHECK_THAT(other.attempt(SimConsumer::subscribe_request({})), Mentions("amount > 5"));
  CHECK_THAT(other.attempt(SimConsumer::subscribe_request({.group = "new", .selector = ""})), Mentions("SQL92"));
}

}  // namespace
}  // namespace halfmq::test
