#include "cli/listing/listing.hpp"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/json/value.hpp>
#include <compare>

#include "proto/text.hpp"

namespace halfmq::listing {
namespace {

namespace json = boost::json;

std::vector<std::string> split(const std::string& text, const char* separators, std::string_view what) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of(separators));
  std::erase(parts, "");
  // The broker's work for each row grows with both.
  if (parts.size() > 8 || text.size() > 256)
    throw std::invalid_argument(std::string(what) + " can have at most 8 words and 256 bytes");
  return parts;
}

bool mentions(const json::value& value, std::string_view word);

bool mentions(const json::object& object, std::string_view word) {
  return std::ranges::any_of(object, [&](const auto& field) { return mentions(field.value(), word); });
}

bool mentions(const json::value& value, std::string_view word) {
  if (value.is_object()) return mentions(value.get_object(), word);
  if (value.is_array())
    return std::ranges::any_of(value.get_array(), [&](const json::value& item) { return mentions(item, word); });
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return value.is_string() && !std::ranges::search(value.get_string(), word, {}, lower, lower).empty();
}

// Lists compare by their items, so that a column of names sorts as it reads.
std::partial_ordering compare(const json::value& one, const json::value& other) {
  if (one.kind() == other.kind() && one.is_array()) {
    return std::lexicographical_compare_three_way(one.get_array().begin(), one.get_array().end(),
                                                  other.get_array().begin(), other.get_array().end(), compare);
  }
  if (one.is_string() && other.is_string()) return one.get_string().compare(other.get_string()) <=> 0;
  if (one.is_number() && other.is_number()) return one.to_number<double>() <=> other.to_number<double>();
  return static_cast<int>(one == true) <=> static_cast<int>(other == true);
}

}  // namespace

Filter::Filter(const std::string& words) : words_(split(words, " \t", "a filter")) {}

bool Filter::takes(const json::object& row) const {
  return std::ranges::all_of(words_, [&](const std::string& word) { return mentions(row, word); });
}

Listing::Listing(const Options& options)
    : filter_(options.filter), skip_(options.skip), end_(options.skip + options.limit) {
  for (const std::string& key : split(options.sort, ", ", "a sort order"))
    keys_.push_back({key.substr(key.starts_with('-') ? 1 : 0), key.starts_with('-')});
}

void Listing::add(json::object row) {
  for (const Key& key : keys_) {
    if (row.contains(key.field)) continue;
    std::string fields;
    for (const auto& field : row) fields.append(fields.empty() ? "" : ", ").append(field.key());
    throw std::invalid_argument("cannot sort by " + wire::in_quotes(key.field) + "; the fields are " + fields);
  }
  if (!filter_.takes(row)) return;
  rows_.push_back({total_++, std::move(row)});
  if (rows_.size() / 2 > end_) keep_the_first();
}

void Listing::keep_the_first() {
  std::ranges::sort(rows_, [this](const Row& one, const Row& other) {
    for (const auto& [field, descends] : keys_) {
      const json::value& left = one.fields.at(field);
      const json::value& right = other.fields.at(field);
      if (left.is_null() != right.is_null()) return right.is_null();
      if (const auto order = compare(left, right); std::is_neq(order)) return std::is_gt(order) == descends;
    }
    return one.number < other.number;
  });
  rows_.resize(std::min(rows_.size(), end_));
}

json::array Listing::take() {
  keep_the_first();
  json::array taken;
  for (std::size_t index = skip_; index < rows_.size(); ++index) taken.emplace_back(std::move(rows_[index].fields));
  return taken;
}

}  // namespace halfmq::listing
