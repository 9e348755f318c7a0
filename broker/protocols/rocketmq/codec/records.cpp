#include "broker/protocols/rocketmq/codec/records.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <isa-l/crc.h>

#include "broker/protocols/rocketmq/codec/bytes.hpp"
#include "broker/protocols/rocketmq/codec/codes.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::uint32_t kMagic = 0xDAA320A7;
constexpr std::size_t kFixedBytes = 91;

// Java reads an empty body as null, which stops the queue of a 4.9 consumer. So an empty body is sent compressed.
constexpr std::string_view kDeflatedNothing{"\x78\x9c\x03\x00\x00\x00\x00\x01", 8};

constexpr std::uint32_t kIsCompressed = 1;
constexpr std::uint32_t kWasCommitted = 8;

// The properties that RocketMQ's broker adds to a message on its way.
void add_stamps(const HostAddress& broker, const Listing& listing, const wire::Birth& birth, PropertyWriter& writer) {
  using enum Listing::Kind;
  writer.add(property::kRegion, kOurRegion);
  writer.add(property::kTraceOn, "true");
  writer.add(property::kCluster, kOurCluster);
  writer.add(property::kWait, listing.kind == message ? "true" : "false");
  if (listing.half) {
    writer.add(property::kHalf, "true");  // Only with this does getTransactionId() give the producer's id.
    writer.add(property::kTransactionId, birth.id());
  }
  if (listing.kind == check) {
    writer.add(property::kProducerGroup, listing.group);
    if (listing.checks > 0) writer.add(property::kChecks, std::to_string(listing.checks));
  } else if (listing.kind != message) {
    writer.add(property::kOriginalTopic, listing.original_topic);
    writer.add(property::kOriginalId, offset_id(broker, listing.origin));
  }
}

// Adds the properties in order of importance, since the last ones may not fit.
std::string properties_of(const HostAddress& broker, const Listing& listing, const wire::Content& content) {
  PropertyWriter writer;
  writer.add(property::kId, listing.id.text());
  writer.add(property::kDedupIds, fmt::to_string(fmt::join(content.dedup_ids(), " ")));
  add_stamps(broker, listing, content.birth(), writer);
  writer.add(property::kClientId, content.birth().id());
  writer.add(property::kTags, content.tag());
  writer.add(property::kKeys, fmt::to_string(fmt::join(content.keys(), " ")));
  writer.add(property::kOrderingKey, content.ordering_key());
  for (const auto& stored : content.properties()) {
    belongs_to_protocol(stored.name()) ? writer.omit() : writer.add(stored.name(), stored.value());
  }

  // RocketMQ parks checked, delayed and retried messages in topics of its own, and notes where they belong.
  const bool has_failed = listing.kind == Listing::Kind::retry || listing.kind == Listing::Kind::dead_letter;
  bool was_parked = listing.kind != Listing::Kind::message;
  for (const auto& returned : content.birth().properties()) {
    was_parked = was_parked || asks_for_delay(returned.name());
    if (!has_failed || !asks_for_delay(returned.name())) writer.add(returned.name(), returned.value());
  }
  if (was_parked) {
    writer.add(property::kRealTopic, has_failed ? std::string(kRetryPrefix) + listing.group : listing.topic);
    writer.add(property::kRealQueue, std::to_string(listing.queue));
  }
  return writer.finish();
}

void put_host(std::string& out, std::uint32_t ipv4, std::uint32_t port) {
  put<std::uint32_t>(out, ipv4);
  put<std::uint16_t>(out, 0);
  put<std::uint16_t>(out, port);
}

}  // namespace

std::string offset_id(const HostAddress& broker, Address address) {
  return fmt::format("{:08X}{:08X}{:016X}", broker.ipv4, broker.port, raw(address));
}

void Records::append_to(HeldOutput& output) const {
  std::size_t from = 0;
  const auto copy_up_to = [&](std::size_t end) {
    output.add([&](std::string& frames) { frames.append(own_, from, end - from); });
    from = end;
  };
  for (const auto& [at, owner, body] : shared_) {
    copy_up_to(at);
    output.add_shared(owner, body);
  }
  copy_up_to(own_.size());
}

void Records::add(const HostAddress& broker, const Listing& listing, std::string_view encoded_content,
                  const SharedBody& owner) {
  std::string& out = own_;
  thread_local wire::Content content;  // Reused, to keep its buffers.
  const std::string_view stored_body = wire::decode_around_body(encoded_content, content);
  const bool compressed = stored_body.empty();
  const std::string_view body = compressed ? kDeflatedNothing : stored_body;
  const wire::Birth& birth = content.birth();
  const std::string properties = properties_of(broker, listing, content);
  const bool is_committed_half = listing.half && listing.kind != Listing::Kind::check;
  const std::string_view topic = std::string_view(listing.topic).substr(0, kMaxTopicBytes);

  put<std::uint32_t>(out, kFixedBytes + body.size() + topic.size() + properties.size());
  put<std::uint32_t>(out, kMagic);
  put<std::uint32_t>(
      out, ::crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(body.data()), body.size()) & 0x7FFFFFFFU);
  put<std::uint32_t>(out, listing.queue);
  put<std::int32_t>(out, birth.flag());
  put<std::uint64_t>(out, listing.offset);
  put<std::uint64_t>(out, raw(listing.address));
  put<std::uint32_t>(
      out, (compressed ? kIsCompressed : 0) | (is_committed_half ? kWasCommitted : 0));  // Both hosts are IPv4.
  put<std::int64_t>(out, birth.time() != 0 ? birth.time() : unix_ms(listing.stored_at));
  put_host(out, birth.ipv4(), birth.port());
  put<std::int64_t>(out, unix_ms(listing.stored_at));
  put_host(out, broker.ipv4, broker.port);
  put<std::uint32_t>(out, listing.failed_attempts + listing.attempts_before);
  put<std::uint64_t>(out, listing.kind == Listing::Kind::message ? raw(listing.half.value_or(Address{})) : 0);
  put<std::uint32_t>(out, body.size());
  if (owner && body.size() >= Bodies::kWorthSharing) {
    shared_.push_back({out.size(), owner, body});
    shared_bytes_ += body.size();
  } else {
    out += body;
  }
  put_sized<std::uint8_t>(out, topic);
  put_sized<std::uint16_t>(out, properties);
}

}  // namespace halfmq::broker::rocketmq
