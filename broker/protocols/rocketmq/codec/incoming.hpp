// Reads a send request as the core's messages.
#pragma once

#include <optional>
#include <string>

#include "broker/core/common/space.hpp"
#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/codec/host_address.hpp"
#include "broker/protocols/rocketmq/codec/properties.hpp"
#include "broker/state/base/types.hpp"
#include "proto/limits.hpp"

namespace halfmq::broker::rocketmq {

// Levels run from 1 (a second) to 18 (two hours). Higher ones count as the last.
[[nodiscard]] Duration delay_of_level(std::int64_t level);

// Replaces the one-letter field names of a compact send request with the full names.
void spell_out_names(Fields& fields);

struct Incoming {
  wire::Messages messages;
  QueueChoice queue{};
  bool is_half = false;
  std::string group;  // The producer group. This and the next field apply only to a half message.
  std::optional<Duration> first_check_after;
  // The session fills these in.
  InstanceId preparer{};
  Work work = Work::starts;
};

// The key by which a resent half message is recognised: a digest of its group, topic and content, followed by the
// client's id for it. Empty if the client gave no id, or one that is too long.
[[nodiscard]] std::string alias_of(const std::string& group, const wire::Outgoing& message);
[[nodiscard]] std::string_view client_id_in(std::string_view alias);

// Throws a RemotingError.
[[nodiscard]] Incoming read_send(const Request& request, const HostAddress& sender);

}  // namespace halfmq::broker::rocketmq
