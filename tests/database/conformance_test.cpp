#include "halfmq/testing.hpp"
#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("the ready-made adapters conform") {
  const TestDatabase test(EACH_DIALECT);
  CHECK(testing::check_adapter(*test.db).empty());
  CHECK_THROWS_AS(test.count("halfmq_conformance"), SqlError);
}

TEST_CASE("the conformance kit finds an adapter that does not decode bytea, or drops counts or errors") {
  const TestDatabase test(Dialect::postgresql);
  WatchedDatabase careless(test.db, [](SqlConnection& real, SqlStatement statement) {
    if (statement.text.starts_with("SELECT b ")) statement.text.insert(8, "::text");
    try {
      return SqlResult{real.run(statement).rows};
    } catch (const SqlError& error) {
      throw SqlError(error.what());
    }
  });
  Strings subjects;
  for (const std::string& fault : testing::check_adapter(careless))
    subjects.push_back(fault.substr(0, fault.find(':')));
  CHECK(subjects == Strings{"bytes", "column names", "repeats", "errors"});
}

TEST_CASE("the conformance kit finds commits that are not durable") {
  const TestDatabase test(Dialect::sqlite);
  const Strings faults =
      testing::check_adapter(*open_database(test.url, {.setup = {"PRAGMA synchronous = NORMAL"}}).value());
  CHECK(faults == Strings{"durability: a commit is confirmed before it is on disk"});
}

}  // namespace
}  // namespace halfmq::test
