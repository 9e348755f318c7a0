#pragma once

#include <cstdint>
#include <string>

#include "broker/core/common/host.hpp"
#include "broker/state/state.hpp"
#include "storage/log/tail.hpp"

namespace halfmq::broker {

struct SpaceLimits {
  std::uint64_t max_log_bytes = 0;  // Zero for no quota.
  std::uint64_t min_free_bytes = std::uint64_t{256} << 20U;
  std::uint64_t volume_bytes = UINT64_MAX;  // The size of the disk.
};

// What a write is for. A write that finishes work may use the reserve. Otherwise consumers that publish could never
// work off the backlog that has filled the space.
enum class Work : std::uint8_t { starts, finishes };

// Decides whether there is room for new messages. It refuses them before the disk or the quota is full, to keep a
// reserve for the writes that can free space again: verdicts, acknowledgements, compaction, and the messages that
// handlers and workflow steps send.
class Space {
 public:
  Space(const State& state, const storage::LogTail& tail, Host& host, SpaceLimits limits)
      : state_(state), tail_(tail), host_(host), limits_(limits) {}

  // Takes a new measurement. `start` is the position of the oldest segment on disk. While space is short, it warns once
  // a minute.
  void measured(storage::Position start, std::uint64_t free_bytes);

  // If there is no room, throws a Refusal that says what takes up the space.
  void require_room(std::size_t bytes, Work work);

  [[nodiscard]] std::uint64_t log_bytes() const { return tail_.end() - start_; }
  [[nodiscard]] std::uint64_t volume_bytes() const { return limits_.volume_bytes; }
  [[nodiscard]] std::uint64_t free_bytes() const { return free_bytes_ - std::min(free_bytes_, tail_.unsealed_bytes()); }
  [[nodiscard]] bool is_full(std::size_t with_bytes = 0, Work work = Work::starts) const;
  // Whether the space is full or nearly full.
  [[nodiscard]] bool is_short() const;
  // Whether compaction may write `bytes` and still leave some room for verdicts.
  [[nodiscard]] bool can_spare(std::uint64_t bytes) const { return free_bytes() > bytes + limits_.min_free_bytes / 8; }

 private:
  [[nodiscard]] const std::string& report();

  const State& state_;
  const storage::LogTail& tail_;
  Host& host_;
  SpaceLimits limits_;
  storage::Position start_{};
  std::uint64_t free_bytes_ = UINT64_MAX;
  std::string report_;
  Duration next_report_{};
  Duration next_warning_{};
};

}  // namespace halfmq::broker
