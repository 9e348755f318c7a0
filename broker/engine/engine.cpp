#include "broker/engine/engine.hpp"

#include <utility>

namespace halfmq::broker {

Engine::Engine(Disk disk, storage::Workers workers, Host& host, const EngineOptions& options, Network* network)
    : host_(host),
      core_options_(options.core),
      node_(disk, workers, host, network, {options.log, options.checkpoints, options.core.retention.outcomes},
            options.cluster),
      budget_(options.buffer_bytes),
      bodies_(budget_.output, host, [this] { has_new_bodies_ = true; }) {
  if (!options.cluster.peers.empty()) core_options_.return_time = 4 * options.cluster.timing.election_timeout();
}

Engine::Stage Engine::stage() const {
  if (!leader_) return Stage::following;
  if (is_deposed_) return Stage::deposed;
  if (resignation_) return Stage::resigning;
  return node_.is_forming() ? Stage::following : Stage::serving;
}

void Engine::drop_leader() {
  bodies_.read_wanted();  // Segments may be deleted at once.
  leader_.reset();
  waiters_.clear();
  resignation_.reset();
  is_deposed_ = false;
  if (node_.term_led() != term_) replica().drop_open_batch();
}

bool Engine::resign(const std::string& address) {
  const std::uint64_t successor = stage() == Stage::serving ? node_.successor(address) : 0;
  if (successor == 0) return false;
  resignation_ = {successor, host_.elapsed() + 2 * node_.options().timing.election_timeout()};
  leader_->wind_down(true);
  return true;
}

void Engine::stop() {
  if (stop_by_) return;
  stop_by_ = host_.elapsed() + 2 * node_.options().timing.election_timeout();
  node_.begin_to_stop();
  resign();
  if (leader_) leader_->wind_down(true);
}

void Engine::advance() {
  node_.tick_if_due();
  is_deposed_ = leader_ && node_.term_led() != term_;
  if (is_deposed_) return;
  node_.advance();
  note_election();
  lead_if_elected();
  if (leader_) lead();
  if (stop_by_) stop_if_due();
}

void Engine::note_election() {
  constexpr std::size_t kKept = 10;
  if (node_.options().peers.empty()) return;
  const raft::Status now = node_.status();
  if (now.leader == 0 || (!elections_.empty() && elections_.front().term() == now.term)) return;
  const std::string* leader =
      now.leader == node_.id() ? &node_.options().address : node_.peers().address_of(now.leader);
  if (leader == nullptr) return;
  wire::Cluster::Election& election = elections_.emplace_front();
  election.set_term(now.term);
  election.set_leader(*leader);
  election.set_time(unix_ms(host_.wall_time()));
  if (elections_.size() > kKept) elections_.pop_back();
}

void Engine::lead_if_elected() {
  if (leader_ || stop_by_ || node_.term_led() == 0 || !replica().is_current()) return;
  // Until its first entry is committed, a leader cannot ask the voters whether it still is one.
  if (replica().committed().last.term != node_.term_led() && !node_.status().is_alone) return;
  if (!has_warned_of_pause()) return;
  term_ = node_.term_led();
  bodies_.read_from(log());
  leader_ = std::make_unique<Leader>(node_, bodies_, host_, core_options_);
}

// Building a leader takes about half a second for each million of open items. The followers would elect another
// meanwhile, which would take just as long.
bool Engine::has_warned_of_pause() {
  constexpr std::size_t kManyItems = 100'000;
  const State& state = replica().state();
  const std::size_t items = state.transactions().open().size() + state.transactions().presumed().size() +
                            state.workflows().open().size() + state.topics().all().size() + state.groups().all().size();
  if (items < kManyItems || node_.status().is_alone) return true;
  const bool is_new_term = std::exchange(paused_term_, node_.term_led()) != paused_term_;
  if (is_new_term) lead_at_ = host_.elapsed() + 2 * node_.options().timing.tick;
  const bool has_warned = host_.elapsed() >= lead_at_;
  if (is_new_term || has_warned) node_.set_pausing(!has_warned);
  return has_warned;
}

void Engine::lead() {
  leader_->propose();  // This comes first, so that the disks work while replies go out.
  if (!node_.scrubber().has_suspects()) bodies_.read_damaged();
  bodies_.read_wanted();
  leader_->open_gate();
  leader_->take_in_reads();
  resume_waiters();
  leader_->advance();
  leader_->propose();
  bodies_.read_wanted();
  replica().advance();

  if (resignation_) return hand_over(*resignation_);
  if (const char* trouble = node_.why_unfit(); trouble != nullptr && host_.elapsed() >= next_resignation_ && resign()) {
    host_.warn(std::string(trouble) + "; handing over to another node");
    next_resignation_ = host_.elapsed() + 10 * node_.options().timing.election_timeout();
  }
}

void Engine::hand_over(Resignation& resignation) {
  if (!resignation.has_asked && leader_->is_quiet()) {
    resignation.has_asked = true;
    node_.consensus().transfer(resignation.successor);
    node_.consensus().advance();
  }
  if (resignation.has_asked ? node_.status().is_transferring : host_.elapsed() < resignation.give_up_at) return;
  host_.warn("no other node has taken over in time");
  resignation_.reset();
  leader_->wind_down(stop_by_.has_value());
}

// A node that has handed over stays until its successor is elected, which may need its vote.
void Engine::stop_if_due() {
  const bool is_in_time = host_.elapsed() < stop_by_.value_or(Duration());
  const raft::Status now = node_.status();
  const bool is_closing_log = leader_ && !leader_->is_quiet() && (is_in_time || now.is_alone);
  const bool is_handing_over = is_in_time && (resignation_ || (now.leader == 0 && now.term == term_ + 1 && term_ != 0));
  if (is_closing_log || is_handing_over) return;
  node_.stop();
  is_deposed_ = leader_ != nullptr;
  if (!is_deposed_) node_.advance();
}

Time Engine::next_deadline() const {
  if (is_deposed_) return kNever;
  const Duration node = node_.next_deadline();
  return std::min(node == kForever ? kNever : host_.now() + (node - host_.elapsed()),
                  leader_ ? leader_->next_deadline() : kNever);
}

void Engine::resume_waiters() {
  const std::pair reached{log().synced(), replica().committed().position};
  const std::array causes{std::exchange(seen_, reached) != reached, replica().take_progress(),
                          std::exchange(has_new_bodies_, false), budget_.input.take_relief(),
                          budget_.output.take_relief()};
  if (std::ranges::count(causes, true) == 0) return;
  for (const auto& resume : std::exchange(waiters_, {})) resume();
}

}  // namespace halfmq::broker
