#pragma once

#include <charconv>
#include <map>
#include <set>
#include <string>

#include "broker/state/base/refusal.hpp"
#include "broker/state/base/types.hpp"

namespace halfmq::broker::http {

// A request's query string. Each getter throws a Refusal if its parameter is missing or malformed.
class Parameters {
 public:
  void add(const std::string& name, const std::string& value) {
    if (!values_.emplace(name, value).second) refuse(wire::in_quotes(name), "is given twice");
  }
  void set(const std::string& name, std::string value) { values_[name] = std::move(value); }
  void remove(const std::string& name) { values_.erase(name); }

  [[nodiscard]] bool has(std::string_view name) const {
    asked_for_.insert(name);
    return values_.contains(name);
  }
  [[nodiscard]] const std::string& text(std::string_view name) const {
    if (!has(name)) refuse(name, "is missing");
    return values_.find(name)->second;
  }
  [[nodiscard]] std::string text_or(std::string_view name, const std::string& otherwise = "") const {
    return has(name) ? text(name) : otherwise;
  }
  [[nodiscard]] bool is_set(std::string_view name) const {
    if (!has(name) || text(name) == "false") return false;
    if (!text(name).empty() && text(name) != "true") refuse(name, "stands alone, or is true or false");
    return true;
  }

  template <class Number>
  [[nodiscard]] Number number(std::string_view name) const {
    return to_number<Number>(name, text(name));
  }
  template <class Number>
  [[nodiscard]] Number number_or(std::string_view name, Number otherwise) const {
    return has(name) ? number<Number>(name) : otherwise;
  }
  // `digits` is all or part of the parameter's value.
  template <class Number>
  [[nodiscard]] static Number to_number(std::string_view name, std::string_view digits) {
    Number value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error == std::errc{} && end == digits.end() && !digits.starts_with('-')) return value;
    refuse(name, name == "after" ? "is not the next of an earlier answer" : "is not a whole number, or is too large");
  }

  [[nodiscard]] MessageId id(std::string_view name = "id") const { return to_id(text(name)); }
  [[nodiscard]] static MessageId to_id(std::string_view text) {
    if (const auto id = MessageId::parse(text)) return *id;
    throw Refusal(wire::Refusal::INVALID, wire::in_quotes(text) + " is not an id such as 6a1f03c2be4d1c07-42");
  }

  // Refuses any parameter that nobody has asked for. A misspelt one would otherwise widen what the request does.
  void refuse_the_rest() const {
    for (const auto& [name, value] : values_) {
      if (!asked_for_.contains(name))
        throw Refusal(wire::Refusal::INVALID, "there is no parameter " + wire::in_quotes(name) + " here");
    }
  }

  [[noreturn]] static void refuse(std::string_view name, std::string_view fault) {
    throw Refusal(wire::Refusal::INVALID, std::string("the parameter ").append(name).append(" ").append(fault));
  }

 private:
  std::map<std::string, std::string, std::less<>> values_;
  mutable std::set<std::string_view> asked_for_;  // The names are literals.
};

}  // namespace halfmq::broker::http
