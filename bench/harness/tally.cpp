#include "bench/harness/tally.hpp"

#include <algorithm>
#include <cmath>

namespace halfmq::bench {
namespace {

constexpr double kBucketsPerE = 100;

}  // namespace

void Histogram::add(Clock::duration latency) {
  const double micros = std::max(1.0, std::chrono::duration<double, std::micro>(latency).count());
  const auto bucket = static_cast<std::size_t>(std::ceil(std::log(micros) * kBucketsPerE));
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++samples_;
}

double Histogram::milliseconds_at(double fraction) const {
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (static_cast<double>(seen) >= fraction * static_cast<double>(samples_)) {
      return std::exp(static_cast<double>(bucket) / kBucketsPerE) / 1000;
    }
  }
  return 0;
}

void Tally::committed(std::uint64_t number) {
  const std::lock_guard lock(mutex_);
  make_room_for(number);
  committed_[number] = true;
  ++totals_.committed;
  if (!delivered_[number]) ++totals_.lost;
}

bool Tally::delivered(std::uint64_t number, Clock::duration latency) {
  const std::lock_guard lock(mutex_);
  make_room_for(number);
  if (delivered_[number]) {
    ++totals_.duplicated;
    return false;
  }
  delivered_[number] = true;
  ++totals_.delivered;
  if (committed_[number]) --totals_.lost;
  totals_.latency.add(latency);
  return true;
}

Tally::Totals Tally::totals() {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void Tally::make_room_for(std::uint64_t number) {
  if (number < committed_.size()) return;
  committed_.resize(2 * number + 1);
  delivered_.resize(2 * number + 1);
}

}  // namespace halfmq::bench
