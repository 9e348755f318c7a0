#include "halfmq/delivery.hpp"

#include <utility>

#include "client/delivery_source.hpp"

namespace halfmq {

Delivery& Delivery::operator=(Delivery&& other) noexcept {
  const Delivery replaced(std::exchange(source_, std::move(other.source_)), receipt_, std::move(message_));
  receipt_ = other.receipt_;
  message_ = std::move(other.message_);
  return *this;
}

Delivery::~Delivery() { fail("the consumer dropped it without acknowledging it"); }

Status Delivery::ack() {
  if (!source_) return Error{ErrorCode::invalid, "the delivery has been settled already"};
  return std::exchange(source_, nullptr)->ack(receipt_);
}

void Delivery::ack_async() {
  if (source_) std::exchange(source_, nullptr)->ack_async(receipt_);
}

void Delivery::fail(std::string_view reason) {
  if (source_) fail(std::runtime_error(std::string(reason)));
}

void Delivery::fail(const std::exception& cause) {
  if (source_) std::exchange(source_, nullptr)->fail(receipt_, message_.id, cause);
}

void Delivery::give_back() {
  if (source_) std::exchange(source_, nullptr)->give_back(receipt_);
}

}  // namespace halfmq
