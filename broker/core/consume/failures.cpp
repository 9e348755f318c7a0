#include "broker/core/consume/failures.hpp"

#include <fmt/format.h>

#include "broker/core/common/timers.hpp"

namespace halfmq::broker {
namespace {

record::Failed& describe(const FailedAttempt& attempt, record::Record& record) {
  auto& failed = *record.mutable_failed();
  failed.set_group_id(raw(attempt.group->id));
  failed.set_address(raw(attempt.address));
  failed.set_attempts(attempt.number);
  return failed;
}

}  // namespace

bool Failures::is_last(const FailedAttempt& attempt) {
  return (attempt.is_final || attempt.number >= attempt.group->settings.retry().max_attempts()) &&
         !attempt.topic->holds_dead_letters();
}

Duration Failures::back_off_after(const FailedAttempt& attempt) {
  const wire::RetryPolicy& policy = attempt.group->settings.retry();
  return back_off(millis(policy.first_delay_ms()), millis(policy.max_delay_ms()), attempt.number);
}

void Failures::retry_or_give_up(const FailedAttempt& attempt, Duration delay, bool blocks) {
  if (is_last(attempt)) return give_up(attempt, blocks);
  retry(attempt, delay, false);
}

void Failures::retry(const FailedAttempt& attempt, Duration delay, bool set_aside) {
  traffic_.count(Traffic::Flow::failed, attempt.topic->id(), attempt.group->id, 0, host_.now());
  postpone(attempt, delay, set_aside);
}

void Failures::postpone(const FailedAttempt& attempt, Duration delay, bool set_aside) {
  if (!attempt.error.empty()) recent_errors_.note(attempt.group->id, attempt.address, attempt.error);
  record::Record record;
  auto& failed = describe(attempt, record);
  failed.set_retry_at(unix_ms(host_.now() + delay));
  failed.set_aside(set_aside);
  journal_.write(record);
}

void Failures::withhold(const Group& group, const Progress& progress, Address address, bool set_aside) {
  // On a single broker, only a transient read error is over by then. In a cluster, another node may soon mend it.
  const Duration pause = std::chrono::seconds(journal_.state().members().all_size() > 1 ? 10 : 600);
  if (progress.is_settled(address)) return;
  postpone({&group, progress.topic, address, progress.failed_attempts(address), ""}, pause, set_aside);
}

void Failures::give_up(const FailedAttempt& attempt, bool blocks) {
  traffic_.count(Traffic::Flow::failed, attempt.topic->id(), attempt.group->id, 0, host_.now());
  const Topic& dead_letters = catalog_.topic_for_stored_message(dead_letter_topic_of(attempt.group->name));
  record::Record record;
  auto& failed = describe(attempt, record);
  failed.set_dead_letter_address(raw(dead_letters.queues.front().end()));
  failed.set_blocks(blocks);
  wire::Failure failure;
  failure.set_topic(attempt.topic->name);
  failure.set_attempts(attempt.number);
  failure.set_error(std::string(attempt.error.substr(0, wire::kMaxErrorBytes)));
  journal_.write(record, std::array<const google::protobuf::MessageLite*, 1>{&failure});
  host_.warn(fmt::format("group {} gave up on a message of topic {} after attempt {}, and moved it to {}{}: {}",
                         attempt.group->name, attempt.topic->name, attempt.number, dead_letters.name,
                         blocks ? ", where it blocks those ordered after it" : "", wire::in_quotes(attempt.error)));
}

}  // namespace halfmq::broker
