#include "broker/core/core.hpp"

namespace halfmq::broker {

Core::Core(State& state, storage::LogTail& tail, SelectableSource& selectables, Host& host, const CoreOptions& options)
    : host_(host),
      has_test_clock_(options.has_test_clock),
      journal_(state, tail, host, [this](const Effects& effects) { react_to(effects); }),
      space_(state, tail, host, options.space),
      time_index_(journal_, host),
      catalog_(journal_, time_index_),
      generations_(journal_, host),
      matcher_(state.topics(), selectables),
      traffic_(host),
      failures_(journal_, catalog_, traffic_, host),
      dispatcher_(journal_, catalog_, failures_, epochs_, matcher_, traffic_, host),
      pull_{state,
            host,
            catalog_,
            time_index_,
            dispatcher_,
            failures_,
            epochs_,
            matcher_,
            traffic_,
            Offsets(journal_, catalog_, failures_, matcher_, host),
            Filters(host),
            QueueLocks(journal_, host),
            LongPolls(state),
            RetryQueues()},
      produce_{state,
               catalog_,
               space_,
               generations_,
               CheckBack(state.transactions(), host, options.checks, options.return_time),
               Publisher(journal_, catalog_, produce_.check_back, dispatcher_, space_, traffic_, host, options.limits),
               Releaser(journal_, host),
               ProducerExpiry(journal_, produce_.check_back, options.retention, options.return_time)},
      expirer_(journal_, dispatcher_, host, options.retention),
      workflows_{state, TaskDispatcher(state.workflows(), host, options.checks.stuck_after),
                 WorkflowQueries(state, workflows_.task_dispatcher), Waiters(workflows_.queries, host),
                 Coordinator(journal_,
                             {produce_.publisher, space_, produce_.producer_expiry, workflows_.task_dispatcher,
                              workflows_.waiters, generations_},
                             catalog_, host, options.workflows, options.retention)},
      admin_{state,
             catalog_,
             time_index_,
             generations_,
             traffic_,
             GroupAdmin(journal_, catalog_, dispatcher_, time_index_, host),
             DeadLetters(journal_, matcher_),
             Admin(journal_, catalog_, produce_.check_back, dispatcher_, time_index_),
             Health(pull_, options.checks.stuck_after),
             Tracer(pull_, admin_.admin, produce_.publisher),
             Losses(state, generations_, workflows_.coordinator, host)} {
  if (state.is_held()) host.warn(std::string(kHeldReason) + "; see 'halfmq losses'");
}

void Core::react_to(const Effects& effects) {
  for (const TopicId topic : effects.grown_topics) {
    if (grown_topics_.empty() || grown_topics_.back() != topic) grown_topics_.push_back(topic);
  }
  epochs_.react_to(effects);
  dispatcher_.react_to(effects);
  if (!effects.is_changed_by_operator) return;
  expirer_.look_anew();
  pull_.long_polls.wake_all();
  pull_.retry_queues.look_anew();
}

void Core::advance(bool is_congested) {
  journal_.record_clock_step();
  if (state().is_held()) {
    leases_.advance();
    return pull_.long_polls.advance({}, host_.now());
  }
  produce_.check_back.advance();
  workflows_.coordinator.advance();
  if (!is_congested) produce_.releaser.advance();
  expirer_.advance();
  produce_.producer_expiry.advance();
  pull_.locks.advance();
  dispatcher_.expire_leases();  // These two may make dead letters.
  pull_.filters.expire();
  leases_.expire();
  const auto grown = std::exchange(grown_topics_, {});
  dispatcher_.deliver(grown);
  leases_.advance();
  pull_.long_polls.advance(grown, host_.now());
}

void Core::skip(Duration time) {
  if (!has_test_clock_) throw Refusal(wire::Refusal::FORBIDDEN, "the broker was not started with --test-clock");
  if (time < Duration::zero() || time > std::chrono::years(100) - host_.skipped())
    throw Refusal(wire::Refusal::INVALID, "the clock moves only forward, and by 100 years at most");
  host_.skip(time);
  dispatcher_.renew_all();
  workflows_.task_dispatcher.renew_all();
}

Time Core::next_deadline(bool is_congested) const {
  if (state().is_held()) return pull_.long_polls.next_deadline();
  return std::min({produce_.check_back.next_deadline(), is_congested ? kNever : produce_.releaser.next_deadline(),
                   expirer_.next_deadline(), produce_.producer_expiry.next_deadline(), dispatcher_.next_deadline(),
                   pull_.long_polls.next_deadline(), workflows_.coordinator.next_deadline(),
                   pull_.locks.next_deadline(), pull_.filters.next_deadline(), leases_.next_deadline(),
                   grown_topics_.empty() ? kNever : Time{}});
}

}  // namespace halfmq::broker
