#pragma once

#include "broker/core/common/catalog.hpp"
#include "broker/core/common/described.hpp"

namespace halfmq::broker {

// What an operator does with a group's dead letters. Each call takes a bounded number, and says which are left.
// Every call may throw a Refusal or NotLoaded.
class DeadLetters {
 public:
  explicit DeadLetters(Journal& journal) : journal_(journal), state_(journal.state()) {}

  [[nodiscard]] Described<wire::DeadLetters> list(const wire::Letters& request) const;

  // Reopens each message for that group alone, where it stood in its topic, with all its attempts.
  wire::Handled redrive(const wire::Letters& request) { return withdraw(request, true); }
  // Gives each up for good, and so unblocks its key.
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
};

}  // namespace halfmq::broker
