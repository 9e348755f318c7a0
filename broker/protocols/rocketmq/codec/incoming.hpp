// Reads what a producer sends as the core's messages.
#pragma once

#include <optional>
#include <string>

#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/codec/delay_levels.hpp"
#include "broker/protocols/rocketmq/codec/host_address.hpp"
#include "broker/protocols/rocketmq/codec/properties.hpp"
#include "proto/limits.hpp"

namespace halfmq::broker::rocketmq {

// One send, in either protocol.
struct Incoming {
  wire::Messages messages;
  QueueChoice queue{};
  std::uint32_t queues_if_new = 0;  // How many queues the producer assumes of a topic that does not exist yet.
  bool is_half = false;

  // These apply only to a half message. The session fills in the preparer.
  std::string group;
  std::string_view checker = kRemotingChecker;
  std::optional<Duration> first_check_after;
  InstanceId preparer{};
};

// The key by which a resent half message is recognised: a digest of its group, topic and content, followed by the
// client's id for it. Empty if the client gave no id, or one that is too long.
[[nodiscard]] std::string alias_of(const std::string& group, const wire::Outgoing& message);
[[nodiscard]] std::string_view client_id_in(std::string_view alias);

// Gives a plain message the dedup id that a retry of its send will have too. `sent_on_from` is the id of the message
// that a consumer has received and now sends on, if it is one.
void add_dedup_id(std::string_view sent_on_from, int place_in_batch, wire::Outgoing& message);

void add_property(google::protobuf::RepeatedPtrField<wire::Property>& properties, std::string_view name,
                  std::string_view value);

// Replaces the one-letter field names of a compact send request with the full names.
void spell_out_names(Fields& fields);

// Reads a send of the remoting protocol. Throws a RemotingError.
[[nodiscard]] Incoming read_send(const Request& request, const HostAddress& sender, const DelayLevels& levels);

}  // namespace halfmq::broker::rocketmq
