#include "broker/core/filter/filter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "proto/text.hpp"

namespace halfmq::broker {
namespace {

using Texts = google::protobuf::RepeatedPtrField<std::string>;

// Keeps `texts` sorted, and without duplicates.
void add_all(Texts& texts, const Texts& more) {
  std::set<std::string> both(texts.begin(), texts.end());
  both.insert(more.begin(), more.end());
  texts.Assign(both.begin(), both.end());
}

}  // namespace

record::Terms filter_of(const wire::Subscribe::Source& source) {
  record::Terms filter;
  add_all(*filter.mutable_tags(), source.tags());
  if (source.has_selector()) filter.add_selectors(source.selector());
  return filter;
}

bool is_same_filter(const record::Terms& one, const record::Terms& other) {
  return std::ranges::equal(one.tags(), other.tags()) && std::ranges::equal(one.selectors(), other.selectors());
}

bool covers(const record::Terms& wide, const record::Terms& narrow) {
  return takes_all(wide) || (!takes_all(narrow) && std::ranges::includes(wide.tags(), narrow.tags()) &&
                             std::ranges::includes(wide.selectors(), narrow.selectors()));
}

void widen(record::Terms& filter, const record::Terms& more) {
  if (takes_all(filter) || takes_all(more)) {
    filter.clear_tags();
    return filter.clear_selectors();
  }
  add_all(*filter.mutable_tags(), more.tags());
  add_all(*filter.mutable_selectors(), more.selectors());
}

std::string describe_filter(const record::Terms& filter) {
  if (takes_all(filter)) return "all tags";
  Texts parts = filter.tags();
  parts.MergeFrom(filter.selectors());
  return wire::printable(fmt::to_string(fmt::join(parts, ", ")));
}

Filter::Filter(const record::Terms& terms) {
  for (const std::string& tag : terms.tags()) tags.push_back(digest_of(tag));
  for (const std::string& selector : terms.selectors()) selectors.push_back(parse_selector(selector));
}

bool Filter::may_take(Digest tag) const {
  return tags.empty() || !selectors.empty() || std::ranges::count(tags, tag) > 0;
}

std::optional<bool> Matcher::takes(const Filter& filter, Address address, const Entry& entry) {
  if (filter.selectors.empty()) return filter.may_take(entry.tag);
  if (std::ranges::count(filter.tags, entry.tag) > 0) return true;
  const SelectableSource::Read* read = source_.find(entry.content);
  if (read == nullptr) {
    read_ahead(after(address));
    return std::nullopt;
  }
  return read->is_damaged ||
         std::ranges::any_of(filter.selectors, [&](const Selector& one) { return selects(one, read->message); });
}

// Otherwise a backlog would be filtered at the pace of one read of the disk for each message.
void Matcher::read_ahead(Address from) {
  constexpr std::uint64_t kMessages = 256;
  for (Address address = from; address < after(from, kMessages); address = after(address)) {
    const Topic* topic = topics_.owner_of(address);
    const auto entry = topic != nullptr && !topic->gone.contains(address) ? topics_.entry(address) : std::nullopt;
    if (!entry || !source_.read_ahead(entry->content)) return;
  }
}

}  // namespace halfmq::broker
