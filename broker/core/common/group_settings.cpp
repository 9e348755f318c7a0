#include "broker/core/common/group_settings.hpp"

#include "broker/state/base/refusal.hpp"
#include "broker/state/base/types.hpp"

namespace halfmq::broker {

wire::GroupSettings default_settings() {
  wire::GroupSettings settings;
  settings.mutable_retry()->set_max_attempts(16);
  settings.mutable_retry()->set_first_delay_ms(to_millis(std::chrono::seconds(1)));
  settings.mutable_retry()->set_max_delay_ms(to_millis(std::chrono::minutes(10)));
  settings.set_queue_order(false);
  settings.set_dead_letter_blocks(true);  // Skipping a dead letter could deliver "paid" without "placed".
  settings.set_paused(false);
  return settings;
}

wire::RetryPolicy merged(wire::RetryPolicy retry, const wire::RetryPolicy& asked) {
  retry.MergeFrom(asked);
  // If only one of the two delays is given, the other is adjusted so that the first is not above the maximum.
  if (asked.max_delay_ms() == 0) retry.set_max_delay_ms(std::max(retry.max_delay_ms(), retry.first_delay_ms()));
  if (asked.first_delay_ms() == 0) retry.set_first_delay_ms(std::min(retry.first_delay_ms(), retry.max_delay_ms()));
  if (std::max(retry.first_delay_ms(), retry.max_delay_ms()) > to_millis(std::chrono::days(7))) {
    throw Refusal(wire::Refusal::INVALID, "a retry delay may be at most 7 days");
  }
  if (retry.first_delay_ms() > retry.max_delay_ms()) {
    throw Refusal(wire::Refusal::INVALID, "the first retry delay is longer than the maximum one");
  }
  return retry;
}

wire::GroupSettings merged(wire::GroupSettings settings, const wire::GroupSettings& asked) {
  const wire::RetryPolicy retry = merged(settings.retry(), asked.retry());
  settings.MergeFrom(asked);
  *settings.mutable_retry() = retry;
  if (settings.ByteSizeLong() > 64) throw Refusal(wire::Refusal::INVALID, "this broker does not know those settings");
  return settings;
}

}  // namespace halfmq::broker
