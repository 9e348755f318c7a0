#include "tests/support/sim_broker.hpp"

#include "broker/protocols/rocketmq/remoting/session.hpp"
#include "tests/support/sim_clients.hpp"

namespace halfmq::test {

SimLink::SimLink(SimBroker& broker) : broker_(broker) { broker_.connections_.push_back(this); }

SimLink::~SimLink() {
  drop();
  broker_.connections_.remove(this);
}

void SimLink::open(std::shared_ptr<broker::FramedSession> session) {
  drop();
  session_ = std::move(session);
  unsent_.clear();
  output_ = {};
}

void SimLink::drop() {
  if (session_) std::exchange(session_, nullptr)->disconnected();
}

void SimConnection::reopen() {
  open(std::make_shared<broker::Session>(sim().engine(), broker::Caller(), on_change()));
  deliveries.clear();
  checks.clear();
  commands.clear();
  goodbye.clear();
}

std::uint64_t SimConnection::post(wire::Request request) {
  request.set_call(++last_call_);
  std::string frame;
  wire::append_frame(frame, request);
  write(frame);
  return last_call_;
}

const wire::Response* SimConnection::answer_to(std::uint64_t call) const {
  const auto found = answers_.find(call);
  return found == answers_.end() ? nullptr : &found->second;
}

wire::Response SimConnection::call(const wire::Request& request) {
  const std::uint64_t number = post(request);
  sim().settle();
  if (answer_to(number) == nullptr) throw std::logic_error("the broker did not answer: " + goodbye);
  return answers_.extract(number).mapped();
}

std::string SimConnection::attempt(const wire::Request& request) {
  const auto response = call(request);
  if (!response.has_refusal()) return "ok";
  return wire::Refusal::Code_Name(response.refusal().code()) + ": " + response.refusal().reason();
}

// Polls the session only when a real connection would, so that a missed wake-up fails a test.
bool SimLink::pump() {
  if (!session_) return false;
  bool active = std::exchange(changed_, false);
  if (!unsent_.empty() && session_->wants_input()) {
    const auto space = session_->input_space();
    const std::size_t bytes = unsent_.copy(space.data(), space.size());
    unsent_.erase(0, bytes);
    session_->received(bytes);
    active = true;
  }
  if (!active) return false;

  session_->poll();
  if (session_->wants_input()) std::ignore = session_->input_space();  // As a real connection starts its next read.
  while (reading_ && session_->has_output()) {
    changed_ = true;
    const auto space = output_.space();
    const std::size_t bytes = session_->next_output().front().copy(space.data(), space.size());
    output_.filled(bytes);
    session_->sent(bytes);
    for (; const auto frame = output_.front(); output_.pop()) take_frame(*frame);
  }
  return true;
}

void SimConnection::take_frame(std::string_view frame) {
  wire::Response response;
  wire::decode(frame, response);
  if (response.has_delivery()) deliveries.push_back(response.delivery());
  if (response.has_check()) checks.push_back(response.check());
  if (response.has_command()) commands.push_back(response.command());
  if (response.call() == 0 && response.has_refusal()) goodbye = response.refusal().reason();
  if (response.call() != 0) answers_[response.call()] = response;
}

broker::EngineOptions SimBroker::cramped() {
  return {.log = {.segment_bytes = 2048, .cache_bytes = 0}, .checkpoints = {.log_bytes = 700, .cached_pages = 8}};
}

SimBroker::SimBroker(const broker::EngineOptions& options) : options_(options) { kill_and_restart(); }

void SimBroker::settle() {
  for (bool active = true; active;) {
    active = false;
    for (SimLink* connection : connections_) active |= connection->pump();
    engine_->advance();
    active |= !engine_->replica().stopped() && engine_->next_deadline() <= Host::now();
    for (SimWorker* worker : {&writer, &reader, &upkeep}) active |= worker->step();
    for (const SimLink* connection : connections_) active |= connection->session_ && connection->changed_;
  }
}

void SimBroker::step(std::size_t choice) {
  const std::array workers{&writer, &writer, &reader, &reader, &reader, &upkeep, &upkeep};
  choice %= workers.size() + connections_.size() + 1;
  if (choice < connections_.size()) {
    (*std::next(connections_.begin(), static_cast<std::ptrdiff_t>(choice)))->pump();
    return;
  }
  if (choice -= connections_.size(); choice < workers.size()) workers.at(choice)->step();
  engine_->advance();
}

void SimBroker::pass(Duration time) {
  const broker::Time end = now_ + time;
  settle();
  while (now_ < end) {
    const broker::Time own = Host::now();
    now_ += std::clamp(engine_->next_deadline(), own + 1ms, own + (end - now_)) - own;
    if (Host::now() >= engine_->next_deadline()) settle();
  }
}

void SimBroker::kill_and_restart() {
  for (SimLink* connection : connections_) connection->session_.reset();
  for (SimWorker* worker : {&writer, &reader, &upkeep}) worker->reset();
  gateway_.reset();
  engine_.reset();
  broker::Host& host = *this;
  engine_ = std::make_unique<broker::Engine>(broker::Disk{disk, disk}, storage::Workers{writer, reader, upkeep}, host,
                                             options_);
  gateway_ = std::make_shared<broker::rocketmq::Gateway>(engine_->core());
}

void SimBroker::lose_power_and_restart(std::mt19937* luck) {
  disk.lose_power(luck);
  kill_and_restart();
}

void SimBroker::stop_and_restart() {
  for (SimLink* connection : connections_) connection->session_.reset();
  engine_->replica().stop();
  settle();
  REQUIRE(engine_->replica().stopped());
  lose_power_and_restart();
}

void SimBroker::replace_leader() {
  for (SimLink* connection : connections_) connection->session_.reset();
  gateway_.reset();
  engine_->replace_leader();
  gateway_ = std::make_shared<broker::rocketmq::Gateway>(engine_->core());
}

void SimBroker::restart(Restart how) {
  if (how == Restart::new_leader) return replace_leader();
  if (how == Restart::clean) return stop_and_restart();
  if (how == Restart::index_lost) disk.clear();
  lose_power_and_restart();
}

Strings SimBroker::visible(const std::string& topic) {
  SimConsumer observer(*this, {.group = "observer", .topic = topic, .credit = 1000});
  Strings bodies = observer.drain();
  observer.leave();
  SimOperator(*this).delete_group("observer");
  return bodies;
}

}  // namespace halfmq::test
