#include "broker/server/outbox.hpp"

#include <boost/container/small_vector.hpp>

#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

// The fields of a response that are filled in from the log, in order.
auto blanks_of(wire::Response& response) {
  boost::container::small_vector<std::string*, 2> blanks;
  if (response.has_delivery()) {
    blanks.push_back(response.mutable_delivery()->mutable_content());
    if (response.delivery().has_failure()) blanks.push_back(response.mutable_delivery()->mutable_failure());
  } else if (response.has_check()) {
    for (auto& half : *response.mutable_check()->mutable_messages()) blanks.push_back(half.mutable_content());
  } else if (response.has_dead_letters()) {
    for (auto& letter : *response.mutable_dead_letters()->mutable_items()) blanks.push_back(letter.mutable_failure());
  } else if (response.trace().has_content()) {
    blanks.push_back(response.mutable_trace()->mutable_content());
  }
  return blanks;
}

}  // namespace

void Outbox::add(const wire::Response& response) {
  output_.add([&](std::string& frames) { wire::append_frame(frames, response); });
}

void Outbox::add_in_order(wire::Response& response, std::span<const storage::Extent> contents) {
  const auto blanks = blanks_of(response);
  std::size_t filled = 0;
  for (; cold_.empty() && filled < contents.size(); ++filled) {
    const auto cached = log_.tail().find(contents[filled]);
    if (!cached) break;
    *blanks[filled] = *cached;
  }
  if (cold_.empty() && filled == contents.size()) return add(response);

  cold_.push_back(std::move(response));
  for (const auto& extent : contents) {
    if (!reservation_) reservation_ = log_.reserve();
    unread_.push_back(extent);
    unread_bytes_ += extent.size;
  }
}

void Outbox::read_missing_contents() {
  if (unread_.empty()) return;
  const std::size_t bytes = std::exchange(unread_bytes_, 0);
  reading_bytes_ += bytes;
  reservation_.reset();
  log_.read(std::exchange(unread_, {}), [weak = weak_from_this(), bytes](std::vector<storage::Content> contents) {
    if (const auto self = weak.lock(); self && !self->abandoned_) {
      self->reading_bytes_ -= bytes;
      self->add_cold(std::move(contents));
    }
  });
}

void Outbox::add_cold(std::vector<storage::Content> contents) {
  auto content = contents.begin();
  for (; !cold_.empty() && (content != contents.end() || blanks_of(cold_.front()).empty()); cold_.pop_front()) {
    wire::Response& response = cold_.front();
    std::string damage;
    for (std::string* blank : blanks_of(response)) {
      *blank = std::move(content->bytes);
      if (!content->damage.empty()) damage = content->damage;
      ++content;
    }
    if (!damage.empty()) {
      // It stays unsettled, so that it is neither skipped nor the end of all other work.
      host_.warn(damage + ", and is withheld");
      if (response.call() == 0) continue;
      response.mutable_refusal()->set_code(wire::Refusal::UNAVAILABLE);
      response.mutable_refusal()->set_reason(damage);
    }
    add(response);
  }
  changed_();
}

void Outbox::abandon_reads() {
  for (wire::Response& response : std::exchange(cold_, {})) {
    if (blanks_of(response).empty()) add(response);
  }
  abandoned_ = true;
  unread_.clear();
  reservation_.reset();
}

}  // namespace halfmq::broker
