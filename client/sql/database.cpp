#include "halfmq/database.hpp"

#include <charconv>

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

std::vector<SqlResult> SqlConnection::run_all(std::span<const SqlStatement> statements) {
  std::vector<SqlResult> results;
  results.reserve(statements.size());
  for (const SqlStatement& statement : statements) results.push_back(run(statement));
  return results;
}

}  // namespace halfmq
