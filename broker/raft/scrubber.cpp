#include "broker/raft/scrubber.hpp"

#include <fmt/format.h>

#include "storage/log/segment_reader.hpp"

namespace halfmq::broker {
namespace {

// Checkpoints and followers wait for the same worker, so each job is short.
constexpr std::uint64_t kStepBytes = wire::kMiB;

}  // namespace

void Scrubber::advance(storage::Position end) {
  if (!task_ && !log_.segments().empty()) begin_next(end);
  continue_mending();
}

void Scrubber::continue_mending() {
  if (task_ && host_.elapsed() >= task_->ask_another_at) ask_another();
}

Duration Scrubber::next_deadline() const {
  if (task_) return task_->ask_another_at;
  return options_.bytes_per_second > 0 ? next_step_ : kForever;
}

void Scrubber::begin_next(storage::Position end) {
  const auto& segments = log_.segments();
  const auto end_of_segment = [&](storage::Position inside) {
    const auto next = std::ranges::upper_bound(segments, inside);
    return next != segments.end() ? std::min(*next, end) : end;
  };
  unmended_.erase(unmended_.begin(), unmended_.lower_bound(segments.front()));
  while (const auto base = log_.take_suspect()) {
    // Known damage waits its turn, or two nodes that both have it would keep each other asking.
    const auto known = unmended_.lower_bound(*base);
    if (known == unmended_.end() || known->first >= end_of_segment(*base)) return begin(*base, end_of_segment(*base));
  }
  for (const auto& [position, due] : unmended_) {
    if (host_.elapsed() >= due) return begin(position, end_of_segment(position));
  }

  if (options_.bytes_per_second == 0 || host_.elapsed() < next_step_) return;
  if (scrubbed_ == storage::Position{}) pass_began_ = host_.elapsed();
  scrubbed_ = std::max(scrubbed_, segments.front());
  if (scrubbed_ < end) {
    task_ = std::make_unique<Task>(Task{scrubbed_, end_of_segment(scrubbed_)});
    return check();
  }
  // It rests for as long as the pass took, so that a small log is not read without pause.
  scrubbed_ = {};
  next_step_ = host_.elapsed() + std::max(options_.shortest_rest, host_.elapsed() - pass_began_);
}

void Scrubber::begin(storage::Position from, storage::Position until) {
  task_ = std::make_unique<Task>(Task{from, until, true});
  check();
}

void Scrubber::check() {
  Task& task = *task_;
  if (task.next >= task.until || log_.is_deleted(task.next)) return finish();
  const auto checked = std::make_shared<storage::Checked>();
  log_.in_background([checked, from = task.next, until = std::min(task.until, task.next + kStepBytes)](
                         storage::Directory& directory) { *checked = storage::check_batches(directory, from, until); },
                     [this, &task, checked] {
                       unmended_.erase(unmended_.lower_bound(task.next), unmended_.lower_bound(checked->end));
                       if (checked->end > std::exchange(task.next, checked->end)) task.asked.clear();
                       if (!checked->damage.empty()) return found(checked->damage);
                       task.is_urgent ? check() : finish();
                     });
}

void Scrubber::found(std::string damage) {
  Task& task = *task_;
  task.damage = std::move(damage);
  if (!unmended_.contains(task.next) && task.asked.empty()) log_.count_damage();
  ask_another();
}

void Scrubber::ask_another() {
  Task& task = *task_;
  for (const auto& [address, peer] : peers_.all()) {
    if (!peers_.is_reachable(peer) || !task.asked.insert(address).second) continue;
    PeerFrame frame;
    peer::Fetch& fetch = *frame.head.mutable_fetch();
    fetch.set_serial(task.serial = host_.random() | 1U);
    fetch.set_position(raw(task.next));
    fetch.set_is_for_mending(true);
    task.ask_another_at = host_.elapsed() + options_.patience;
    return send_(address, std::move(frame));
  }
  const bool is_alone = peers_.all().empty();
  if (unmended_.insert_or_assign(task.next, is_alone ? kForever : host_.elapsed() + options_.shortest_rest).second) {
    host_.warn(task.damage + (is_alone ? "; see 'halfmq-broker repair'" : "; no other node can mend it at the moment"));
  }
  task.next = task.until;
  finish();
}

void Scrubber::take(PeerFrame frame) {
  if (!task_ || task_->serial == 0 || frame.head.chunk().serial() != task_->serial) return;
  Task& task = *task_;
  task.serial = 0;
  task.ask_another_at = kForever;
  if (log_.is_deleted(task.next)) return finish();
  std::erase_if(frame.batches, [&](const storage::Batch& batch) { return batch.position >= task.until; });
  if (frame.batches.empty() || frame.batches.front().position != task.next) return ask_another();

  log_.mend(frame.head.chunk().log_id(), std::move(frame.batches),
            [this, line = fmt::format("{}; mended it with the bytes of node {}", task.damage, frame.head.from())] {
              host_.warn(line);
              check();
            });
}

void Scrubber::finish() {
  const Task task = *std::exchange(task_, nullptr);
  if (task.is_urgent) return;
  const std::uint64_t bytes = task.next - std::exchange(scrubbed_, task.next);
  next_step_ = host_.elapsed() + millis(bytes * 1000 / options_.bytes_per_second);
}

}  // namespace halfmq::broker
