// A recursive-descent parser, with one function for each level of precedence.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>

#include "broker/core/filter/selector.hpp"
#include "broker/state/base/refusal.hpp"
#include "proto/text.hpp"

namespace halfmq::broker {
namespace {

using Kind = Selector::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

template <class... Operands>
Selector node(Kind kind, Operands... operands) {
  Selector made{kind};
  (made.operands.push_back(std::move(operands)), ...);
  return made;
}

Selector negated_if(bool is_negated, Selector condition) {
  if (!is_negated) return condition;
  return node(Kind::negation, std::move(condition));
}

template <class Type>
bool is_literal(const Selector& selector) {
  return selector.kind == Kind::literal && std::holds_alternative<Type>(selector.value);
}

bool is_condition(const Selector& selector) {
  return selector.kind != Kind::minus && (selector.kind != Kind::literal || is_literal<bool>(selector));
}

std::optional<double> number_in(const Selector& selector) {
  if (is_literal<std::int64_t>(selector)) return static_cast<double>(std::get<std::int64_t>(selector.value));
  return is_literal<double>(selector) ? std::optional(std::get<double>(selector.value)) : std::nullopt;
}

class SelectorParser {
 public:
  explicit SelectorParser(std::string_view text) : rest_(text) { skip(0); }

  Selector whole() {
    Selector selector = condition(disjunction());
    if (!rest_.empty()) fail("an operator such as AND, OR or = should come");
    return selector;
  }

 private:
  Selector disjunction() { return chain(Kind::any, "OR", &SelectorParser::conjunction); }
  Selector conjunction() { return chain(Kind::all, "AND", &SelectorParser::equality); }

  Selector chain(Kind kind, std::string_view word, Selector (SelectorParser::*operand)()) {
    Selector first = (this->*operand)();
    if (!next_is(word)) return first;
    Selector chained = node(kind, condition(std::move(first)));
    while (take(word)) chained.operands.push_back(condition((this->*operand)()));
    return chained;
  }

  Selector equality() {
    Selector left = comparison();
    if (take("IS")) {
      const bool is_negated = take("NOT");
      expect("NULL");
      return negated_if(is_negated, node(Kind::equal, std::move(left), Selector{}));
    }
    const bool is_negated = take("<>");
    if (!is_negated && !take("=")) return left;
    Selector right = comparison();
    if (is_literal<std::monostate>(left) || is_literal<std::monostate>(right))
      fail("nothing equals NULL, so IS NULL should be used");
    return negated_if(is_negated, node(Kind::equal, std::move(left), std::move(right)));
  }

  Selector comparison() {
    static constexpr auto kOrderings = std::to_array<std::pair<std::string_view, Kind>>(
        {{"<=", Kind::at_most}, {">=", Kind::at_least}, {"<", Kind::less}, {">", Kind::greater}});
    static constexpr auto kSearches = std::to_array<std::pair<std::string_view, Kind>>(
        {{"CONTAINS", Kind::contains}, {"STARTSWITH", Kind::starts_with}, {"ENDSWITH", Kind::ends_with}});
    Selector left = unary();
    if (next_is("<>")) return left;
    for (const auto& [symbol, kind] : kOrderings) {
      if (take(symbol)) return node(kind, ordered(std::move(left)), ordered(unary()));
    }
    const bool is_negated = take("NOT");
    if (take("BETWEEN")) return negated_if(is_negated, between(ordered(std::move(left))));
    if (take("IN")) return negated_if(is_negated, list(std::move(left)));
    for (const auto& [word, kind] : kSearches) {
      // A search of a missing property is false, and so is its negation. So the node itself says which it is.
      if (take(word)) return {kind, is_negated, {std::move(left), text()}};
    }
    if (is_negated) fail("BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH should come");
    return left;
  }

  Selector between(const Selector& subject) {
    Selector low = ordered(unary());
    expect("AND");
    Selector high = ordered(unary());
    if (number_in(high) && number_in(low) > number_in(high)) fail("the bounds of BETWEEN are reversed");
    return node(Kind::all, node(Kind::at_least, subject, std::move(low)),
                node(Kind::at_most, subject, std::move(high)));
  }

  Selector list(Selector subject) {
    Selector in = node(Kind::in, std::move(subject));
    expect("(");
    for (bool has_more = true; has_more; has_more = take(",")) in.operands.push_back(text());
    expect(")");
    return in;
  }

