#include "broker/protocols/rocketmq/codec/records.hpp"

#include <fmt/format.h>
#include <isa-l/crc.h>

#include "broker/protocols/rocketmq/codec/bytes.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::uint32_t kMagic = 0xDAA320A7;
constexpr std::size_t kFixedBytes = 91;

// Java reads an empty body as null, which stops the queue of a 4.9 consumer. So an empty body is sent compressed.
constexpr std::string_view kDeflatedNothing{"\x78\x9c\x03\x00\x00\x00\x00\x01", 8};

// Adds the properties in order of importance, since the last ones may not fit.
std::string properties_of(const Listing& listing, const wire::Content& content) {
  PropertyWriter writer;
  writer.add(property::kId, listing.id.text());
  writer.add(property::kDedupIds, fmt::to_string(fmt::join(content.dedup_ids(), " ")));
  for (const auto& [name, value] : listing.properties) writer.add(name, value);
  writer.add(property::kClientId, content.birth().id());
  writer.add(property::kTags, content.tag());
  writer.add(property::kKeys, fmt::to_string(fmt::join(content.keys(), " ")));
  writer.add(property::kOrderingKey, content.ordering_key());
  for (const auto& stored : content.properties()) {
    belongs_to_protocol(stored.name()) ? writer.omit() : writer.add(stored.name(), stored.value());
  }
  return writer.finish();
}

// Removes the body from the front of an encoded content, where an encoder puts it, and returns it.
std::string_view take_body(std::string_view& encoded) {
  constexpr std::uint32_t kBodyTag = wire::Content::kBodyFieldNumber << 3U | 2U;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(encoded.data()),
                                               static_cast<int>(encoded.size()));
  std::uint32_t size = 0;
  if (input.ReadTag() != kBodyTag || !input.ReadVarint32(&size)) return {};
  const std::string_view rest = encoded.substr(static_cast<std::size_t>(input.CurrentPosition()));
  encoded = rest.substr(size);
  return rest.substr(0, size);
}

void put_host(std::string& out, std::uint32_t ipv4, std::uint32_t port) {
  put<std::uint32_t>(out, ipv4);
  put<std::uint16_t>(out, 0);
  put<std::uint16_t>(out, port);
}

}  // namespace

Listing listing_of(const State& state, const Topic& topic, const Found& found) {
  Listing listing{.id = found.entry.id(),
                  .content = found.entry.content,
                  .address = found.address,
                  .topic = topic.name,
                  .queue = topic.index_of(queue_of(found.address)),
                  .offset = offset_of(found.address),
                  .stored_at = found.entry.wall_time(state.clock_skew()),
                  .failed_attempts = found.failed_attempts};
  const Topic* origin = topic.holds_dead_letters() ? state.topics().owner_of(found.entry.origin) : nullptr;
  // Only with this does a consumer's getTransactionId() give the producer's id.
  if (state.is_addressed(found.entry.transaction.instance)) listing.properties.emplace(property::kHalf, "true");
  if (origin != nullptr) listing.properties.emplace(property::kOriginalTopic, origin->name);
  return listing;
}

Listing listing_of(TxnId id, const HeldTxn& txn) {
  const Half& half = txn.messages.front();
  Listing listing{.id = {id, 0},
                  .content = half.content,
                  .address = txn.outcome.first,
                  .topic = half.topic,
                  .queue = std::max<std::uint32_t>(raw(half.queue), 1) - 1,
                  .offset = raw(txn.outcome.first),
                  .stored_at = txn.outcome.prepared_at};
  listing.properties.emplace(property::kHalf, "true");
  listing.properties.emplace(property::kProducerGroup, txn.group);
  return listing;
}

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
  const std::string_view stored_body = take_body(encoded_content);
  thread_local wire::Content content;  // Reused, to keep its buffers.
  wire::decode(encoded_content, content);
  const bool compressed = stored_body.empty();
  const std::string_view body = compressed ? kDeflatedNothing : stored_body;
  const wire::Birth& birth = content.birth();
  const std::string properties = properties_of(listing, content);
  const std::string_view topic = std::string_view(listing.topic).substr(0, kMaxTopicBytes);

  put<std::uint32_t>(out, kFixedBytes + body.size() + topic.size() + properties.size());
  put<std::uint32_t>(out, kMagic);
  put<std::uint32_t>(
      out, ::crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(body.data()), body.size()) & 0x7FFFFFFFU);
  put<std::uint32_t>(out, listing.queue);
  put<std::int32_t>(out, birth.flag());
  put<std::uint64_t>(out, listing.offset);
  put<std::uint64_t>(out, raw(listing.address));
  put<std::uint32_t>(out, compressed ? 1 : 0);  // Its other bits say that both hosts are IPv4.
  put<std::int64_t>(out, birth.time() != 0 ? birth.time() : unix_ms(listing.stored_at));
  put_host(out, birth.ipv4(), birth.port());
  put<std::int64_t>(out, unix_ms(listing.stored_at));
  put_host(out, broker.ipv4, broker.port);
  put<std::uint32_t>(out, listing.failed_attempts);
  put<std::uint64_t>(out, 0);  // Where its half message was; no client uses it.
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
