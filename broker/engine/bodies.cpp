#include "broker/engine/bodies.hpp"

namespace halfmq::broker {

SharedBody Bodies::want(const storage::Extent& extent) {
  const bool is_large = extent.size >= kWorthSharing;
  if (is_large) {
    if (auto body = shared_[extent.position].lock()) return body;
  }
  auto body = std::make_shared<Body>(pool_);
  body->charge.set(extent.size);
  if (const auto cached = log_->tail().find(extent)) {
    body->content.bytes = *cached;
    body->ready = true;
  } else {
    wanted_.push_back({extent, body});
  }
  if (is_large) shared_[extent.position] = body;
  if (shared_.size() > prune_at_) {
    erase_if(shared_, [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * shared_.size() + 64;
  }
  return body;
}

void Bodies::read_wanted() {
  if (wanted_.empty()) return;
  std::vector<storage::Extent> extents;
  extents.reserve(wanted_.size());
  for (const Read& read : wanted_) extents.push_back(read.extent);
  log_->read(extents, [this, reads = std::exchange(wanted_, {})](std::vector<storage::Content> contents) {
    for (std::size_t index = 0; index < reads.size(); ++index) {
      Body& body = *reads[index].body;
      const bool is_second_read = !body.content.damage.empty();
      body.content = std::move(contents[index]);
      body.ready = body.content.damage.empty() || is_second_read;
      if (!body.ready) {
        log_->suspect(reads[index].extent.position);
        damaged_.push_back(reads[index]);
      } else if (!body.content.damage.empty()) {
        host_.warn(body.content.damage + ", and is withheld");
      }
    }
    arrived_();
  });
}

void Bodies::read_damaged() {
  for (const Read& read : std::exchange(damaged_, {})) {
    read.body->ready = log_->is_deleted(read.extent.position);
    read.body->ready ? arrived_() : wanted_.push_back(read);
  }
}

}  // namespace halfmq::broker
