#include "broker/protocols/rocketmq/remoting/session.hpp"

#include <fmt/format.h>

#include "broker/protocols/rocketmq/codec/queues.hpp"
#include "broker/protocols/rocketmq/codec/signature.hpp"
#include "broker/protocols/rocketmq/remoting/audit.hpp"
#include "broker/protocols/rocketmq/remoting/authorize.hpp"
#include "broker/protocols/rocketmq/remoting/lookup.hpp"
#include "broker/protocols/rocketmq/remoting/mqadmin.hpp"
#include "broker/protocols/rocketmq/remoting/name_server.hpp"
#include "broker/protocols/rocketmq/remoting/send_back.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::size_t kMaxWarnings = 16;  // For one connection.
constexpr std::chrono::seconds kBetweenGuesses{1};

bool is_send(Code code) {
  return code == Code::send || code == Code::send_with_short_names || code == Code::send_batch;
}

// A client that waits too long for one of these drops its connection, or its queues. None of them promises anything.
bool is_urgent(Code code) {
  return code == Code::route || code == Code::heartbeat || code == Code::list_members || code == Code::lock_queues;
}

// Such a client would skip messages. If it gets no answer, it asks again.
bool would_misread_refusal(const Request& request, Status status) {
  // Go takes any answer to a send-back for a success. Java 4.9 takes any error for "no offset", and jumps to the end.
  return request.from_go ? request.code == Code::send_back
                         : request.code == Code::read_offset && status == Status::no_permission;
}

}  // namespace

Session::Presence::Presence(Engine& engine, Gateway& gateway, HeldOutput& output, HostAddress broker,
                            const Changed& changed, std::function<bool()> has_room)
    : replies(output, engine, std::move(broker), changed),
      checkers(engine.core().check_back, replies, has_room),
      consuming(engine.core(), engine.host(), gateway.consumers, replies),
      pulls(engine.core(), engine.host(), consuming, replies, changed, std::move(has_room)) {}

Session::Session(Engine& engine, Gateway& gateway, Caller caller, HostAddress broker, HostAddress client,
                 const Changed& changed)
    : FramedSession(engine, std::move(caller), changed),
      core_(engine.core()),
      gateway_(gateway),
      client_(std::move(client)),
      presence_(std::make_unique<Presence>(engine, gateway, output(), std::move(broker), changed,
                                           [this] { return has_room(); })) {}

void Session::decode(std::string_view frame) {
  request_ = decode_request(frame);
  is_signed_ = false;
}

bool Session::try_to_serve() {
  if (request_.is_response) return true;
  if (is_send(request_.code) && engine().congested()) return false;
  try {
    if (!is_signed_) {
      sign_in();
      is_signed_ = true;
      if (is_send(request_.code)) spell_out_names(request_.fields);
    }
    authorize(caller(), core_, request_);
    const std::string action = audit_line_of(core_.state(), request_, presence_->consuming.is_from_tool(request_));
    const std::uint64_t records = core_.journal.records();
    if (auto answered = answer()) {
      if (!answered->messages.empty() && !has_room()) return false;  // Such a request changes nothing.
      audit(action);
      Replies& replies = presence_->replies;
      // A group's first lock is recorded, and must outlast a crash.
      is_urgent(request_.code) && core_.journal.records() == records
          ? replies.answer_at_once(request_.envelope, answered->response)
          : replies.answer(request_.envelope, std::move(*answered));
    }
  } catch (const TooSoon& wait) {
    wake_at(wait.next_chance);
    return false;
  } catch (const NotLoaded&) {
    return false;
  } catch (const RemotingError& error) {
    decline(error.status(), error.what());
  } catch (const Refusal& refusal) {
    const Status for_a_send =
        refusal.code() == wire::Refusal::UNAVAILABLE ? Status::unavailable : Status::illegal_message;
    const Status status = is_send(request_.code) ? for_a_send : Status::error;
    decline(refusal.code() == wire::Refusal::FORBIDDEN ? Status::no_permission : status, refusal.what());
  }
  std::ignore = std::exchange(request_, {});  // Assigning alone would keep the body's buffer.
  return true;
}

// A refusal leaves the connection open, or the client's other requests would time out and never learn the cause.
void Session::sign_in() {
  const Duration now = engine().host().elapsed();
  if (now < next_sign_in_) throw Refusal(wire::Refusal::FORBIDDEN, sign_in_refusal_);
  try {
    check_signature(mutable_caller(), request_);
  } catch (const Refusal& refusal) {
    sign_in_refusal_ = refusal.what();
    next_sign_in_ = now + kBetweenGuesses;
    warned_of_.clear();  // So that every guess is logged.
    throw;
  }
}

