// What query() takes and gives, in each dialect.
#include <bit>
#include <cmath>
#include <random>

#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

using namespace std::chrono;

struct Session {
  explicit Session(Dialect dialect) : test(dialect) {}

  // Stores the value in a new column of that type.
  template <class Value>
  SqlResult stored(const std::string& type, Value value) const {
    const std::string table = "kind_" + std::to_string(++tables);
    sql->query("CREATE TABLE " + table + " (v " + type + ")");
    sql->query("INSERT INTO " + table + " VALUES (?)", value);
    return sql->query("SELECT v FROM " + table + " WHERE v = ?", value);
  }
  template <class Value>
  bool keeps(const std::string& type, Value value) const {
    return stored(type, value).template get<Value>("v") == value;
  }

  mutable int tables = 0;
  TestDatabase test;
  std::shared_ptr<SqlConnection> sql = test.borrow();
};

TEST_CASE("every integer type, bool and string_view are stored and found as they are") {
  const Session in(EACH_DIALECT);
  CHECK(in.keeps("INTEGER", std::int8_t{-128}));
  CHECK(in.keeps("INTEGER", std::uint8_t{255}));
  CHECK(in.keeps("INTEGER", short{-7}));
  CHECK(in.keeps("BIGINT", UINT32_MAX));
  CHECK(in.keeps("BIGINT", std::size_t{INT64_MAX}));
  CHECK(in.keeps("BIGINT", 7ULL));
  CHECK(in.keeps("BOOLEAN", true));
  CHECK(in.keeps("BOOLEAN", false));
  CHECK(in.keeps("INTEGER", std::optional<unsigned>(3)));
  CHECK(in.stored("TEXT", std::string_view("paid in full").substr(0, 4)).text() == "paid");
  if (in.test.dialect == Dialect::sqlite) {
    CHECK_THROWS_WITH(in.stored("BIGINT", UINT64_MAX), Mentions("18446744073709551615"));
  } else {
    CHECK(in.keeps(in.test.dialect == Dialect::mysql ? "BIGINT UNSIGNED" : "NUMERIC", UINT64_MAX - 1));
  }
}

TEST_CASE("a double comes back bit for bit") {
  const Session in(EACH_DIALECT);
  CHECK(in.keeps("DOUBLE PRECISION", 0.1 + 0.2));
  CHECK(in.keeps("DECIMAL(10, 2)", 19.99));
  CHECK(in.sql->query("SELECT 3 * ?", 1.5F).get<double>() == 4.5);
  CHECK_THROWS_WITH(in.sql->query("SELECT ?", NAN), Mentions("finite"));
  const std::string echo = in.test.dialect == Dialect::postgresql ? "SELECT ?::float8" : "SELECT ?";
  std::mt19937_64 random(GENERATE(1U));
  for (int round = 0; round < 3000; ++round) {
    const double value = round % 2 == 0 ? std::bit_cast<double>(random()) : static_cast<double>(random() >> 20U) / 100;
    if (!std::isfinite(value)) continue;
    CAPTURE(std::bit_cast<std::uint64_t>(value));
    REQUIRE(in.sql->query(echo, value).get<double>() == value);
  }
}

TEST_CASE("a time point is the same moment in the database, whatever the session's zone") {
  const Session in(EACH_DIALECT);
  const auto moment = sys_days(2030y / 7 / 1) + 12h + 250us;
  if (in.test.dialect == Dialect::postgresql) {
    in.sql->query("SET TIME ZONE 'Asia/Kolkata'");
    CHECK(in.keeps("TIMESTAMPTZ", moment));
    CHECK(in.stored("TIMESTAMPTZ", moment).text() == "2030-07-01 17:30:00.00025+05:30");
  } else if (in.test.dialect == Dialect::mysql) {
    in.sql->query("SET time_zone = '+05:30'");
    CHECK_THROWS_WITH(in.sql->query("SELECT ?", moment), Mentions("SET time_zone"));
    in.sql->query("SET time_zone = '+00:00'");
  }
  const std::string type = in.test.dialect == Dialect::mysql ? "DATETIME(6)" : "TIMESTAMP";
  CHECK(in.keeps(type, moment));
  CHECK(in.keeps(type, sys_days(1969y / 12 / 31) + 1ms));
  CHECK(in.keeps(type, floor<microseconds>(system_clock::now())));
  CHECK(in.stored(type, sys_days(2030y / 7 / 1)).text().starts_with("2030-07-01 00:00:00"));
  CHECK_THROWS_WITH(in.stored(type, kNewest), Mentions("9999"));
  CHECK_THROWS_WITH(in.stored(type, sys_days(9999y / 1 / 1)).get<system_clock::time_point>(), Mentions("range"));
}

