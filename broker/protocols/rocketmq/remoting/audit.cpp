#include "broker/protocols/rocketmq/remoting/audit.hpp"

#include "broker/protocols/rocketmq/codec/bodies.hpp"

namespace halfmq::broker::rocketmq {

std::string audit_line_of(const State& state, const Request& request, bool is_from_tool) {
  const auto quoted = [&](std::string_view field) { return wire::in_quotes(request.fields.text_or_empty(field)); };
  switch (request.code) {
    case Code::update_topic:
      return "created or widened topic " + quoted("topic");
    case Code::delete_topic:
      return state.topics().find(request.fields.text("topic")) != nullptr ? "deleted topic " + quoted("topic") : "";
    case Code::update_group:
      return "changed the settings of group " + wire::in_quotes(read_group_settings(request.body).name());
    case Code::delete_group:
      return state.groups().find(request.fields.text("groupName")) != nullptr ? "deleted group " + quoted("groupName")
                                                                              : "";
    case Code::reset_offsets:
      return "reset the offsets of group " + quoted("group") + " in topic " + quoted("topic");
    case Code::store_offset:
      if (!is_from_tool) return "";
      return "set an offset of group " + quoted("consumerGroup") + " in topic " + quoted("topic");
    default:
      return "";
  }
}

}  // namespace halfmq::broker::rocketmq
