// Evaluates a parsed selector, in three-valued logic.
#include "broker/core/filter/selector.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <compare>
#include <optional>

namespace halfmq::broker {
namespace {

using Unknown = std::monostate;
// The result of comparing a number with text that is no such number. It makes the whole selector false.
struct Mismatch {};
using Value = std::variant<Unknown, bool, std::int64_t, double, std::string_view, Mismatch>;

template <class Type>
bool is(const Value& value) {
  return std::holds_alternative<Type>(value);
}

// Converts a property's text to the type of the other operand. Other values stay as they are.
Value converted(const Value& value, const Value& other) {
  if (!is<std::string_view>(value)) return value;
  std::string_view text = std::get<std::string_view>(value);
  if (is<bool>(other)) return boost::iequals(text, "true");
  const auto as = [&](auto number) -> Value {
    if (text.starts_with('+')) text.remove_prefix(1);
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc{} && end == text.end() ? Value(number) : Mismatch{};
  };
  if (is<std::int64_t>(other)) return as(std::int64_t{});
  return is<double>(other) ? as(0.0) : value;
}

// Nothing if a conversion fails.
std::optional<std::partial_ordering> compare(const Value& left, const Value& right) {
  const auto order = []<class A, class B>(A a, B b) -> std::optional<std::partial_ordering> {
    constexpr bool kAreNumbers = std::is_signed_v<A> && std::is_signed_v<B>;
    if constexpr (std::is_same_v<A, Mismatch> || std::is_same_v<B, Mismatch>) {
      return std::nullopt;
    } else if constexpr (std::is_same_v<A, B>) {
      return a <=> b;
    } else if constexpr (kAreNumbers) {
      return static_cast<double>(a) <=> static_cast<double>(b);
    } else {
      return std::partial_ordering::unordered;
    }
  };
  return std::visit(order, converted(left, right), converted(right, left));
}

class Evaluation {
 public:
  explicit Evaluation(const Selectable& message) : message_(message) {}

  [[nodiscard]] Value of(const Selector& node) const {
    using enum Selector::Kind;
    switch (node.kind) {
      case literal:
        return std::visit([](const auto& value) { return Value(value); }, node.value);
      case property: {
        const auto found = message_.find(std::get<std::string>(node.value));
        return found != message_.end() ? Value(found->second) : Unknown{};
      }
      case all:
      case any:
        return chain(node.operands, node.kind == any);
      case negation: {
        const Value value = truth_of(node.operands[0]);
        return is<bool>(value) ? !std::get<bool>(value) : value;
      }
      case minus: {
        const Value value = converted(of(node.operands[0]), 0.0);
        if (is<std::int64_t>(value)) return -static_cast<double>(std::get<std::int64_t>(value));
        return is<double>(value) ? -std::get<double>(value) : value;
      }
      case equal:
        return equality(of(node.operands[0]), of(node.operands[1]));
      case in:
        return membership(node);
      case contains:
      case starts_with:
      case ends_with:
        return search(node);
      default:
        return ordering(node);
    }
  }

 private:
  // A bare property is never true.
  [[nodiscard]] Value truth_of(const Selector& node) const {
    const Value value = of(node);
    return is<std::string_view>(value) ? false : value;
  }

  // The first operand that is `decisive` decides, unless a mismatch comes before it.
  [[nodiscard]] Value chain(const std::vector<Selector>& operands, bool decisive) const {
    Value result = !decisive;
    for (const Selector& operand : operands) {
      const Value value = truth_of(operand);
      if (is<Mismatch>(value) || (is<bool>(value) && std::get<bool>(value) == decisive)) return value;
      if (is<Unknown>(value)) result = value;
    }
    return result;
  }

  [[nodiscard]] static Value equality(const Value& left, const Value& right) {
    if (is<Mismatch>(left) || is<Mismatch>(right)) return Mismatch{};
    if (is<Unknown>(right)) return is<Unknown>(left);
    if (is<Unknown>(left)) return left;
    const auto order = compare(left, right);
    return order ? Value(std::is_eq(*order)) : Mismatch{};
  }

  [[nodiscard]] Value ordering(const Selector& node) const {
    Value left = of(node.operands[0]);
    const Value right = of(node.operands[1]);
    if (is<Unknown>(left) || is<Unknown>(right)) return Unknown{};
    if (is<std::string_view>(right)) left = converted(left, 0.0);
    const auto order = compare(left, right);
    if (!order) return Mismatch{};
    if (node.kind == Selector::Kind::less) return std::is_lt(*order);
    if (node.kind == Selector::Kind::at_most) return std::is_lteq(*order);
    return node.kind == Selector::Kind::greater ? std::is_gt(*order) : std::is_gteq(*order);
  }

  [[nodiscard]] Value membership(const Selector& node) const {
    const Value subject = of(node.operands[0]);
    if (!is<std::string_view>(subject)) return is<Mismatch>(subject) ? subject : Unknown{};
    return std::any_of(node.operands.begin() + 1, node.operands.end(), [&](const Selector& item) {
      return std::get<std::string>(item.value) == std::get<std::string_view>(subject);
    });
  }

  [[nodiscard]] Value search(const Selector& node) const {
    const Value subject = of(node.operands[0]);
    const auto& sought = std::get<std::string>(node.operands[1].value);
    if (!is<std::string_view>(subject) || sought.empty()) return is<Mismatch>(subject) ? subject : false;
    const auto text = std::get<std::string_view>(subject);
    bool is_found = node.kind == Selector::Kind::starts_with ? text.starts_with(sought) : text.ends_with(sought);
    if (node.kind == Selector::Kind::contains) is_found = text.find(sought) != std::string_view::npos;
    const bool is_negated = std::get<bool>(node.value);
    return is_found != is_negated;
  }

  const Selectable& message_;
};

}  // namespace

Selectable selectable_in(const wire::Content& content) {
  Selectable::sequence_type all;
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) all.emplace_back(name, value);
  };
  add("TAGS", content.tag());
  add("KEYS", fmt::to_string(fmt::join(content.keys(), " ")));
  add("UNIQ_KEY", content.birth().id());
  add("__SHARDINGKEY", content.ordering_key());
  for (const auto& property : content.birth().properties()) add(property.name(), property.value());
  for (const auto& property : content.properties()) all.emplace_back(property.name(), property.value());
  Selectable selectable;
  selectable.adopt_sequence(std::move(all));
  return selectable;
}

bool selects(const Selector& selector, const Selectable& message) {
  const Value value = Evaluation(message).of(selector);
  return is<bool>(value) && std::get<bool>(value);
}

}  // namespace halfmq::broker
