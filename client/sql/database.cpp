#include "halfmq/database.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include "client/sql/placeholders.hpp"
#include "client/sql/statements.hpp"

namespace halfmq {
namespace {

// How an argument goes into a statement, so that no adapter needs a kind of value for it: as `value`, with text around
// its placeholder. NULL is text alone.
struct Written {
  std::optional<SqlValue> value;
  std::string_view before;
  std::string_view after;
};

struct Writer {
  Written operator()(std::nullptr_t) const { return {std::nullopt, " NULL "}; }
  Written operator()(SqlValue& value) const { return {std::move(value)}; }

  Written operator()(std::uint64_t large) const {
    if (dialect == Dialect::postgresql) return {std::to_string(large)};
    if (dialect == Dialect::mysql) return {std::to_string(large), " CAST(", " AS UNSIGNED) "};
    throw SqlError("the database has no integer as large as " + std::to_string(large));
  }

  // The sum makes a number of the text. SQLite's parser needs more than the shortest digits to find the same double.
  Written operator()(double number) const {
    if (!std::isfinite(number)) throw SqlError("a floating-point value must be finite");
    // It also loses digits near the least exponent, so a tiny number is scaled by powers of two, which is exact.
    const bool is_tiny = dialect == Dialect::sqlite && number != 0 && std::abs(number) < 1e-280;
    if (is_tiny) number = std::ldexp(number, 4 * 49);
    std::array<char, 32> text{};
    char* end = dialect == Dialect::sqlite
                    ? std::to_chars(text.begin(), text.end(), number, std::chars_format::general, 19).ptr
                    : std::to_chars(text.begin(), text.end(), number).ptr;
    return {std::string(text.begin(), end), " (",
            is_tiny ? " * 1e0 / (1 << 49) / (1 << 49) / (1 << 49) / (1 << 49)) " : " + 0e0) "};
  }

  Written operator()(const detail::SqlTime& time) const {
    const std::time_t seconds = time.whole.time_since_epoch().count();
    std::tm parts{};
    if (::gmtime_r(&seconds, &parts) == nullptr || parts.tm_year < 1 - 1900 || parts.tm_year > 9999 - 1900)
      throw SqlError("a time must be in the years 1 to 9999");
    std::array<char, 32> whole{};
    std::string text(whole.data(), std::strftime(whole.data(), whole.size(), "%F %T", &parts));
    if (time.fraction.count() != 0) text += "." + std::to_string(1'000'000 + time.fraction.count()).substr(1);
    return {dialect == Dialect::postgresql ? text + "+00" : text};
  }

  std::optional<Dialect> dialect;
};

SqlStatement statement_of(std::optional<Dialect> dialect, std::string text, std::vector<Written> values) {
  SqlStatement statement;
  std::vector<std::size_t> numbers;  // Each value's number, once the NULLs are gone.
  for (Written& written : values) {
    if (written.value) statement.values.push_back(std::move(*written.value));
    numbers.push_back(statement.values.size());
  }
  if (std::ranges::all_of(values, &std::string_view::empty, &Written::before)) {
    statement.text = std::move(text);
    return statement;
  }
  const auto placeholders = client::find_placeholders(dialect, text, values.size());
  const bool is_plain = std::ranges::all_of(placeholders, [](const auto& found) { return found.spelling == "?"; });
  statement.text = client::replaced(text, placeholders, [&](const client::Placeholder& placeholder) {
    const Written& written = values[placeholder.index];
    std::string spelling = !is_plain && dialect == Dialect::postgresql ? "$" : "?";
    if (!is_plain) spelling += std::to_string(numbers[placeholder.index]);
    return std::string(written.before).append(written.value ? spelling : "").append(written.after);
  });
  return statement;
}

}  // namespace

void SqlConnection::require_allowed(const std::string& text) const {
  if (keeps_transaction_ && client::sql::ends_transaction(text)) throw SqlError(client::sql::kMustNotEnd);
}

SqlResult SqlConnection::query_with(std::string text, std::vector<SqlArgument> values) {
  require_allowed(text);
  std::vector<Written> written;
  written.reserve(values.size());
  for (SqlArgument& argument : values) {
    if (std::holds_alternative<detail::SqlTime>(argument.content())) require_utc();
    written.push_back(std::visit(Writer{dialect_}, argument.content()));
  }
  return run(statement_of(dialect_, std::move(text), std::move(written)));
}

// MariaDB takes no zone with a time. A TIMESTAMP column would take it as local time, and a DATETIME column as it is.
void SqlConnection::require_utc() {
  if (!dialect_) throw SqlError("a time needs the connection's dialect; call set_dialect() first");
  if (dialect_ != Dialect::mysql || is_in_utc_) return;
  is_in_utc_ =
      run({"SELECT FROM_UNIXTIME(1704067200) = '2024-01-01' AND FROM_UNIXTIME(1719792000) = '2024-07-01'"}).get<bool>();
  if (!is_in_utc_)
    throw SqlError("a time needs a session in UTC; add \"SET time_zone = '+00:00'\" to the setup statements");
}

std::vector<SqlResult> SqlConnection::run_all(std::span<const SqlStatement> statements) {
  std::vector<SqlResult> results;
  results.reserve(statements.size());
  for (const SqlStatement& statement : statements) results.push_back(run(statement));
  return results;
}

}  // namespace halfmq
