#include "broker/protocols/native/session.hpp"

#include <fmt/format.h>

#include "broker/protocols/native/cluster_requests.hpp"
#include "broker/protocols/native/requests.hpp"

namespace halfmq::broker {
namespace {

constexpr int kMaxCheckers = 64;
constexpr std::size_t kSmallRequestBytes = 16 * wire::kKiB;

}  // namespace

Session::Session(Engine& engine, Caller caller, Changed changed)
    : FramedSession(engine, std::move(caller), changed),
      produce_(engine.core().produce()),
      dispatcher_(engine.core().dispatcher()),
      responses_(output(), engine.bodies(), [this](Address address) { dispatcher_.withhold(*this, address); }),
      workflows_(engine.core().workflows(), responses_, this->caller(), engine.budget().input,
                 {.audit = [this](const std::string& action) { audit(action); },
                  .is_backed_up = [this] { return is_backed_up(); },
                  .is_ready = [this] { return is_ready(); },
                  .changed = std::move(changed),
                  .evicted = [this](const std::string& reason) { evicted(reason); }}),
      backup_(engine, [this] { notify(); }),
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
    request_ = small_request_.New(&arena_.emplace());
    wire::decode_within_limits(frame, *request_);
    arena_charge_.set(arena_->SpaceAllocated());
  }
  if (request_->call() == 0) throw wire::MalformedFrame("malformed frame: the request has no call number");
  if (greeted_ == (request_->has_hello() || request_->has_cluster_query()))
    throw wire::MalformedFrame("malformed frame: Hello comes first, and once");
}

bool Session::follow_up() {
  const bool reads_wait = responses_.catch_up();
  if (passed_over_ && has_room()) {
    passed_over_ = false;
    produce_.check_back.resume(*this);
    dispatcher_.resume(*this);
    workflows_.resume();
  }
  return workflows_.catch_up() || reads_wait;
}

bool Session::is_ready() {
  if (has_room()) return true;
  passed_over_ = true;
  return false;
}

bool Session::serve_request() {
  if ((request_->has_send() || request_->has_prepare() || request_->has_workflow()) && engine().replica().congested())
    return false;
  if (request_->has_cluster_query()) {
    // A leader that has lost its majority must answer this too.
    std::string complaint;
    output().add_unheld(answer_cluster_query(engine(), mutable_caller(), *request_, complaint));
    end(complaint);
    return true;
  }
  if (!(request_->has_workflow() ? workflows_.take(*request_) : try_to_answer())) return false;
  request_ = &small_request_;
  request_->Clear();
  timers_.clear();
  arena_.reset();
  arena_charge_.set(0);
  return true;
}

bool Session::try_to_answer() {
  Call call{*request_, mutable_caller(), *this, *this, workflows_, timers_};
  wire::Response& response = call.response;
  response.set_call(request_->call());
  try {
    if (request_->has_hello()) {
      wire::Welcome welcome;
      greet(request_->hello(), welcome);
      *response.mutable_welcome() = welcome;
    } else if (request_->has_back_up()) {
      caller().require_admin("take a backup");
      if (!has_room() || !backup_.serve(request_->back_up(), *response.mutable_backup_part())) return false;
    } else if (request_->has_remove_node()) {
      call.audit_line = remove_node(engine(), caller(), request_->remove_node().name());
    } else if (request_->has_transfer()) {
      call.audit_line = transfer_leadership(engine(), caller(), request_->transfer().name());
    } else {
      serve(engine().core(), engine().log().id(), call);
    }
    if (!call.contents.empty() && !has_room()) return false;  // A read, so it can be served again later.
    audit(call.audit_line);
    if (response.kind_case() == wire::Response::KIND_NOT_SET) response.mutable_done();
  } catch (const Refusal& refusal) {
    describe(refusal, response);
    // Ending the session makes each password guess cost a connection, and logs it.
    if (request_->has_hello() && refusal.code() == wire::Refusal::FORBIDDEN) end(refusal.what());
  }
  // After this reply, a consumer takes any delivery of the message for a new one, so earlier deliveries must go first.
  // After a credit of zero, it expects none at all.
  if (request_->has_acknowledge() || request_->has_fail() || request_->has_set_credit() || !call.contents.empty()) {
    responses_.add_in_order(response, call.contents);
  } else {
    responses_.add(response);
  }
  return true;
}

void Session::greet(const wire::Hello& hello, wire::Welcome& welcome) {
  mutable_caller().client_name = wire::printable(hello.name().substr(0, wire::kMaxNameBytes));
  mutable_caller().sign_in(hello.user(), hello.password());
  // A checker would be asked about the group's transactions, and so see their messages.
  for (const std::string& checker : hello.producer().checkers())
    caller().require(Right::send, guard_of(checker), hello.producer().group());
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
        produce_.publisher.register_instance(caller().owns(claimed) ? claimed : InstanceId{}, caller().mark());
    if (!wire::check_name("group", producer.group())) mutable_caller().roles.produces = {producer.group()};
    keep_alive_ = produce_.producer_expiry.keep_alive(instance);
    produce_.check_back.attach(*this, instance, producer.group(),
                               {producer.checkers().begin(), producer.checkers().end()});
    welcome.set_instance(raw(instance));
    const auto owner = produce_.state.claims().find(producer.transactional_id());
    welcome.set_superseded(claimed != InstanceId{} && owner != produce_.state.claims().end() &&
                           owner->second > claimed);
  }
  welcome.set_broker(engine().log().id());
  introduce_cluster(engine(), caller(), welcome);
  greeted_ = true;
}

void Session::check(TxnId id, const HeldTxn& txn, std::uint32_t number) {
  wire::Response push;
  auto& check = *push.mutable_check();
  id.copy_to(*check.mutable_id());
  check.set_checker(txn.checker);
  check.set_number(number);
  // The checker compares this with its own clock, which has skipped nothing.
  check.set_prepared_at(unix_ms(txn.outcome.prepared_at - engine().core().pull().host.skipped()));
  std::vector<storage::Extent> contents;
  for (const Half& half : txn.messages) {
    if (half.is_withdrawal()) break;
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

void Session::introduce(wire::Groups::Member& member) const {
  member.set_name(caller().client_name);
  member.set_address(caller().origin().address);
  member.set_user(caller().name());
}

void Session::withdraw(Ending ending, const std::string& reason) {
  const bool shutdown = ending == Ending::shutdown;
  keep_alive_.reset();
  produce_.check_back.detach(*this);
  workflows_.close(!shutdown);
  dispatcher_.leave(*this, shutdown ? Dispatcher::Parting::sent_away : Dispatcher::Parting::lost);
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
