#include <fmt/core.h>

#include "broker/protocols/native/authorize.hpp"

namespace halfmq::broker {

std::string audit_line_of(const wire::Request& request, const wire::Response& response) {
  using wire::in_quotes;
  const auto on_letters = [&](std::string_view done, const wire::Letters& letters) {
    const std::string which = letters.has_message() ? " for message " + MessageId::from(letters.message()).text() : "";
    return fmt::format("{} {} dead letter(s) of group {}{}", done, response.handled().done(),
                       in_quotes(letters.group()), which);
  };
  switch (request.kind_case()) {
    case wire::Request::kDecide:
      if (request.decide().decider() != wire::OPERATOR) return "";
      return (request.decide().state() == wire::COMMITTED ? "committed transaction " : "rolled back transaction ") +
             TxnId::from(request.decide().id()).text();
    case wire::Request::kCancel:
      return "cancelled message " + MessageId::from(request.cancel()).text();
    case wire::Request::kDeleteTopic:
      return "deleted topic " + in_quotes(request.delete_topic().name());
    case wire::Request::kLimitTopic:
      return "set the limits of topic " + in_quotes(request.limit_topic().name());
    case wire::Request::kDeleteGroup:
      return "deleted group " + in_quotes(request.delete_group().name());
    case wire::Request::kUpdateGroup:
      return "changed the settings of group " + in_quotes(request.update_group().name());
    case wire::Request::kSetFilter:
      return "changed the filter of group " + in_quotes(request.set_filter().group());
    case wire::Request::kLeaveTopic:
      return fmt::format("took group {} off topic {}", in_quotes(request.leave_topic().group()),
                         in_quotes(request.leave_topic().topic()));
    case wire::Request::kSeek:
      return fmt::format("{} {} message(s) of group {}", request.seek().rewind() ? "rewound" : "skipped",
                         response.moved().messages(), in_quotes(request.seek().group()));
    case wire::Request::kAdoptDatabase:
      return "adopted the database with ticket " + in_quotes(request.adopt_database().name());
    case wire::Request::kUnbind:
      return "unbound " + in_quotes(request.unbind().name()) + " from its database";
    case wire::Request::kResume:
      return response.handled().done() > 0 ? "resumed after the broker had gone back" : "";
    case wire::Request::kRedriveDeadLetters:
      return on_letters("redrove", request.redrive_dead_letters());
    case wire::Request::kPurgeDeadLetters:
      return on_letters("purged", request.purge_dead_letters());
    default:
      return "";
  }
}

std::string audit_line_of(const wire::WorkflowCall& call) {
  if (call.has_resolve())
    return fmt::format("resolved step {} of workflow {}", call.resolve().step() + 1, wire::in_quotes(call.id()));
  if (call.has_retry()) return "retried workflow " + wire::in_quotes(call.id());
  if (!call.decide().by_operator()) return "";
  return fmt::format("asked to {} workflow {}", call.decide().commit() ? "commit" : "abort",
                     wire::in_quotes(call.id()));
}

}  // namespace halfmq::broker
