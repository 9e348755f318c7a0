#pragma once

#include <functional>

#include "broker/core/common/catalog.hpp"
#include "broker/core/common/described.hpp"
#include "broker/core/filter/filter.hpp"

namespace halfmq::broker {

// Lists, redrives and purges a group's dead letters. Each call handles a bounded number, and says which are left.
// Every call may throw a Refusal or NotLoaded.
class DeadLetters {
 public:
  DeadLetters(Journal& journal, Matcher& matcher) : journal_(journal), state_(journal.state()), matcher_(matcher) {}

  // `withhold` says why the caller may not read a message of that topic, or is empty. A deleted topic is null.
  [[nodiscard]] Described<wire::DeadLetters> list(const wire::Letters& request,
                                                  const std::function<std::string(const Topic*)>& withhold) const;

  // Has each message delivered again, to this group alone, from its place in its topic and with its attempts reset.
  wire::Handled redrive(const wire::Letters& request) { return withdraw(request, true); }
  // Discards each dead letter for good, which unblocks its ordering key.
  wire::Handled purge(const wire::Letters& request) { return withdraw(request, false); }

 private:
  struct Letter {
    Address address{};
    Entry entry;
  };
  struct Selection {
    std::vector<Letter> letters;
    wire::Rest rest;
  };

  [[nodiscard]] Selection select(const wire::Letters& request) const;
  [[nodiscard]] Selection select_range(const Topic& topic, const wire::Letters& request) const;
  [[nodiscard]] const Progress* progress_at(const Group* group, Address origin) const;
  wire::Handled withdraw(const wire::Letters& request, bool redrive);

  Journal& journal_;
  const State& state_;
  Matcher& matcher_;
};

}  // namespace halfmq::broker
