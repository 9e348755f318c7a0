#include "broker/engine/compactor.hpp"

#include "storage/fs/invariant.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::broker {
namespace {

constexpr std::uint64_t kStretchBytes = std::uint64_t{4} << 20U;

constexpr std::uint64_t kSmallSnapshotBytes = 4096;
// After copying this much, the compactor yields the event loop to clients.
constexpr std::size_t kBytesPerStep = std::size_t{256} << 10U;

// A stretch must be this old to be compacted. Otherwise a request with a lower sequence than those in the stretch could
// still be on its way, and would be refused as forgotten.
constexpr Duration kSettlingTime = std::chrono::seconds(10);

constexpr Duration kLongestPause = std::chrono::minutes(1);
constexpr Duration kPauseAfterDamage = std::chrono::minutes(10);

}  // namespace

// When to close the current segment by age. A quiet broker would otherwise never close it, and would keep expired
// messages on disk.
Duration Compactor::next_roll() const {
  const std::uint64_t snapshot = state_.snapshot_bytes();
  if (log_.segments().empty() || !space_.can_spare(snapshot)) return kForever;
  // A new segment repeats the snapshot. A large one is not written to free less than its size, unless space has run
  // out.
  const std::uint64_t worth_freeing = space_.is_full() ? snapshot / 4 : snapshot;
  if (snapshot > kSmallSnapshotBytes && log_.tail().end() - log_.segments().back() < snapshot + worth_freeing)
    return kForever;
  return state_.segment_opened() + std::max<Duration>(retention_.messages / 4, std::chrono::seconds(1));
}

Duration Compactor::next_look() const {
  if (stretch_ || !log_.closed_segment_after(state_.log_start()) || left_at_records_ == journal_.records())
    return kForever;
  const bool has_garbage = log_.tail().end() - state_.log_start() > state_.needed_bytes();
  return has_garbage || space_.is_short() ? left_until_ : kForever;
}

Time Compactor::next_deadline() const {
  // The end of a write wakes the engine anyway.
  if (log_.writing()) return kNever;
  return has_more_ ? Time{} : journal_.time_of(std::min(next_roll(), next_look()));
}

void Compactor::advance(bool may_write) {
  has_more_ = false;
  if (std::exchange(times_mended_, log_.times_mended()) != times_mended_) left_until_ = {};
  if (journal_.uptime() >= next_roll()) journal_.open_segment();
  if (journal_.uptime() >= next_look()) read_stretch();
  if (!stretch_ || !stretch_->read || !may_write) return;

  try {
    if (!stretch_->taken && !is_worth_taking(*stretch_)) return stretch_.reset();
    stretch_->taken = true;
    has_more_ = !move_some(*stretch_);
    if (!has_more_) finish(*std::exchange(stretch_, nullptr));
  } catch (const NotLoaded&) {
    return;
  }
}

void Compactor::read_stretch() {
  const storage::Position base = state_.log_start();
  const storage::Position limit = log_.closed_segment_after(base).value_or(base);
  next_ = std::max(next_, base);
  stretch_ = std::make_shared<Stretch>();
  const auto job = [stretch = stretch_, from = next_, limit](storage::Directory& directory) {
    const auto note = [&](storage::Position position, std::string_view bytes) { stretch->scan.add(position, bytes); };
    stretch->checked = storage::check_batches(directory, from, std::min(limit, from + kStretchBytes),
                                              [&](const storage::Batch& batch) { for_each_record(batch, note); });
  };
  log_.in_background(job, [stretch = stretch_] { stretch->read = true; });
}

bool Compactor::is_worth_taking(Stretch& stretch) {
  const Duration now = journal_.uptime();
  left_at_records_.reset();
  if (!stretch.checked.damage.empty()) {
    host_.warn(stretch.checked.damage +
               "; no segment can be freed until that is mended, by another node or by 'halfmq-broker repair'");
    log_.suspect(stretch.checked.end);
    left_until_ = now + kPauseAfterDamage;
    return false;
  }
  left_until_ = stretch.scan.last_uptime().value_or(uptime_at_next_) + std::min(retention_.messages, kSettlingTime);
  if (now < left_until_) return false;

  const auto& items = stretch.scan.items();
  for (; stretch.weighed < items.size(); ++stretch.weighed)
    stretch.needed_bytes += relocator_.weigh(items[stretch.weighed]);
  const bool copies_messages = stretch.needed_bytes > 0;
  for (const auto& [instance, sequence] : stretch.scan.instances()) {
    if (producer_expiry_.keeps(instance)) stretch.needed_bytes += ProducerExpiry::kBytesPerInstance;
  }
  if (copies_messages && !space_.can_spare(stretch.needed_bytes)) {
    left_until_ = now + retention_.tick();
    return false;
  }
  if (stretch.needed_bytes <= (stretch.checked.end - next_) / 2) return true;
  if (excess_bytes() > overhead_bytes_ + 2 * log_.tail().segment_bytes()) {
    if (!pass_ends_at_) pass_ends_at_ = log_.tail().end();
    return true;
  }
  left_until_ = now + (space_.is_short() ? retention_.tick() : std::min(retention_.messages / 8, kLongestPause));
  left_at_records_ = journal_.records();
  return false;
}

bool Compactor::move_some(Stretch& stretch) {
  const std::span items(stretch.scan.items());
  for (std::size_t bytes = 0; stretch.moved < items.size();) {
    if (bytes >= kBytesPerStep) return false;
    auto relocation = relocator_.relocate(items.subspan(stretch.moved));
    stretch.moved += relocation.items;
    if (relocation.empty()) continue;
    const storage::Position before = log_.tail().end();
    journal_.write(relocation.record, relocation.payload);
    const std::uint64_t counted = relocation.payload.size() + kBlockBytes;
    if (pass_ends_at_) pass_overhead_ += std::max(log_.tail().end() - before, counted) - counted;
    bytes += counted;
  }
  return true;
}

void Compactor::finish(const Stretch& stretch) {
  invariant(stretch.moved == stretch.scan.items().size() && stretch.checked.end <= log_.synced(),
            "a stretch is freed only after all that it holds has been relocated");
  producer_expiry_.review(stretch.scan.instances());
  next_ = stretch.checked.end;
  uptime_at_next_ = stretch.scan.last_uptime().value_or(uptime_at_next_);
  if (pass_ends_at_ && next_ >= *pass_ends_at_) {
    pass_ends_at_.reset();
    overhead_bytes_ = std::min(excess_bytes(), std::exchange(pass_overhead_, 0));
  }
  if (next_ != log_.closed_segment_after(state_.log_start())) return;

  record::Record record;
  auto& trimmed = *record.mutable_trimmed();
  trimmed.set_start(raw(next_));
  trimmed.set_uptime_ms(to_millis(uptime_at_next_ + Journal::kUptimeStep));
  trimmed.set_outcomes_before(raw(state_.trimmed_by(journal_.uptime() - retention_.outcomes)));
  journal_.write(record);
}

// How far the log exceeds what it may take: twice what is needed, or hardly more than that while space is short.
std::uint64_t Compactor::excess_bytes() const {
  const std::uint64_t allowed = state_.needed_bytes() * (space_.is_short() ? 1 : 2);
  return std::max(log_.tail().end() - next_, allowed) - allowed;
}

}  // namespace halfmq::broker