void Session::decline(Status status, const std::string& reason) {
  const bool silent = request_.envelope.one_way || would_misread_refusal(request_, status);
  // Nobody would notice these otherwise.
  if ((silent || status == Status::not_supported || status == Status::no_permission) &&
      warned_of_.size() < kMaxWarnings && warned_of_.insert(request_.code).second) {
    engine().host().warn(fmt::format("refused request {} of the RocketMQ client at {}: {}", raw(request_.code),
                                     client_.address, reason));
  }
  if (silent) return;
  const Response response{status, reason};
  is_urgent(request_.code) ? presence_->replies.answer_at_once(request_.envelope, response)
                           : presence_->replies.answer(request_.envelope, response);
}

std::optional<Answer> Session::answer() {
  const Fields& fields = request_.fields;
  Consuming& consuming = presence_->consuming;
  switch (request_.code) {
    case Code::route:
      return Answer{route(core_.state().topics(), request_, presence_->replies.broker())};
    case Code::cluster:
      return Answer{describe_cluster(presence_->replies.broker())};
    case Code::list_topics:
      return Answer{list_topics(core_.state())};
    case Code::heartbeat:
      heartbeat();
      break;
    case Code::unregister:
      unregister();
      break;

    case Code::send:
    case Code::send_with_short_names:
    case Code::send_batch:
      return Answer{send()};
    case Code::end_transaction:
      gateway_.send_handler.end_transaction(request_);
      break;

    case Code::pull:
    case Code::lite_pull:
      presence_->pulls.start(request_);
      return std::nullopt;
    case Code::list_members:
      return Answer{consuming.list_members(fields.text("consumerGroup"))};
    case Code::read_offset:
      return Answer{consuming.read_offset(fields)};
    case Code::store_offset:
      consuming.store_offset(request_);
      break;
    case Code::send_back:
      send_back(core_, consuming, fields);
      break;
    case Code::lock_queues:
    case Code::unlock_queues:
      return Answer{consuming.lock_queues(request_)};
    case Code::check_filter:
      throw RemotingError(Status::error, "HalfMQ does not support SQL92 filters");

    case Code::min_offset:
    case Code::max_offset:
    case Code::offset_at_time:
      return Answer{find_offset(core_, request_)};
    case Code::find_by_address:
      return find_by_address(core_, fields);
    case Code::find_by_key:
      return find_by_key(core_, fields, engine().host().wall_time());
    default:
      return Answer{answer_operator(core_, gateway_.consumers.members, request_)};
  }
  return Answer{};
}

Response Session::send() {
  const HostAddress& broker = presence_->replies.broker();
  if (is_retry_topic(request_.fields.text("topic")))
    return receipt(broker, {send_back_by_copy(core_, presence_->consuming, request_.fields)}, 0);
  Incoming incoming = read_send(request_, client_);
  if (incoming.is_half) {
    caller().require(Right::send, Resource::group, incoming.group);
    incoming.preparer = presence_->checkers.add(incoming.group);  // Its first heartbeat may be half a minute away.
  }
  if (core_.space.is_short() &&
      gateway_.consumers.members.may_be_handling(client_id_, request_.fields.text("topic"), core_.state().groups()))
    incoming.work = Work::finishes;
  return gateway_.send_handler.send(request_, std::move(incoming), broker);
}

void Session::heartbeat() {
  Heartbeat heartbeat = read_heartbeat(request_.body);
  drop_forbidden(caller(), heartbeat);
  client_id_ = heartbeat.client.substr(0, wire::kKiB);
  presence_->checkers.keep_only(heartbeat.producer_groups);
  for (const std::string& group : presence_->consuming.take_roles(heartbeat, request_, client_)) {
    presence_->pulls.dismiss(&group, "the consumer has left its group");
  }
  Caller::Roles& roles = mutable_caller().roles = {};
  for (const auto& [group, role] : heartbeat.roles) roles.consumes.insert(group);
  for (const auto& group : heartbeat.producer_groups) {
    if (roles.produces.size() < Checkers::kMaxGroups && !wire::check_name("group", group)) roles.produces.insert(group);
  }
}

void Session::unregister() {
  presence_->checkers.remove(request_.fields.text_or_empty("producerGroup"));
  const std::string group = request_.fields.text_or_empty("consumerGroup");
  presence_->consuming.leave(group);
  presence_->pulls.dismiss(&group, "the consumer has left its group");
}

bool Session::follow_up() {
  if (!presence_) return false;
  presence_->checkers.resume();
  presence_->pulls.resume();
  return presence_->replies.catch_up() || presence_->pulls.awaits_page();
}

std::size_t Session::bytes_being_read() const { return presence_ ? presence_->replies.bytes_being_read() : 0; }

void Session::withdraw(Ending ending, const std::string& reason) {
  if (ending == Ending::shutdown) presence_->pulls.dismiss(nullptr, reason);
  presence_.reset();
}

}  // namespace halfmq::broker::rocketmq
