#include "consumer/dedup_table.hpp"

#include <array>

namespace halfmq::client {

std::string DedupTable::key_of(const ReceivedMessage& message) const {
  std::string key = options_.key ? options_.key(message) : to_string(message.id);
  // Taking an empty key would make all messages that lack one into repeats of the first.
  if (key.empty() || key.size() > sql::kMaxKeyBytes) {
    throw std::invalid_argument("a dedup key must have from 1 to " + std::to_string(sql::kMaxKeyBytes) + " bytes");
  }
  return key;
}

std::string DedupTable::scope_of(const ReceivedMessage& message) const {
  return options_.key && !options_.across_topics ? message.topic : "";
}

DedupTable::Passage DedupTable::pass(SqlConnection& connection, const ReceivedMessage& message,
                                     const std::string& key) const {
  const Dialect dialect = attached_.database().dialect();
  sql::DedupRows rows{.group = sender_.group(),
                      .keys = {key},
                      .broker = static_cast<std::int64_t>(sender_.broker()),
                      .topic = scope_of(message),
                      .message_id = options_.key ? to_string(message.id) : "",
                      // The expiry also counts from the broker's timestamp, since the cleaner compares it with those.
                      .expires_at = std::max(wall_clock(), message.visible_at) + attached_.retention().dedup};
  if (!options_.key) {
    for (const std::string& id : message.dedup_ids) rows.keys.push_back(message.topic + " " + id);
  }
  const auto passage = [&](Novelty novelty) {
    return Passage{novelty, sql::dedup_witness(rows.group, rows.keys.front(), message.id)};
  };

  const std::size_t repeats = sql::count_repeats(
      dialect, connection.run_all(std::array{sql::savepoint(), sql::dedup_barrier(dialect, rows)}).back(),
      rows.keys.size());
  if (repeats == 0) return passage(Novelty::fresh);
  if (!options_.key) return passage(repeats == rows.keys.size() ? Novelty::redelivered : Novelty::duplicate);

  SqlResult first = connection.run(sql::read_dedup_row(rows.group, key));
  if (!rows.topic.empty() && !first.text(0, 0).empty() && first.text(0, 0) != rows.topic) {
    rows.keys = {rows.topic + " " + digest_of({key})};
    if (!sql::was_repeat(dialect, connection.run(sql::dedup_barrier(dialect, rows)))) return passage(Novelty::fresh);
    first = connection.run(sql::read_dedup_row(rows.group, rows.keys.front()));
  }
  return passage(first.text(0, 1) == rows.message_id ? Novelty::redelivered : Novelty::duplicate);
}

DedupIds DedupTable::cause_of(const ReceivedMessage& message, const std::string& key) const {
  if (options_.key) {
    return names_of_use(digest_of({"key", attached_.identity(), sender_.group(), scope_of(message), key}),
                        message.visible_at, attached_.retention().dedup);
  }
  DedupIds names = message.dedup_ids.empty() ? DedupIds{key} : message.dedup_ids;
  for (std::string& name : names) name.insert(0, sender_.group() + " " + message.topic + " ");
  return names;
}

}  // namespace halfmq::client
