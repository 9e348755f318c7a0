#include "broker/engine/engine.hpp"

#include <utility>

namespace halfmq::broker {

Engine::Engine(Disk disk, storage::Workers workers, Host& host, const EngineOptions& options)
    : host_(host),
      core_options_(options.core),
      replica_(disk, workers, host, {options.log, options.checkpoints, options.core.retention.outcomes}),
      budget_(options.buffer_bytes),
      bodies_(replica_.log(), budget_.output, host, [this] { has_new_bodies_ = true; }) {
  replace_leader();
}

void Engine::replace_leader() {
  bodies_.read_wanted();  // The new leader may delete segments at once.
  leader_.reset();
  leader_ = std::make_unique<Leader>(replica_, host_, core_options_);
}

void Engine::advance() {
  leader_->write_log();  // This comes first, so that the disk works while replies go out.
  bodies_.read_wanted();
  gate_.open_up_to(replica_.committed());
  resume_waiters();
  leader_->advance();
  leader_->write_log();
  bodies_.read_wanted();
  replica_.advance();
}

void Engine::resume_waiters() {
  const std::array causes{std::exchange(seen_synced_, log().synced()) != log().synced(), replica_.take_progress(),
                          std::exchange(has_new_bodies_, false), budget_.input.take_relief(),
                          budget_.output.take_relief()};
  if (std::ranges::count(causes, true) == 0) return;
  for (const auto& resume : std::exchange(waiters_, {})) resume();
}

}  // namespace halfmq::broker
