#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>

#include "broker/core/filter/filter.hpp"
#include "broker/engine/bodies.hpp"

namespace halfmq::broker {

// Gives the core the properties of messages, for its SQL92 filters. They come from the log's tail while they are
// there. Otherwise the message is read, and its properties are kept for a while without its body.
class SelectableCache final : public SelectableSource {
 public:
  SelectableCache(const storage::LogTail& tail, Bodies& bodies) : tail_(tail), bodies_(bodies) {}

  [[nodiscard]] const Read* find(const storage::Extent& content) override;
  [[nodiscard]] bool read_ahead(const storage::Extent& content) override;

  // Takes in the reads that have completed. Call it before the core or a session acts on the engine's progress.
  void catch_up();

 private:
  [[nodiscard]] const Read* find_kept(storage::Position position) const;
  bool start_reading(const storage::Extent& content, std::size_t limit);

  const storage::LogTail& tail_;
  Bodies& bodies_;
  Read from_tail_;
  std::map<storage::Position, SharedBody> reading_;
  std::size_t reading_bytes_ = 0;
  std::array<boost::unordered_flat_map<storage::Position, Read>, 2>
      kept_;  // When the first is full, it replaces the second.
  std::size_t newest_bytes_ = 0;
};

}  // namespace halfmq::broker
