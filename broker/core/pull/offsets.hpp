#pragma once

#include <optional>
#include <vector>

#include "broker/core/common/catalog.hpp"
#include "broker/core/consume/failures.hpp"
#include "broker/core/filter/filter.hpp"

namespace halfmq::broker {

struct ScanLimits {
  std::size_t messages = 1;
  std::size_t bytes = 0;  // The first message is taken whatever its size.
};

struct Found {
  Address address{};
  Entry entry;
  std::uint32_t failed_attempts = 0;
};

// Gathers the messages of one answer.
struct Scan {
  // Adds the message, or returns false if that would exceed the limits.
  bool take(const Found& message);

  ScanLimits limits;
  std::vector<Found> found;
  std::size_t bytes = 0;
};

// Reads queues for pull consumers, and records the offsets that they commit. They use the same group progress as the
// Dispatcher's members, but never at the same time. Every call may throw a Refusal.
//
// A committed offset settles all before it, except what has been set aside: a message that was sent back or redriven
// after such a consumer may have passed it. Those are delivered apart from their queue, and settled one by one.
class Offsets {
 public:
  struct Reading {
    const Topic* topic = nullptr;
    const Filter* filter = nullptr;
    // What any member wants, if that is more. Reading stops at a message that only other members want.
    const Filter* wanted = nullptr;
    const Progress* progress = nullptr;  // Null for a consumer that keeps its own offsets.
    Address offset{};                    // The group's offset. Reading below it repeats messages.
  };

  Offsets(Journal& journal, Catalog& catalog, Failures& failures, Matcher& matcher, const Host& host)
      : journal_(journal),
        state_(journal.state()),
        catalog_(catalog),
        failures_(failures),
        matcher_(matcher),
        host_(host) {}

  // Returns the group's progress in the topic, starting it at the oldest message if there is none. Pull consumers bring
  // their own filter, so a non-null `filter` replaces the group's.
  const Progress& follow(const Group& group, const Topic& topic, const record::Terms* filter);

  // Adds the wanted messages from `from` on to `scan`, and returns the address to continue at. It looks at a bounded
  // number of messages, and throws NotLoaded only if it has made no progress.
  [[nodiscard]] Address read(const Reading& reading, const Queue& queue, Address from, Scan& scan) const;

  void commit(const Group& group, Address first, Address end);
  // Moves the offset back.
  void uncommit(const Group& group, Address from);
  // Records that a consumer has learnt the group's offset in the queue, if an operator had moved it.
  void take_up(const Group& group, const Progress& progress, const Queue& queue);
  // Skips what is before `start` in its queue.
  void begin_at(const Group& group, const Topic& topic, Address start);

  // How often the message has been sent back. May throw NotLoaded.
  [[nodiscard]] std::uint32_t failed_attempts(const Group& group, const Progress& progress, Address address) const;
  // Sets the message aside for a retry, or with no delay makes it a dead letter. A repeat has no effect.
  // May throw NotLoaded.
  void send_back(const Group& group, const Topic& topic, Address address, std::optional<Duration> delay);
  void settle_set_aside(const Group& group, const std::vector<Address>& addresses);

 private:
  [[nodiscard]] bool is_dead_letter(const Group& group, Address address) const;

  Journal& journal_;
  const State& state_;
  Catalog& catalog_;
  Failures& failures_;
  Matcher& matcher_;
  const Host& host_;
};

}  // namespace halfmq::broker
