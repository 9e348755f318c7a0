#include "broker/protocols/native/session.hpp"

#include <fmt/core.h>

#include "broker/protocols/native/authorize.hpp"
#include "broker/protocols/native/operator_requests.hpp"

namespace halfmq::broker {
namespace {

constexpr int kMaxCheckers = 64;
constexpr std::size_t kSmallRequestBytes = 16 * wire::kKiB;

Verdict verdict_of(const wire::Decide& decide) {
  if (decide.state() == wire::COMMITTED) return Verdict::commit;
  if (decide.state() == wire::ROLLED_BACK) return Verdict::roll_back;
  throw Refusal(wire::Refusal::INVALID, "a verdict is COMMITTED or ROLLED_BACK");
}

}  // namespace

Session::Session(Engine& engine, Caller caller, Changed changed)
    : FramedSession(engine, std::move(caller), changed),
      core_(engine.core()),
      responses_(output(), engine.bodies(), [this](Address address) { core_.dispatcher.withhold(*this, address); }),
      workflows_(core_, responses_, this->caller(), engine.budget().input,
                 {.audit = [this](const std::string& action) { audit(action); },
                  .is_backed_up = [this] { return is_backed_up(); },
                  .is_ready = [this] { return is_ready(); },
                  .changed = std::move(changed),
                  .evicted = [this](const std::string& reason) { evicted(reason); }}),
      arena_charge_(engine.budget().input) {}

void Session::serve_alone(wire::Request request) {
  *request_ = std::move(request);
  greeted_ = true;
  request_->set_call(1);
  serve_current();
}

void Session::decode(std::string_view frame) {
  if (frame.size() <= kSmallRequestBytes) {
    wire::decode(frame, *request_);
  } else {
    request_ = google::protobuf::Arena::CreateMessage<wire::Request>(&arena_.emplace());
    wire::decode_within_limits(frame, *request_);
    arena_charge_.set(arena_->SpaceAllocated());
  }
  if (request_->call() == 0) throw wire::MalformedFrame("malformed frame: the request has no call number");
  if (greeted_ == request_->has_hello()) throw wire::MalformedFrame("malformed frame: Hello comes first, and once");
}

bool Session::follow_up() {
  const bool reads_wait = responses_.catch_up();
  if (passed_over_ && has_room()) {
    passed_over_ = false;
    core_.check_back.resume(*this);
    core_.dispatcher.resume(*this);
    core_.task_dispatcher.resume(workflows_);
  }
  return workflows_.catch_up() || reads_wait;
}

bool Session::is_ready() {
  if (has_room()) return true;
  passed_over_ = true;
  return false;
}

bool Session::try_to_serve() {
  if ((request_->has_send() || request_->has_prepare() || request_->has_workflow()) && engine().congested())
    return false;
  if (!(request_->has_workflow() ? workflows_.take(*request_) : try_to_answer())) return false;
  request_ = &small_request_;
  request_->Clear();
  arena_.reset();
  arena_charge_.set(0);
  return true;
}

bool Session::try_to_answer() {
  wire::Response response;
  response.set_call(request_->call());
  std::vector<storage::Extent> contents;
  try {
    if (request_->has_hello()) mutable_caller().sign_in(request_->hello().user(), request_->hello().password());
    authorize(caller(), core_.state(), *request_);
    const bool repeats_verdict = request_->decide().decider() == wire::OPERATOR &&
                                 core_.state().transactions().outcome(TxnId::from(request_->decide().id())).state ==
                                     static_cast<TxnState>(request_->decide().state());
    answer(response, contents);
    if (!contents.empty() && !has_room()) return false;  // Such a request changes nothing.
    if (!repeats_verdict) audit(audit_line_of(*request_, response));
    if (response.kind_case() == wire::Response::KIND_NOT_SET) response.mutable_done();
  } catch (const TooSoon& wait) {
    wake_at(wait.next_chance);
    return false;
  } catch (const NotLoaded&) {
    return false;
  } catch (const Refusal& refusal) {
    describe(refusal, response);
    // So that each guess costs a connection, and is logged.
    if (request_->has_hello() && refusal.code() == wire::Refusal::FORBIDDEN) end(refusal.what());
  }
  // Once it has the reply, a consumer takes any delivery of that message for a new one.
  const bool in_order = request_->has_acknowledge() || request_->has_fail() || !contents.empty();
  in_order ? responses_.add_in_order(response, contents) : responses_.add(response);
  return true;
}

void Session::answer(wire::Response& response, std::vector<storage::Extent>& contents) {
  switch (request_->kind_case()) {
    case wire::Request::kHello:
      return greet(request_->hello(), *response.mutable_welcome());
    case wire::Request::kHeartbeat:
      core_.task_dispatcher.renew(workflows_);
      return core_.dispatcher.renew(*this);
    case wire::Request::kSend:
      return void(core_.publisher.send(request_->send()));
    case wire::Request::kPrepare:
      return core_.publisher.prepare(request_->prepare());
    case wire::Request::kDecide:
      return core_.publisher.decide(
          TxnId::from(request_->decide().id()), verdict_of(request_->decide()),
          request_->decide().decider() == wire::OPERATOR ? Decider::human : Decider::producer);
    case wire::Request::kCheckAnswer:
      return take_check_answer(request_->check_answer());
    case wire::Request::kSubscribe:
      response.mutable_subscribed()->set_group_id(raw(core_.dispatcher.join(*this, request_->subscribe())));
      mutable_caller().roles.consumes = {request_->subscribe().group()};
      return;
    case wire::Request::kUnsubscribe:
      core_.coordinator.dismiss(workflows_, false);
      return core_.dispatcher.leave(*this, Dispatcher::Parting::for_good);
    case wire::Request::kAcknowledge: {
      auto& lost = *response.mutable_acknowledged()->mutable_lost();
      for (const Address address : core_.dispatcher.acknowledge(*this, request_->acknowledge())) lost.Add(raw(address));
      return;
    }
    case wire::Request::kFail:
      return core_.dispatcher.fail(*this, request_->fail());
    case wire::Request::kServe:
      core_.task_dispatcher.attach(workflows_, request_->serve());
      if (!request_->serve().reports_generations()) core_.generations.presume_in_step(request_->serve().database());
      mutable_caller().roles.serves = {request_->serve().service()};
      return;
    case wire::Request::kReportGeneration:
      if (request_->report_generation().broker() != engine().log().id())
        throw Refusal(wire::Refusal::UNAVAILABLE, "another broker has taken this one's address");
      *response.mutable_generation() = core_.generations.judge(request_->report_generation());
      return;
    case wire::Request::kReports:
      for (const auto& report : request_->reports().items())
        core_.coordinator.take_report(workflows_, report, request_->reports().database());
      return;
    case wire::Request::kClaim:
      return core_.publisher.claim(InstanceId{request_->claim().instance()}, request_->claim().transactional_id());
    case wire::Request::kCancel:
      return core_.releaser.cancel(MessageId::from(request_->cancel()));
    default:
      contents = answer_operator(core_, engine().host().wall_time(), *request_, response);
  }
}

void Session::greet(const wire::Hello& hello, wire::Welcome& welcome) {
  if (hello.protocol_version() != wire::kProtocolVersion) {
    throw Refusal(wire::Refusal::INVALID, fmt::format("the client speaks protocol version {}; this broker speaks {}",
                                                      hello.protocol_version(), wire::kProtocolVersion));
  }
  if (hello.has_producer()) {
    const auto& producer = hello.producer();
    if (producer.checkers_size() > kMaxCheckers) {
      throw Refusal(wire::Refusal::TOO_LARGE, fmt::format("a producer may have at most {} checkers", kMaxCheckers));
    }
    if (!producer.checkers().empty()) refuse_if(wire::check_name("group", producer.group()));
    for (const auto& name : producer.checkers()) refuse_if(wire::check_name("checker", name));

    const InstanceId claimed{producer.instance()};
    const InstanceId instance =
        core_.publisher.register_instance(caller().owns(claimed) ? claimed : InstanceId{}, caller().mark());
    if (!wire::check_name("group", producer.group())) mutable_caller().roles.produces = {producer.group()};
    keep_alive_ = core_.producer_expiry.keep_alive(instance);
    core_.check_back.attach(*this, instance, producer.group(),
                            {producer.checkers().begin(), producer.checkers().end()});
    welcome.set_instance(raw(instance));
    const auto owner = core_.state().claims().find(producer.transactional_id());
    welcome.set_superseded(claimed != InstanceId{} && owner != core_.state().claims().end() && owner->second > claimed);
  }
  welcome.set_broker(engine().log().id());
  greeted_ = true;
}

void Session::take_check_answer(const wire::CheckAnswer& answer) {
  const TxnId id = TxnId::from(answer.id());
  if (answer.answer() == wire::CheckAnswer::COMMIT) {
    core_.publisher.decide(id, Verdict::commit, Decider::checker);
  } else if (answer.answer() == wire::CheckAnswer::ROLL_BACK) {
    core_.publisher.decide(id, Verdict::guess_roll_back, Decider::checker);
  } else if (answer.answer() == wire::CheckAnswer::FIRM_ROLL_BACK) {
    core_.publisher.decide(id, Verdict::roll_back, Decider::checker);
  }
  core_.check_back.answered(*this, id, answer.answer() == wire::CheckAnswer::STILL_RUNNING);
}

void Session::check(TxnId id, const HeldTxn& txn, std::uint32_t number) {
  wire::Response push;
  auto& check = *push.mutable_check();
  id.copy_to(*check.mutable_id());
  check.set_checker(txn.checker);
  check.set_number(number);
  check.set_prepared_at(unix_ms(txn.outcome.prepared_at));
  std::vector<storage::Extent> contents;
  for (const Half& half : txn.messages) {
    check.add_messages()->set_topic(half.topic);
    contents.push_back(half.content);
  }
  responses_.add_in_order(push, contents);
  notify();
}

void Session::deliver(const Delivery& delivery, std::uint32_t source) {
  describe(delivery, *delivery_.mutable_delivery());
  delivery_.mutable_delivery()->set_source(source);
  const std::array contents{delivery.entry.content, delivery.failure.value_or(storage::Extent{})};
  responses_.add_in_order(delivery_, {contents.data(), delivery.failure ? 2U : 1U});
  notify();
}

void Session::evicted(const std::string& reason) {
  if (end(reason)) say_goodbye(Refusal(wire::Refusal::LEASE_LOST, reason));
}

void Session::withdraw(Ending ending, const std::string& reason) {
  const bool shutdown = ending == Ending::shutdown;
  keep_alive_.reset();
  core_.check_back.detach(*this);
  workflows_.close(!shutdown);
  core_.dispatcher.leave(*this, shutdown ? Dispatcher::Parting::sent_away : Dispatcher::Parting::lost);
  if (ending == Ending::disconnected) return responses_.abandon_reads();
  say_goodbye(Refusal(shutdown ? wire::Refusal::UNAVAILABLE : wire::Refusal::INVALID, reason));
}

void Session::say_goodbye(const Refusal& reason) {
  responses_.abandon_reads();
  wire::Response goodbye;
  describe(reason, goodbye);
  responses_.add(goodbye);
}

}  // namespace halfmq::broker
