#include "client/sender.hpp"

#include "client/connection/convert.hpp"

namespace halfmq::client {
namespace {

Error fenced_error() { return {ErrorCode::fenced, "a newer producer has claimed this one's transactional id"}; }

}  // namespace

Sender::Sender(ConnectionOptions connection, std::string group, Checkers checkers, std::string transactional_id)
    : group_(std::move(group)),
      transactional_id_(std::move(transactional_id)),
      checkers_(std::move(checkers)),
      channel_(std::move(connection),
               {.greeting = [this](wire::Hello& hello) { introduce(hello); },
                .welcomed = [this](const wire::Welcome& welcome) { welcomed(welcome); },
                .connected = [this] { claim(); },
                .pushed = [this](wire::Response& push) { take_check(std::move(*push.mutable_check())); },
                .needs_consent = !transactional_id_.empty()}) {
  for (const auto& [name, checker] : checkers_) pools_.try_emplace(name);
}

Status Sender::open() { return channel_.open(); }

Status Sender::await_start(const Channel::Terms& terms) {
  if (channel_.has_started()) return {};
  if (terms.when_full != Channel::WhenFull::wait) return channel_.await_start(Clock::now());
  return channel_.await_start(terms.deadline.value_or(deadline_after(channel_.options().timeout)));
}

void Sender::claim() {
  if (transactional_id_.empty() || channel_.has_started()) return;
  wire::Request request;
  request.mutable_claim()->set_instance(instance_);
  request.mutable_claim()->set_transactional_id(transactional_id_);
  const auto answered = [this](const Result<wire::Response>& response) {
    channel_.note_consent_or_reconnect(Status(response));
  };
  std::ignore = channel_.start(request, {CallKind::this_connection, Channel::WhenFull::admit, kNoDeadline}, answered);
}

Status Sender::send(wire::Request request, const Channel::Terms& terms,
                    std::function<void(Result<TransactionId>)> done) {
  if (fenced_) return fenced_error();
  auto& send = *request.mutable_send();
  if (const auto violation = wire::check_send(send)) return from_wire(*violation);
  if (!transactional_id_.empty()) send.set_transactional_id(transactional_id_);
  if (Status started = await_start(terms); !started) return started;

  const TransactionId id = next_id();
  to_wire(id, *send.mutable_id());
  return channel_.start(request, terms, [this, id, done = std::move(done)](const Result<wire::Response>& response) {
    if (response) channel_.count(&Statistics::stored);
    response ? done(id) : done(noted(id, response.error()));
  });
}

Status Sender::prepare(Half half, const Channel::Terms& terms, std::function<void(Result<Running>)> done) {
  if (!channel_.owner().is_this_process()) return channel_.owner().require();
  if (fenced_) return fenced_error();
  wire::Request request;
  auto& prepare = *request.mutable_prepare();
  for (Message& message : half.messages) to_wire(std::move(message), *prepare.add_messages());
  for (int index = 0; DedupIds & ids : half.dedup_ids) {
    auto& content = *prepare.mutable_messages(index++)->mutable_content();
    for (std::string& id : ids) content.add_dedup_ids(std::move(id));
  }
  for (const MessageId& id : half.cancels) to_wire(id, *prepare.add_cancels());
  if (const auto violation = wire::check_prepare(prepare)) return from_wire(*violation);
  to_wire(half.id, *prepare.mutable_id());
  prepare.set_group(group_);
  if (!transactional_id_.empty()) prepare.set_transactional_id(transactional_id_);
  if (const auto checker = checkers_.find(half.checker); checker != checkers_.end()) {
    prepare.set_check_when_orphaned(checker->second.firm);
  }
  prepare.set_checker(std::move(half.checker));
  prepare.set_settles_input(half.settles_input);
  if (half.first_check_after) prepare.set_first_check_after_ms(to_wire(*half.first_check_after));

  return channel_.start(
      request, terms,
      [this, running = mark_running(half.id), cancels = !half.cancels.empty(),
       done = std::move(done)](const Result<wire::Response>& response) mutable {
        const TransactionId id = *running;
        if (response && cancels && !response->has_handled()) {
          std::ignore = decide(id, wire::ROLLED_BACK, std::move(running), nullptr);
          return done(Error{ErrorCode::unavailable, "the broker is too old for cancellations in a transaction"});
        }
        if (response) {
          channel_.count(&Statistics::stored);
          return done(std::move(running));
        }
        // The caller will not commit its local work, so a rollback is right even if it overtakes the prepare.
        if (!response.error().refused()) std::ignore = decide(id, wire::ROLLED_BACK, std::move(running), nullptr);
        done(noted(id, response.error()));
      });
}

Status Sender::decide(const TransactionId& id, wire::TransactionState state, Running running,
                      std::function<void(Status)> done) {
  auto request = verdict_request(id, state, wire::PRODUCER);
  return channel_.start(
      request, {.when_full = Channel::WhenFull::admit},
      [this, id, running = std::move(running), done = std::move(done)](const Result<wire::Response>& response) {
        if (done) return done(response ? Status() : noted(id, response.error()));
        if (!response)
          channel_.warn("reporting the verdict of " + to_string(id) + " failed: " + response.error().message);
      });
}

void Sender::close() {
  for (auto& [name, pool] : pools_) pool.stop();
  // A callback may make further calls, such as a commit after a prepare. Calls that fail tell their own callbacks.
  const auto deadline = deadline_after(channel_.options().timeout);
  for (bool in_time = true; in_time && !channel_.idle();)
    in_time = channel_.flush(deadline).ok() && Clock::now() < deadline;
  channel_.close();
}

Sender::Running Sender::mark_running(const TransactionId& id) {
  std::unique_lock lock(running_mutex_);
  const auto entry = running_.emplace_hint(running_.end(), id);
  lock.unlock();
  return {&*entry, [this, entry](const TransactionId*) {
            if (!channel_.owner().is_this_process()) return;
            const std::lock_guard erasing(running_mutex_);
            running_.erase(entry);
          }};
}

bool Sender::is_running(const TransactionId& id) {
  const std::lock_guard lock(running_mutex_);
  return running_.contains(id);
}

Error Sender::noted(const TransactionId& id, Error error) {
  if (error.code == ErrorCode::fenced) note_fenced();
  if (!error.refused()) error.transaction = id;
  return error;
}

void Sender::note_fenced() {
  fenced_ = true;
  channel_.note_consent(fenced_error());
}

void Sender::introduce(wire::Hello& hello) const {
  auto& producer = *hello.mutable_producer();
  producer.set_instance(instance_);
  producer.set_group(group_);
  producer.set_transactional_id(transactional_id_);
  for (const auto& [name, checker] : checkers_) producer.add_checkers(name);
}

void Sender::welcomed(const wire::Welcome& welcome) {
  // If the broker has forgotten this producer, a new instance would outrank its successor.
  if (welcome.superseded() && welcome.broker() == broker_) return note_fenced();
  broker_ = welcome.broker();
  instance_ = welcome.instance();
}

void Sender::take_check(wire::Check check) {
  const TransactionId id = from_wire(check.id());
  const auto checker = checkers_.find(check.checker());
  if (checker == checkers_.end()) return answer(id, wire::CheckAnswer::UNKNOWN);
  if (is_running(id)) return answer(id, wire::CheckAnswer::STILL_RUNNING);
  pools_.at(checker->first).add(id, [this, id, checker, check = std::move(check)] {
    return [this, id, found = ask(checker->second, check)] { answer(id, found); };
  });
}

wire::CheckAnswer::Answer Sender::ask(const Checker& checker, const wire::Check& check) const {
  try {
    return checker.answer(check, broker_);
  } catch (...) {
    channel_.warn("checking transaction " + to_string(from_wire(check.id())) +
                  " failed: " + describe_current_exception());
    return wire::CheckAnswer::UNKNOWN;
  }
}

void Sender::answer(const TransactionId& id, wire::CheckAnswer::Answer answer) {
  wire::Request request;
  to_wire(id, *request.mutable_check_answer()->mutable_id());
  request.mutable_check_answer()->set_answer(answer);
  channel_.count(&Statistics::checks);
  // If the answer is lost, the broker asks again.
  std::ignore = channel_.start(request, {CallKind::this_connection, Channel::WhenFull::admit}, nullptr);
}

}  // namespace halfmq::client
