#include "broker/core/common/space.hpp"

#include <fmt/format.h>

#include "broker/state/base/refusal.hpp"
#include "proto/limits.hpp"

namespace halfmq::broker {
namespace {

// In percent of the quota. The remainder also has to cover preallocated space.
constexpr std::uint64_t kWarnAt = 60;
constexpr std::uint64_t kRefuseAt = 80;
constexpr std::uint64_t kReserveEndsAt = 95;
// Warn when the free space is below this multiple of min_free_bytes.
constexpr std::uint64_t kWarnBelow = 4;

std::string megabytes(std::uint64_t bytes) { return fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6); }

std::string largest_holder(const State& state) {
  const Topic* largest = nullptr;
  for (const auto& [name, topic] : state.topics().all()) {
    if (largest == nullptr || topic.blocks > largest->blocks) largest = &topic;
  }
  const std::uint64_t held = state.transactions().held_blocks();
  const std::uint64_t pending = state.topics().pending_blocks();
  const std::uint64_t most = std::max({held, pending, largest != nullptr ? largest->blocks : 0});
  if (state.snapshot_bytes() > std::max(most * kBlockBytes, state.workflows().bytes()) + wire::kMiB)
    return fmt::format("the list of topics and groups takes {} of each segment", megabytes(state.snapshot_bytes()));
  if (const std::uint64_t bytes = state.workflows().bytes(); bytes > most * kBlockBytes)
    return fmt::format("workflows hold {}; see 'halfmq workflow list' and --keep-outcomes", megabytes(bytes));
  const std::string size = megabytes(most * kBlockBytes);
  if (largest == nullptr || most == 0) return "the broker holds no messages";
  if (most == held) return fmt::format("undecided transactions hold {}; see 'halfmq txn list'", size);
  if (most == pending) return fmt::format("delayed messages hold {}; see 'halfmq topic list'", size);

  const Group* slowest = nullptr;
  std::uint64_t backlog = 0;
  for (const Group* group : state.groups().readers_of(largest->id())) {
    const std::uint64_t unread = group->progress.at(largest->id()).backlog();
    if (unread > backlog) std::tie(slowest, backlog) = std::pair(group, unread);
  }
  const std::string holds = fmt::format("topic {} holds {}", largest->name, size);
  if (slowest == nullptr) return holds + ", as retention or dead letters; see --retention and 'halfmq topic limit'";
  return fmt::format("{}, and group {} has not read {} of its {} messages", holds, slowest->name, backlog,
                     largest->kept());
}

}  // namespace

void Space::measured(storage::Position start, std::uint64_t free_bytes) {
  start_ = start;
  free_bytes_ = free_bytes;
  if (!is_short() || host_.elapsed() < next_warning_) return;
  next_warning_ = host_.elapsed() + std::chrono::minutes(1);
  host_.warn("space is running out: " + report());
}

void Space::require_room(std::size_t bytes, Work work) {
  if (is_full(bytes, work))
    throw Refusal(wire::Refusal::UNAVAILABLE, "the broker has no room for new messages: " + report());
}

bool Space::is_full(std::size_t with_bytes, Work work) const {
  const std::uint64_t percent = work == Work::starts ? kRefuseAt : kReserveEndsAt;
  const std::uint64_t least_free = work == Work::starts ? limits_.min_free_bytes : limits_.min_free_bytes / 4;
  return (limits_.max_log_bytes > 0 && log_bytes() + with_bytes > limits_.max_log_bytes / 100 * percent) ||
         free_bytes() < least_free + with_bytes;
}

bool Space::is_short() const {
  // On a small volume the warning threshold could exceed the whole disk, so it is capped at half of the volume.
  const bool is_low = free_bytes() / kWarnBelow < limits_.min_free_bytes && free_bytes() < limits_.volume_bytes / 2;
  return is_low || is_full() || (limits_.max_log_bytes > 0 && log_bytes() > limits_.max_log_bytes / 100 * kWarnAt);
}

// The report is cached, because making it walks all topics and refusals can come in floods.
const std::string& Space::report() {
  if (host_.elapsed() < next_report_) return report_;
  next_report_ = host_.elapsed() + std::chrono::milliseconds(100);
  const std::string quota = limits_.max_log_bytes > 0 ? " of its " + megabytes(limits_.max_log_bytes) : "";
  return report_ = fmt::format("the log takes {}{}, and the disk has {} free; {}", megabytes(log_bytes()), quota,
                               megabytes(free_bytes()), largest_holder(state_));
}

}  // namespace halfmq::broker
