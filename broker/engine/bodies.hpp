#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <memory>
#include <vector>

#include "broker/core/common/host.hpp"
#include "broker/engine/budget.hpp"
#include "storage/log/log.hpp"

namespace halfmq::broker {

// A message's stored bytes, on their way to clients. They count against the budget from the moment they are requested.
struct Body {
  explicit Body(const Pool& pool) : charge(pool) {}

  bool ready = false;
  storage::Content content;
  Pool::Charge charge;
};
using SharedBody = std::shared_ptr<const Body>;

// Reads message bodies from the log for connections to send. A large body is in memory only once, however many
// connections are sending it.
class Bodies {
 public:
  // Anything smaller is cheaper to copy than to share.
  static constexpr std::size_t kWorthSharing = std::size_t{32} << 10U;

  // `arrived` is called whenever a read completes and makes bodies ready.
  Bodies(Pool& pool, Host& host, std::function<void()> arrived)
      : pool_(pool), host_(host), arrived_(std::move(arrived)) {}

  // Call it for each new leader. What the last one has read may have been cut from the log since.
  void read_from(storage::Log& log) {
    log_ = &log;
    shared_.clear();
    damaged_.clear();
  }

  // The bytes, if they are small enough to copy and still in memory. Valid until the log next changes.
  [[nodiscard]] std::optional<std::string_view> find_small(const storage::Extent& extent) const {
    return extent.size < kWorthSharing ? log_->tail().find(extent) : std::nullopt;
  }
  // The result is ready at once, or after a later read_wanted(). Damaged bytes are read once more by read_damaged(),
  // and logged if they are still damaged.
  [[nodiscard]] SharedBody want(const storage::Extent& extent);
  // Starts one read for all the bodies that want() has queued. Call it before any segment is deleted.
  void read_wanted();
  // Call it whenever the log's suspects have been looked at, and mended if they can be.
  void read_damaged();

 private:
  struct Read {
    storage::Extent extent;
    std::shared_ptr<Body> body;
  };
  storage::Log* log_ = nullptr;
  Pool& pool_;
  Host& host_;
  std::function<void()> arrived_;
  std::vector<Read> wanted_;
  std::vector<Read> damaged_;
  boost::unordered_flat_map<storage::Position, std::weak_ptr<Body>> shared_;
  std::size_t prune_at_ = 0;
};

}  // namespace halfmq::broker
