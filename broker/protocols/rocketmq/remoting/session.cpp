#include "broker/protocols/rocketmq/remoting/session.hpp"

#include <fmt/format.h>

#include "broker/protocols/rocketmq/codec/signature.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::size_t kMaxWarnings = 16;  // For one connection.
constexpr std::chrono::seconds kBetweenGuesses{1};

bool is_send(Code code) {
  return code == Code::send || code == Code::send_with_short_names || code == Code::send_batch;
}

bool has_fields_of_send(Code code) { return is_send(code) || code == Code::reply_with_short_names; }

// A client that waits too long for one of these drops its connection, or its queues. None of them promises anything.
bool is_urgent(Code code) {
  return code == Code::route || code == Code::heartbeat || code == Code::list_members || code == Code::lock_queues;
}

// Whether the client would misread this refusal and skip messages. It then gets no answer, and asks again.
bool would_misread_refusal(const Request& request, Status status) {
  // Go takes any answer to a send-back for a success. Java 4.9 takes any error for "no offset", and jumps to the end.
  return request.is_from_go() ? request.code == Code::send_back
                              : request.code == Code::read_offset && status == Status::no_permission;
}

Status status_of(const Refusal& refusal, Code code) {
  if (refusal.code() == wire::Refusal::FORBIDDEN) return Status::no_permission;
  if (refusal.code() == wire::Refusal::LEASE_LOST) return Status::lease_lost;
  if (!is_send(code)) return Status::error;
  return refusal.code() == wire::Refusal::UNAVAILABLE ? Status::unavailable : Status::illegal_message;
}

// Whether the refusal says that the client cannot work as it is set up. Many clients hide those from their users.
bool is_worth_logging(Code code, Status status) {
  return status == Status::not_supported || status == Status::no_permission || status == Status::illegal_message ||
         status == Status::bad_subscription || code == Code::heartbeat || code == Code::list_members;
}

}  // namespace

Session::Session(Engine& engine, Gateway& gateway, Caller caller, HostAddress broker, HostAddress client,
                 const Changed& changed)
    : FramedSession(engine, std::move(caller), changed),
      gateway_(gateway),
      client_(std::make_unique<Client>(engine.core(), gateway, std::move(client),
                                       Replies(output(), engine.bodies(), std::move(broker), changed), changed,
                                       [this] { return has_room(); })) {}

void Session::decode(std::string_view frame) {
  request_ = decode_request(frame);
  is_signed_ = false;
  if (request_.code == Code::find_by_key) client_->key_search = {};
}

bool Session::serve_request() {
  if (request_.is_response) {
    client_->replies.take_response(std::exchange(request_, {}));
    return true;
  }
  if (is_send(request_.code) && engine().replica().congested()) return false;
  try {
    if (!is_signed_) {
      sign_in();
      is_signed_ = true;
      if (has_fields_of_send(request_.code)) spell_out_names(request_.fields);
    }
    Core& core = engine().core();
    const std::uint64_t records = core.journal().records();
    Call call{request_, mutable_caller(), *client_};
    auto answered = serve(core, gateway_, call);
    if (answered && !answered->messages.empty() && !has_room()) return false;  // A read, so it can be served again.
    audit(call.audit_line);
    if (answered) {
      // A group's first lock is recorded, and must outlast a crash. A leader that has been replaced must renew none.
      const bool is_lock_in_doubt = request_.code == Code::lock_queues && !engine().gate().is_alone();
      if (is_urgent(request_.code) && core.journal().records() == records && !is_lock_in_doubt) {
        client_->replies.answer_at_once(request_.envelope, answered->response);
      } else {
        client_->replies.answer(request_.envelope, std::move(*answered));
      }
    }
  } catch (const RemotingError& error) {
    decline(error.status(), error.what());
  } catch (const Refusal& refusal) {
    decline(status_of(refusal, request_.code), refusal.what());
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
  if ((silent || is_worth_logging(request_.code, status)) && warned_of_.size() < kMaxWarnings &&
      warned_of_.insert(request_.code).second) {
    engine().host().warn(fmt::format("refused request {} of the RocketMQ client at {}: {}", raw(request_.code),
                                     client_->address.address, reason));
  }
  if (silent) return;
  const Response response{status, reason};
  if (is_urgent(request_.code)) return client_->replies.answer_at_once(request_.envelope, response);
  client_->replies.answer(request_.envelope, response);
}

bool Session::follow_up() {
  if (!client_) return false;
  client_->checkers.resume();
  client_->pulls.resume();
  const bool pops_wait = client_->pops.resume();
  return client_->replies.catch_up() || client_->pulls.awaits_page() || pops_wait;
}

std::size_t Session::bytes_being_read() const { return client_ ? client_->replies.bytes_being_read() : 0; }

void Session::withdraw(Ending ending, const std::string& reason) {
  if (!client_) return;
  if (ending == Ending::shutdown) {
    client_->pulls.dismiss(nullptr, reason);
    client_->pops.leave_if([](const auto&) { return true; });
  }
  client_->replies.fail_calls("that client has disconnected");
  client_.reset();
}

}  // namespace halfmq::broker::rocketmq
