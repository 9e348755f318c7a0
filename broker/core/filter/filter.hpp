// Which messages of a topic a consumer or a group takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/core/filter/selector.hpp"
#include "broker/state/state.hpp"

namespace halfmq::broker {

// A filter is stored as the tags and selectors of a record::Terms. It takes a message that has one of the tags or meets
// one of the selectors. With neither, it takes all.
[[nodiscard]] record::Terms filter_of(const wire::Subscribe::Source& source);
[[nodiscard]] inline bool takes_all(const record::Terms& filter) {
  return filter.tags().empty() && filter.selectors().empty();
}
[[nodiscard]] bool is_same_filter(const record::Terms& one, const record::Terms& other);
// True only if the first filter takes every message that the second takes. Selectors are compared as text.
[[nodiscard]] bool covers(const record::Terms& wide, const record::Terms& narrow);
// Makes `filter` also take what `more` takes.
void widen(record::Terms& filter, const record::Terms& more);
[[nodiscard]] std::string describe_filter(const record::Terms& filter);

// A filter in the form in which it is applied.
struct Filter {
  Filter() = default;
  // Throws a Refusal if a selector is wrong.
  explicit Filter(const record::Terms& terms);

  // Whether it may take a message with this tag. Without selectors, that means that it does.
  [[nodiscard]] bool may_take(Digest tag) const;

  std::vector<Digest> tags;
  std::vector<Selector> selectors;
};

// Reads what selectors can name in a message. The index has only its tag, so this can take a read of the log.
class SelectableSource {
 public:
  struct Read {
    Selectable message;
    bool is_damaged = false;
  };

  virtual ~SelectableSource() = default;

  // Null while the message is being read; ask again once the engine has made progress. Valid until the next call.
  [[nodiscard]] virtual const Read* find(const storage::Extent& content) = 0;
  // Begins to read a message that will soon be needed. False if enough is being read already.
  [[nodiscard]] virtual bool read_ahead(const storage::Extent& content) = 0;
};

// Applies filters to stored messages.
class Matcher {
 public:
  Matcher(const Topics& topics, SelectableSource& source) : topics_(topics), source_(source) {}

  // Returns nothing while the message is being read. A damaged message counts as taken, so that nobody skips it.
  [[nodiscard]] std::optional<bool> takes(const Filter& filter, Address address, const Entry& entry);

 private:
  void read_ahead(Address from);

  const Topics& topics_;
  SelectableSource& source_;
};

}  // namespace halfmq::broker
