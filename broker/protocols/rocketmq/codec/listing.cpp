#include "broker/protocols/rocketmq/codec/listing.hpp"

namespace halfmq::broker::rocketmq {

Listing listing_of(const State& state, const Topic& topic, const Found& found) {
  Listing listing{.id = found.entry.id(),
                  .content = found.entry.content,
                  .address = found.address,
                  .topic = topic.name,
                  .queue = topic.index_of(queue_of(found.address)),
                  .offset = offset_of(found.address),
                  .stored_at = found.entry.wall_time(state.clock_skew()),
                  .failed_attempts = found.failed_attempts};
  if (state.is_addressed(found.entry.transaction.instance))
    listing.half = Address{found.entry.transaction.sequence - 1};
  if (!topic.holds_dead_letters()) return listing;

  listing.kind = Listing::Kind::dead_letter;
  listing.origin = found.entry.origin;
  if (const Topic* origin = state.topics().owner_of(found.entry.origin)) listing.original_topic = origin->name;
  listing.group = topic.name.substr(kDeadLetterPrefix.size());
  listing.failure = loaded(state.topics().stored_entry(found.address)).content;
  return listing;
}

Listing as_retry(Listing listing, const std::string& group, std::uint64_t offset) {
  listing.kind = Listing::Kind::retry;
  listing.queue = 0;
  listing.offset = offset;
  listing.origin = listing.address;
  listing.original_topic = listing.topic;
  listing.group = group;
  return listing;
}

Listing listing_of(TxnId id, const HeldTxn& txn) {
  const Half& half = txn.messages.front();
  return {.kind = Listing::Kind::check,
          .id = {id, 0},
          .content = half.content,
          .address = txn.outcome.first,
          .topic = half.topic,
          .queue = std::max<std::uint32_t>(raw(half.queue), 1) - 1,
          .offset = raw(txn.outcome.first),
          .stored_at = txn.outcome.prepared_at,
          .half = txn.outcome.first,
          .group = txn.group};
}

}  // namespace halfmq::broker::rocketmq
