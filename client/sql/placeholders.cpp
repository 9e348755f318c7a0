#include "client/sql/placeholders.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <map>

namespace halfmq {
namespace client {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_blank(char letter) { return static_cast<unsigned char>(letter) <= ' '; }
bool is_letter(char letter) {
  return is_digit(letter) || letter == '_' || static_cast<unsigned char>(letter) > 127 ||
         ((letter | ' ') >= 'a' && (letter | ' ') <= 'z');
}

// Each *_length() is the length of what `text` begins with. Something that is never closed takes all of the text.
std::size_t run_length(std::string_view text, bool (*belongs)(char)) {
  return static_cast<std::size_t>(std::find_if_not(text.begin() + 1, text.end(), belongs) - text.begin());
}

std::size_t enclosed_length(std::string_view text, std::size_t opening, std::string_view close) {
  const std::size_t end = text.find(close, opening);
  return end == std::string_view::npos ? text.size() : end + close.size();
}

std::size_t escaped_length(std::string_view text) {
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0] && !text.substr(at + 1).starts_with(text[0])) return at + 1;
    if (text[at] == '\\' || text[at] == text[0]) ++at;
  }
  return text.size();
}

std::size_t nested_comment_length(std::string_view text) {
  std::size_t at = 2;
  for (int depth = 1; depth > 0 && at < text.size();) {
    const int step = text.substr(at).starts_with("/*") ? 1 : -static_cast<int>(text.substr(at).starts_with("*/"));
    depth += step;
    at += step == 0 ? 1 : 2;
  }
  return at;
}

// Zero if the text begins with no comment.
std::size_t comment_length(std::optional<Dialect> dialect, std::string_view text) {
  if (text.starts_with("/*"))
    return dialect == Dialect::postgresql ? nested_comment_length(text) : enclosed_length(text, 2, "*/");
  const bool has_dashes = text.starts_with("--");
  const bool ends_line = dialect == Dialect::mysql
                             ? text.starts_with('#') || (has_dashes && text.size() > 2 && is_blank(text[2]))
                             : has_dashes;
  return ends_line ? enclosed_length(text, 1, "\n") : 0;
}

std::size_t postgresql_length(std::string_view text) {
  if (text.starts_with("E'") || text.starts_with("e'")) return 1 + escaped_length(text.substr(1));
  if (text.front() != '$' || text.size() == 1) return 0;
  if (is_digit(text[1])) return run_length(text, is_digit);
  const std::string_view tag = text.substr(0, run_length(text, is_letter) + 1);
  return tag.ends_with('$') ? enclosed_length(text, tag.size(), tag) : 0;
}

std::size_t sqlite_length(std::string_view text) {
  if (text.front() == '[') return enclosed_length(text, 1, "]");
  if (text.front() == '?') return run_length(text, is_digit);
  return std::string_view(":@$").find(text.front()) != std::string_view::npos ? run_length(text, is_letter) : 0;
}

// A token is a quotation, a word, a placeholder, or any other single character.
std::size_t token_length(std::optional<Dialect> dialect, std::string_view text) {
  std::size_t length = 0;
  if (dialect == Dialect::postgresql) length = postgresql_length(text);
  if (dialect == Dialect::sqlite) length = sqlite_length(text);
  if (length > 0) return length;
  const char first = text.front();
  if (dialect == Dialect::mysql && (first == '\'' || first == '"')) return escaped_length(text);
  if (first == '\'' || first == '"' || first == '`') return enclosed_length(text, 1, text.substr(0, 1));
  return is_letter(first) ? run_length(text, [](char next) { return is_letter(next) || next == '$'; }) : 1;
}

