#include "bench/audited_topic.hpp"

#include <cstring>
#include <random>

#include "halfmq/admin.hpp"
#include "proto/limits.hpp"
#include "testing/process.hpp"

namespace halfmq::bench {
namespace {

// The start of every body.
struct Stamp {
  std::uint64_t number;
  Clock::rep start;
};

constexpr std::chrono::seconds kPatience{10};

}  // namespace

std::string stamped_body(std::uint32_t bytes, std::uint64_t number, Clock::time_point start) {
  if (bytes < sizeof(Stamp)) throw std::runtime_error("a body needs 16 bytes for its number and time");
  std::string body(bytes, 'x');
  const Stamp stamp{number, start.time_since_epoch().count()};
  std::memcpy(body.data(), &stamp, sizeof stamp);
  return body;
}

bool tally_arrival(Tally& tally, std::string_view body) {
  Stamp stamp{};
  body.copy(reinterpret_cast<char*>(&stamp), sizeof stamp);
  return tally.delivered(stamp.number, Clock::now().time_since_epoch() - Clock::duration(stamp.start));
}

AuditedTopic::AuditedTopic(const std::string& server, std::uint32_t body_bytes, std::uint32_t credit,
                           std::uint32_t topics)
    : connection_{.server = server, .log = nullptr},
      names_{"halfmq-bench-" + std::to_string(std::random_device()())},
      body_bytes_(body_bytes) {
  std::ignore = message(0, {});  // Fails here, and not on another thread, if the body is too small.
  while (names_.size() < topics) names_.push_back(name() + "-" + std::to_string(names_.size()));
  for (std::size_t first = 0; first < names_.size(); first += wire::kMaxSources) {
    const auto some = std::span(names_).subspan(first, std::min(names_.size() - first, wire::kMaxSources));
    consumers_.push_back(
        Consumer::subscribe(
            {.connection = connection_, .group = name(), .topics = {some.begin(), some.end()}, .credit = credit},
            [this](const ReceivedMessage& message) { tally_arrival(tally_, message.body); })
            .value());
  }
}

Tally::Totals AuditedTopic::finish() {
  for (auto before = tally_.totals(); before.lost > 0; before = tally_.totals()) {
    if (!harness::wait_until([&] { return tally_.totals().delivered > before.delivered; }, kPatience)) break;
  }
  for (Consumer& consumer : consumers_) consumer.close().value();
  return tally_.totals();
}

void AuditedTopic::delete_topics() {
  Admin admin = Admin::connect(connection_).value();
  admin.delete_group(name()).value();
  for (const std::string& topic : names_) admin.delete_topic(topic).value();
}

}  // namespace halfmq::bench
