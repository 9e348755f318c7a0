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
    wanted_.push_back(extent);
    unread_.push_back(body);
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
  log_->read(std::exchange(wanted_, {}),
             [this, bodies = std::exchange(unread_, {})](std::vector<storage::Content> contents) {
               for (std::size_t index = 0; index < bodies.size(); ++index) {
                 Body& body = *bodies[index];
                 body.content = std::move(contents[index]);
                 body.ready = true;
                 if (body.content.damage.empty()) continue;
                 log_->count_damage();
                 host_.warn(body.content.damage + ", and is withheld");
               }
               arrived_();
             });
}

}  // namespace halfmq::broker