  Selector unary() {
    if (++depth_ > kMaxSelectorDepth) fail(fmt::format("it is nested more than {} deep", kMaxSelectorDepth));
    Selector parsed;
    if (take("NOT")) {
      parsed = node(Kind::negation, condition(unary()));
    } else if (take("+")) {
      parsed = unary();
    } else if (take("-")) {
      parsed = at_number() ? number("-") : node(Kind::minus, ordered(unary()));
    } else if (take("(")) {
      parsed = disjunction();
      expect(")");
    } else {
      parsed = primary();
    }
    --depth_;
    return parsed;
  }

  Selector primary() {
    if (rest_.starts_with('\'')) return text();
    if (at_number()) return number("");
    if (take("TRUE")) return {.value = true};
    if (take("FALSE")) return {.value = false};
    if (take("NULL")) return {};
    const std::string name(word());
    constexpr std::array kKeywords{"AND", "OR", "IS", "IN", "BETWEEN", "CONTAINS", "STARTSWITH", "ENDSWITH"};
    if (name.empty() || std::ranges::any_of(kKeywords, [&](const char* keyword) { return next_is(keyword); }))
      fail("a property's name, a number or 'text' should come");
    skip(name.size());
    return {Kind::property, name};
  }

  Selector text() {
    if (!rest_.starts_with('\'')) fail("'text' in single quotes should come");
    std::string value;
    for (;;) {
      const std::size_t end = rest_.find('\'', 1);
      if (end == std::string_view::npos) fail("the closing quote is missing");
      value += rest_.substr(1, end - 1);
      rest_.remove_prefix(end + 1);
      if (!rest_.starts_with('\'')) break;
      value += '\'';
    }
    skip(0);
    return {.value = std::move(value)};
  }

  Selector number(const std::string& sign) {
    double real = 0;
    const auto [end, real_error] = std::from_chars(rest_.begin(), rest_.end(), real);
    const std::string digits = sign + std::string(rest_.begin(), end);
    std::int64_t integer = 0;
    const auto [integer_end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), integer);
    const bool is_integer = integer_end == digits.data() + digits.size();
    if (real_error != std::errc{} || (is_integer && error != std::errc{})) fail("the number is too large");
    const bool has_suffix = is_integer && end != rest_.end() && (*end == 'L' || *end == 'l');
    skip(digits.size() - sign.size() + (has_suffix ? 1 : 0));
    if (is_integer) return {.value = integer};
    return {.value = sign.empty() ? real : -real};
  }

  // These two return their argument, if it can stand where it does.
  Selector condition(Selector selector) const {
    if (!is_condition(selector)) fail("a condition is needed, and not a bare value");
    return selector;
  }
  Selector ordered(Selector selector) const {
    if (selector.kind != Kind::property && selector.kind != Kind::minus && !number_in(selector))
      fail("only numbers and properties can be ordered");
    return selector;
  }

  [[nodiscard]] bool at_number() const {
    const std::string_view digits = rest_.substr(rest_.starts_with('.') ? 1 : 0);
    return !digits.empty() && is_digit(digits.front());
  }
  [[nodiscard]] std::string_view word() const { return {rest_.begin(), std::ranges::find_if_not(rest_, is_in_name)}; }
  [[nodiscard]] bool next_is(std::string_view token) const {
    return is_in_name(token.front()) ? boost::iequals(word(), token) : rest_.starts_with(token);
  }
  bool take(std::string_view token) {
    if (!next_is(token)) return false;
    skip(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) fail(fmt::format("{} should come", token));
  }

  // Skips that many bytes, and then any white space and comments.
  void skip(std::size_t bytes) {
    for (;;) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\f", bytes), rest_.size()));
      if (rest_.starts_with("--")) {
        bytes = rest_.find('\n');
      } else if (rest_.starts_with("/*")) {
        bytes = rest_.find("*/", 2);
        if (bytes == std::string_view::npos) fail("the comment does not end");
        bytes += 2;
      } else {
        return;
      }
    }
  }

  [[noreturn]] void fail(std::string_view fault) const {
    throw Refusal(wire::Refusal::INVALID,
                  fmt::format("the SQL92 filter is wrong {}: {}",
                              rest_.empty() ? "at its end" : "before " + wire::in_quotes(rest_), fault));
  }

  std::string_view rest_;
  int depth_ = 0;
};

}  // namespace

Selector parse_selector(std::string_view text) {
  if (text.size() > kMaxSelectorBytes) refuse_if(wire::too_large("the SQL92 filter", text.size(), kMaxSelectorBytes));
  if (!wire::is_utf8(text)) throw Refusal(wire::Refusal::INVALID, "the SQL92 filter is not valid UTF-8");
  return SelectorParser(text).whole();
}

}  // namespace halfmq::broker