TEST_CASE("a getter says which cell does not fit its type") {
  const Session in(EACH_DIALECT);
  const SqlResult row = in.sql->query("SELECT 300 AS Total, NULL AS owner, 'x' AS twice, -1 AS twice, 2.00 AS whole");
  CHECK(row.get<int>("total") == 300);
  CHECK(row.get<int>(0, "whole") == 2);
  CHECK(row.get<std::optional<int>>("owner") == std::nullopt);
  CHECK_THROWS_WITH(row.get<int>("owner"), Mentions("'owner' is NULL"));
  CHECK_THROWS_WITH(row.get<std::uint8_t>(), Mentions("from 0 to 255"));
  CHECK_THROWS_WITH(row.get<unsigned>(0, 3), Mentions("from 0 to"));
  CHECK_THROWS_WITH(row.get<bool>(), Mentions("neither"));
  CHECK_THROWS_WITH(row.get<double>(0, 2), Mentions("not a number"));
  CHECK_THROWS_WITH(row.get<Timestamp>(0, 2), Mentions("not a time"));
  CHECK_THROWS_WITH(row.get<int>("twice"), Mentions("2 columns"));
  CHECK_THROWS_WITH(row.get<int>("totl"), Mentions("owner, twice"));
  CHECK(in.sql->query("SELECT note FROM notes").columns == Strings{"note"});
}

TEST_CASE("a violated constraint has its SQLSTATE") {
  const Session in(EACH_DIALECT);
  try {
    in.sql->query("INSERT INTO notes VALUES ('paid'), ('paid')");
    FAIL("the duplicate was stored");
  } catch (const SqlError& error) {
    CHECK(error.sqlstate() == (in.test.dialect == Dialect::mysql ? "23000" : "23505"));
    CHECK(error.code() == std::array{1555, 0, 1062}.at(static_cast<std::size_t>(in.test.dialect)));
  }
}

TEST_CASE("placeholders follow each dialect") {
  // Each statement takes 'a' and then a value that is 'b' or NULL, and selects "a" and that value.
  const auto [dialect, text] = GENERATE(table<Dialect, std::string>({
      {Dialect::postgresql, R"(SELECT ?::text, ?::text WHERE '{"k":1}'::jsonb ? 'k')"},
      {Dialect::postgresql,
       R"(SELECT ?::text, ?::text WHERE ('{"k":1}'::jsonb)?|array['k'] AND '[1]'::jsonb @? '$[0]')"},
      {Dialect::postgresql, R"(SELECT CASE WHEN j ? ? THEN 'a' END, ?::text FROM (SELECT '{"a":0}'::jsonb j) t)"},
      {Dialect::postgresql, R"(SELECT ?::text, ?::text WHERE $$it's ?$$ <> $tag$ $$ ? $1 $tag$)"},
      {Dialect::postgresql, R"(SELECT ?::text /* /* ? */ it's ? */, (ARRAY[?::text])[1] WHERE E'a''\'?' <> '\')"},
      {Dialect::postgresql, R"(SELECT $1::text AS a$1, $2::text WHERE '{"a":1}'::jsonb ? $1)"},
      {Dialect::mysql, "SELECT ? AS `?`, # it's ?\n ? -- ?\n"},
      {Dialect::mysql, R"(SELECT ?, ? FROM DUAL WHERE 'it\'s ?' <> "\"?\\" AND 1--1 = 2)"},
      {Dialect::sqlite, R"(SELECT ? AS [it's ?], ? WHERE '\' <> '?')"},
      {Dialect::sqlite, "SELECT a, ?2 FROM (SELECT ?1 AS a) WHERE ?2 IS ?2"},
      {Dialect::sqlite, "SELECT $2, $1"},
      {Dialect::sqlite, "SELECT :first, @second WHERE :first = 'a'"},
  }));
  CAPTURE(text);
  const Session in(dialect);
  CHECK_THROWS_WITH(in.sql->query(text, "a"), Mentions("one ? for each value"));
  for (const std::optional<std::string>& second : {std::optional<std::string>("b"), std::optional<std::string>()})
    CHECK(in.sql->query(text, "a", second).rows.at(0) == std::vector<std::optional<std::string>>{"a", second});
}

}  // namespace
}  // namespace halfmq::test