// Whether a ? after this token is one of PostgreSQL's operators, such as ?, ?| and @?.
bool expects_operator(std::string_view token) {
  constexpr std::array kBeforeValue{
      "all",   "and",    "between", "both",   "by",       "case",     "distinct", "else",    "escape",
      "first", "for",    "from",    "groups", "having",   "ilike",    "in",       "leading", "like",
      "limit", "next",   "not",     "offset", "on",       "or",       "placing",  "range",   "returning",
      "rows",  "select", "then",    "to",     "trailing", "variadic", "when",     "where",   "zone"};
  if (token.empty()) return false;
  const auto matches = [&](const char* word) { return boost::iequals(token, word, std::locale::classic()); };
  return std::string_view(")]'\"$").find(token.back()) != std::string_view::npos ||
         (is_letter(token.back()) && std::ranges::none_of(kBeforeValue, matches));
}

struct Candidates {
  std::vector<Placeholder> all;       // Each ?, and SQLite's other forms.
  std::vector<Placeholder> operands;  // Each ? that stands where a value can.
  std::vector<Placeholder> dollars;   // PostgreSQL's own $1.
};

Candidates scan(std::optional<Dialect> dialect, std::string_view text) {
  Candidates found;
  std::string_view previous;
  for (std::size_t at = 0, length = 0; at < text.size(); at += length) {
    const std::string_view rest = text.substr(at);
    length = is_blank(rest.front()) ? 1 : comment_length(dialect, rest);
    if (length > 0) continue;
    length = token_length(dialect, rest);
    std::string_view token = rest.substr(0, length);
    const bool is_named = length > 1 && token.find_first_of(":@$") == 0;
    if (token.front() == '?' || (is_named && dialect == Dialect::sqlite)) found.all.push_back({at, token});
    if (is_named && dialect == Dialect::postgresql && is_digit(token[1])) found.dollars.push_back({at, token});
    if (token == "?" && dialect == Dialect::postgresql && !expects_operator(previous) &&
        !text.substr(0, at).ends_with(" @")) {
      found.operands.push_back({at, token});
      token = ")";
    }
    previous = token;
  }
  return found;
}

// Gives each placeholder its index as SQLite does, and returns how many values they take. Digits are a number only
// after `numbered`; to SQLite, $2 is a name.
std::size_t assign_indexes(std::vector<Placeholder>& placeholders, char numbered) {
  std::size_t count = 0;
  std::map<std::string_view, std::size_t> names;
  for (Placeholder& placeholder : placeholders) {
    const std::string_view spelling = placeholder.spelling;
    std::size_t number = count + 1;
    if (spelling.front() == numbered) {
      std::from_chars(spelling.begin() + 1, spelling.end(), number);
    } else {
      number = names.try_emplace(spelling, number).first->second;
    }
    if (number == 0) throw SqlError("placeholders are numbered from 1");
    placeholder.index = number - 1;
    count = std::max(count, number);
  }
  return count;
}

}  // namespace

std::vector<Placeholder> find_placeholders(std::optional<Dialect> dialect, std::string_view text, std::size_t values) {
  if (values == 0) return {};
  Candidates found = scan(dialect, text);
  // The context decides which ? are operators only if there are too many, since it can be misread.
  const bool has_operators = dialect == Dialect::postgresql && found.all.size() > values;
  std::vector<Placeholder>& plain = has_operators ? found.operands : found.all;
  const char numbered = found.dollars.empty() ? '?' : '$';
  std::vector<Placeholder> placeholders = std::move(found.dollars.empty() ? plain : found.dollars);
  if (const std::size_t count = assign_indexes(placeholders, numbered); count != values) {
    throw SqlError("the statement does not have one ? for each value: it takes " + std::to_string(count) +
                   ", and was given " + std::to_string(values));
  }
  return placeholders;
}

}  // namespace client

std::string replace_placeholders(Dialect dialect, const SqlStatement& statement,
                                 const std::function<std::string(std::size_t)>& replacement) {
  return client::replaced(statement.text, client::find_placeholders(dialect, statement.text, statement.values.size()),
                          [&](const client::Placeholder& placeholder) { return replacement(placeholder.index); });
}

}  // namespace halfmq
