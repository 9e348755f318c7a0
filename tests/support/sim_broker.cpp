#include "tests/support/sim_broker.hpp"

#include "broker/protocols/rocketmq/remoting/session.hpp"
#include "storage/log/segment_reader.hpp"
#include "tests/support/sim_clients.hpp"

namespace halfmq::test {

SimLink::SimLink(SimBroker& broker) : broker_(&broker) { broker_->connections_.push_back(this); }

SimLink::~SimLink() {
  drop();
  broker_->connections_.remove(this);
}

void SimLink::open(const std::function<std::shared_ptr<broker::Protocol>()>& make) {
  drop();
  SimBroker* node = broker_->place_.cluster != nullptr ? broker_->place_.cluster->pick_leader() : broker_;
  if (node != nullptr && node != broker_) {
    broker_->connections_.remove(this);
    broker_ = node;
  }
  // In a cluster, the newest connection has the first turn, so that it can find the node with no batch open.
  if (node != nullptr && node->place_.cluster != nullptr) {
    node->connections_.remove(this);
    node->connections_.push_front(this);
  }
  if (node != nullptr) session_ = make();
  unsent_.clear();
  output_ = {};
}

void SimLink::drop() {
  if (session_) std::exchange(session_, nullptr)->disconnected();
}

void SimConnection::reopen() {
  open([this] { return std::make_shared<broker::Session>(sim().engine(), broker::Caller(), on_change()); });
  first_stale_call_ = UINT64_MAX;
  deliveries.clear();
  checks.clear();
  commands.clear();
  goodbye.clear();
}

std::uint64_t SimConnection::post(wire::Request request) {
  request.set_call(++last_call_);
  if (const SimSurroundings* cluster = sim().place_.cluster;
      cluster != nullptr && cluster->newest_term() > sim().engine().node().status().term)
    first_stale_call_ = std::min(first_stale_call_, last_call_);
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
    const std::string bytes(session_->next_output().front());
    session_->sent(bytes.size());
    take_bytes(bytes);
  }
  return true;
}

void SimLink::take_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto space = output_.space();
    const std::size_t count = bytes.copy(space.data(), space.size());
    output_.filled(count);
    bytes.remove_prefix(count);
    for (; const auto frame = output_.front(); output_.pop()) take_frame(*frame);
  }
}

void SimConnection::take_frame(std::string_view frame) {
  wire::Response response;
  wire::decode(frame, response);
  if (response.call() >= first_stale_call_) throw std::logic_error("a leader that had been replaced has answered");
  if (response.has_delivery()) deliveries.push_back(response.delivery());
  if (response.has_check()) checks.push_back(response.check());
  if (response.has_command()) commands.push_back(response.command());
  if (response.call() == 0 && response.has_refusal()) goodbye = response.refusal().reason();
  if (response.call() != 0) answers_[response.call()] = response;
}

broker::EngineOptions SimBroker::cramped() {
  return {.log = {.segment_bytes = 2048, .cache_bytes = 0}, .checkpoints = {.log_bytes = 700, .cached_pages = 8}};
}

SimBroker::SimBroker(broker::EngineOptions options, InCluster place)
    : options_(std::move(options)), place_(place), random_(place.seed) {
  kill_and_restart();
  if (place.cluster == nullptr) settle();
}

broker::rocketmq::Gateway& SimBroker::gateway() {
  if (!gateway_) gateway_ = std::make_shared<broker::rocketmq::Gateway>(engine_->core());
  return *gateway_;
}

void SimBroker::advance() {
  engine_->advance();
  if (engine_->stage() == broker::Engine::Stage::deposed) return replace_leader();
  if (engine_->stage() != broker::Engine::Stage::resigning) return;
  for (SimLink* connection : connections_) {
    if (connection->session_) connection->send_away();
  }
}

// A node of a cluster opens its log again when a job meets damage, as the real server does.
bool SimBroker::step(SimWorker& worker) {
  try {
    return worker.step();
  } catch (const storage::LogDamaged&) {
    if (options_.cluster.peers.empty()) throw;
  }
  kill_and_restart();
  return true;
}

bool SimBroker::turn() {
  bool active = false;
  for (SimLink* connection : connections_) active |= connection->pump();
  advance();
  active |= !engine_->stopped() && engine_->next_deadline() <= Host::now();
  for (SimWorker* worker : {&writer, &reader, &upkeep}) active |= step(*worker);
  for (const SimLink* connection : connections_) active |= connection->session_ && connection->changed_;
  return active;
}

void SimBroker::settle() {
  if (place_.cluster != nullptr) return place_.cluster->settle();
  while (turn()) {
  }
}

void SimBroker::step(std::size_t choice) {
  const std::array workers{&writer, &writer, &reader, &reader, &reader, &upkeep, &upkeep};
  choice %= workers.size() + connections_.size() + 1;
  if (choice < connections_.size()) {
    (*std::next(connections_.begin(), static_cast<std::ptrdiff_t>(choice)))->pump();
    return;
  }
  if (choice -= connections_.size(); choice < workers.size()) step(*workers.at(choice));
  advance();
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

void SimBroker::drop_sessions() {
  for (SimLink* connection : connections_) connection->session_.reset();
  gateway_.reset();
}

void SimBroker::kill_and_restart() {
  drop_sessions();
  for (SimWorker* worker : {&writer, &reader, &upkeep}) worker->reset();
  engine_.reset();
  broker::Host& host = *this;
  engine_ = std::make_unique<broker::Engine>(broker::Disk{disk, disk}, storage::Workers{writer, reader, upkeep}, host,
                                             options_, place_.network);
  engine_->advance();
}

void SimBroker::lose_power_and_restart(std::mt19937* luck) {
  disk.lose_power(luck);
  kill_and_restart();
}

void SimBroker::stop_and_restart() {
  drop_sessions();
  engine_->stop();
  settle();
  REQUIRE(engine_->stopped());
  lose_power_and_restart();
}

void SimBroker::replace_leader() {
  drop_sessions();
  engine_->drop_leader();
  engine_->advance();
}

void SimBroker::restart(Restart how) {
  if (how == Restart::new_leader) return replace_leader();
  if (how == Restart::clean) return stop_and_restart();
  if (how == Restart::index_lost) disk.clear();
  lose_power_and_restart();
}

bool SimBroker::has_intact_log() {
  const storage::Log& log = engine_->log();
  return !log.segments().empty() && storage::check_batches(disk, log.segments().front(), log.synced()).damage.empty();
}

std::string SimBroker::log_text() const {
  std::string text;
  for (const std::string& warning : warnings) text += warning + "\n";
  return text;
}

Strings SimBroker::visible(const std::string& topic) {
  SimConsumer observer(*this, {.group = "observer", .topic = topic, .credit = 1000});
  Strings bodies = observer.drain();
  observer.leave();
  SimOperator(*this).delete_group("observer");
  return bodies;
}

}  // namespace halfmq::test
