#include "halfmq/database.hpp"

#include <charconv>

#include <algorithm>
#include "client/sql/placeholders.hpp"
#include "client/sql/statements.hpp"

namespace halfmq {

const std::string& SqlResult::text(std::size_t row, std::size_t column) const {
  if (row >= rows.size() || column >= rows[row].size()) throw SqlError("the result has no such cell");
  const auto& cell = rows[row][column];
  if (!cell) throw SqlError("the cell is NULL");
  return *cell;
}

std::int64_t SqlResult::number(std::size_t row, std::size_t column) const {
  const std::string_view digits = text(row, column);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{} || end != digits.end()) throw SqlError("the cell is not a whole number");
  return value;
}

void SqlConnection::require_allowed(const std::string& text) const {
  if (keeps_transaction_ && client::sql::ends_transaction(text)) throw SqlError(client::sql::kMustNotEnd);
}

SqlResult SqlConnection::query_with(std::string text, std::vector<SqlArgument> values) {
  require_allowed(text);
  SqlStatement statement{std::move(text)};
  std::vector<bool> is_null;
  for (SqlArgument& argument : values) {
    auto value = argument.take();
    is_null.push_back(!value);
    statement.values.push_back(std::move(value).value_or(SqlValue()));
  }
  if (std::ranges::count(is_null, true) == 0) return run(statement);

  // NULL goes into the text, so that no adapter needs a kind of value for it.
  SqlStatement with_nulls;
  with_nulls.text = client::replace_placeholders(statement, [&](std::size_t index) {
    if (is_null[index]) return " NULL ";
    with_nulls.values.push_back(statement.values[index]);
    return "?";
  });
  return run(with_nulls);
}

std::vector<SqlResult> SqlConnection::run_all(std::span<const SqlStatement> statements) {
  std::vector<SqlResult> results;
  results.reserve(statements.size());
  for (const SqlStatement& statement : statements) results.push_back(run(statement));
  return results;
}

}  // namespace halfmq
