#include "broker/protocols/rocketmq/grpc/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "broker/protocols/rocketmq/grpc/service.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker::rocketmq::grpc {
namespace {

// A read takes few enough calls that other connections are soon served too.
constexpr std::size_t kIdleReadBytes = 4 * wire::kKiB;
constexpr std::size_t kBusyReadBytes = 64 * wire::kKiB;
constexpr std::size_t kWriteBytes = 256 * wire::kKiB;

}  // namespace

Session::Session(Engine& engine, Gateway& gateway, Caller caller, HostAddress broker, HostAddress client,
                 const Changed& changed)
    : PacedSession(engine, std::move(caller), changed),
      streams_(engine.budget().input),
      responses_(engine.gate(), streams_, changed),
      service_(
          std::make_unique<Service>(Context{engine.core(), gateway, responses_, std::move(broker), std::move(client),
                                            changed, [this] { return has_room(); }, ContentReads(engine.bodies())},
                                    mutable_caller(), streams_)),
      input_charge_(engine.budget().input),
      output_charge_(engine.budget().output) {}

Session::~Session() = default;

std::chrono::seconds Session::silence_limit() const { return Service::kSilenceLimit; }

std::span<char> Session::input_space() {
  const bool is_busy = last_input_size_ >= kIdleReadBytes && engine().budget().input.is_ample();
  const std::size_t size = is_busy ? kBusyReadBytes : kIdleReadBytes;
  if (input_.size() != size) std::string(size, '\0').swap(input_);
  input_charge_.set(is_busy ? size : 0);
  return input_;
}

void Session::poll() {
  if (is_broken_) return;
  bool waits = false;
  try {
    take_input();
    waits = service_ && serve_calls();
    give_output();
  } catch (const wire::MalformedFrame& fault) {
    complaint_ = fault.what();
    disconnected();
  }
  output_charge_.set(responses_.held_bytes() + streams_.unsent_bytes() + output_.capacity());
  await(waits, responses_.awaited());
}

void Session::take_input() {
  if (input_size_ == 0) return;
  last_input_size_ = std::exchange(input_size_, 0);
  read_since_ += last_input_size_;
  if (read_since_ >= wire::kMiB) {
    read_since_ = 0;
    reading_since_ = engine().host().now();
  }
  streams_.receive(std::string_view(input_).substr(0, last_input_size_));
}

bool Session::serve_calls() {
  for (auto bytes = streams_.awaits_admission(); bytes && input_pool_admits(*bytes);
       bytes = streams_.awaits_admission()) {
    streams_.admit();
    reading_since_ = engine().host().now();
  }
  while (const auto event = streams_.take_event()) waiting_.push_back(*event);
  // The events of one stream keep their order, except that it can end at any time.
  std::set<StreamId> held_up;
  std::erase_if(waiting_, [&](const Streams::Event& event) {
    const bool is_end = event.kind == Streams::Event::Kind::answered || event.kind == Streams::Event::Kind::lost;
    if ((is_end || !held_up.contains(event.stream)) && handle(event)) return true;
    held_up.insert(event.stream);
    return false;
  });
  return service_->follow_up() || !waiting_.empty();
}

bool Session::handle(const Streams::Event& event) {
  using enum Streams::Event::Kind;
  const Metadata* metadata = streams_.metadata(event.stream);
  if (event.kind == answered || event.kind == lost) service_->ended(event.stream, event.kind == answered);
  if (metadata == nullptr) return true;
  if (event.kind == half_closed) service_->half_closed(event.stream);
  if (event.kind == too_large) {
    service_->refuse(
        event.stream, *metadata,
        CallError(messaging::MESSAGE_BODY_TOO_LARGE, fmt::format("a request may have at most {} bytes, and a body {}",
                                                                 Streams::kMaxMessageBytes, wire::kMaxBodyBytes)));
  }
  const std::string* request = event.kind == message ? streams_.front(event.stream) : nullptr;
  if (request == nullptr) return true;
  if (is_backed_up() || (Service::stores_messages(*metadata) && engine().replica().congested())) return false;
  return try_to([&] {
    service_->serve(event.stream, *metadata, *request);
    streams_.pop(event.stream);
    return true;
  });
}

void Session::give_output() {
  if (streams_.unsent_bytes() == 0 && !has_output()) writing_since_ = engine().host().now();
  responses_.release();
  if (!service_ && !responses_.awaited()) streams_.finish_all(CallStatus::unavailable, farewell_);
  if (has_output()) return;
  if (streams_.unsent_bytes() == 0) std::string().swap(output_);
  output_.clear();
  output_sent_ = 0;
  streams_.give_out(output_, kWriteBytes);
  // The calls that this has answered must not count as lost if the connection breaks now.
  while (const auto event = streams_.take_event()) {
    if (service_) std::ignore = handle(*event);
  }
}

void Session::sent(std::size_t bytes) {
  output_sent_ += bytes;
  written_since_ += bytes;
  if (written_since_ < wire::kMiB) return;
  written_since_ = 0;
  writing_since_ = engine().host().now();
}

std::size_t Session::unsent_bytes() const {
  return responses_.held_bytes() + streams_.unsent_bytes() + output_.size() - output_sent_ +
         (service_ ? service_->bytes_being_read() : 0);
}

bool Session::is_hoarding() const {
  const Budget& budget = engine().budget();
  const Time long_ago = engine().host().now() - kHoardingTime;
  const bool is_not_reading =
      writing_since_ < long_ago && streams_.unsent_bytes() + output_.size() - output_sent_ >= kOwnBytes;
  if (is_not_reading && budget.has_waiters()) return true;
  return budget.input.has_waiters() && reading_since_ < long_ago && streams_.is_receiving();
}

void Session::drain(const std::string& reason) {
  if (!service_) return;
  cancel_alarm();
  service_->withdraw(Dispatcher::Parting::sent_away);
  service_.reset();
  farewell_ = reason;
  streams_.go_away();
  notify();
}

void Session::disconnected() {
  is_broken_ = true;
  cancel_alarm();
  if (service_) service_->withdraw(Dispatcher::Parting::lost);
  service_.reset();
}

}  // namespace halfmq::broker::rocketmq::grpc
