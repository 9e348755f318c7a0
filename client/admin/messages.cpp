// The calls of Admin that concern single messages and dead letters.
#include <array>

#include "client/connection/channel.hpp"
#include "client/connection/convert.hpp"
#include "halfmq/admin.hpp"

namespace halfmq {
namespace {

using client::CallKind;
using client::Channel;
using client::from_wire;

using LettersOf = wire::Letters* (wire::Request::*)();

// Repeats the request for each page of the group's dead letters. `take` reads a response, and returns its Rest. The
// first response fixes the end, so messages that become dead letters meanwhile are left out.
template <class Take>
Status for_letters(Channel& channel, LettersOf kind, const std::string& group, const std::optional<MessageId>& id,
                   Take take, bool with_content = false) {
  wire::Request request;
  wire::Letters& letters = *(request.*kind)();
  letters.set_group(group);
  letters.set_with_content(with_content);
  if (id) client::to_wire(*id, *letters.mutable_message());
  while (true) {
    const auto response =
        channel.call(request, {.kind = request.has_list_dead_letters() ? CallKind::query : CallKind::once});
    if (!response) return response.error();
    const wire::Rest& rest = take(response.value());
    if (rest.from() == rest.end()) return {};
    letters.set_from(rest.from());
    letters.set_end(rest.end());
  }
}

DeadLetter letter_of(const wire::DeadLetters::DeadLetter& item) {
  DeadLetter letter{from_wire(item.id()), client::decode_failure(item.failure()), client::timestamp(item.died_at()),
                    item.blocks()};
  if (item.has_content()) letter.message = client::decode_message(letter.failure.topic, item.content());
  letter.withheld = item.withheld();
  return letter;
}

Result<Admin::Handled> handle_letters(Channel& channel, LettersOf kind, const std::string& group,
                                      const std::optional<MessageId>& id) {
  Admin::Handled handled;
  const Status status = for_letters(channel, kind, group, id, [&](const wire::Response& response) {
    handled.done += response.handled().done();
    handled.stranded += response.handled().stranded();
    return response.handled().rest();
  });
  if (status) return handled;
  if (handled.done == 0 || !status.error().refused()) return status.error();
  return Error{ErrorCode::outcome_unknown,
               "stopped after " + std::to_string(handled.done) + " dead letters: " + status.error().message};
}

}  // namespace

std::string_view to_string(MessageState state) {
  constexpr std::array kNames{"half", "discarded", "delayed", "waiting", "visible", "cancelled", "deleted", "expired"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string_view to_string(Standing standing) {
  constexpr std::array kNames{"backlog", "in_flight", "retrying", "dead_letter", "acknowledged",
                              "skipped", "filtered",  "purged",   "settled",     "duplicate"};
  return kNames.at(static_cast<std::size_t>(standing));
}

Result<std::vector<MessageId>> Admin::find(const std::string& key) {
  wire::Request request;
  request.mutable_find_key()->set_name(key);
  const auto response = channel_->call(request, {.kind = CallKind::query});
  if (!response) return response.error();
  std::vector<MessageId> ids;
  for (const auto& id : response->message_ids().ids()) ids.push_back(from_wire(id));
  return ids;
}

Result<MessageTrace> Admin::trace(const MessageId& id) {
  wire::Request request;
  client::to_wire(id, *request.mutable_show_message());
  const auto response = channel_->call(request, {.kind = CallKind::query});
  if (!response) return response.error();

  const wire::Trace& found = response->trace();
  MessageTrace trace{.id = id,
                     .transaction = from_wire(found.transaction()),
                     .state = static_cast<MessageState>(found.state()),
                     .visible_at = client::timestamp_if_set(found.visible_at()),
                     .topic = found.topic(),
                     .withheld = found.withheld()};
  if (found.has_held_by()) trace.held_by = from_wire(found.held_by());
  if (found.has_content()) trace.message = client::decode_message(found.topic(), found.content());
  for (const auto& group : found.groups()) {
    trace.groups.push_back({group.name(), static_cast<Standing>(group.standing()), group.failed_attempts(),
                            client::timestamp_if_set(group.retry_at()), group.error(),
                            group.has_held_by() ? std::optional(from_wire(group.held_by())) : std::nullopt});
  }
  return trace;
}

Status Admin::peek(const std::string& topic, const PeekOptions& options,
                   const std::function<void(const ReceivedMessage&)>& visit) {
  if (!options.from && options.last == 0) return {};
  wire::Peek rest;
  rest.set_topic(topic);
  options.from ? rest.set_from(options.from->time_since_epoch().count()) : rest.set_last(options.last);
  while (true) {
    wire::Request request;
    *request.mutable_peek() = rest;
    const auto response = channel_->call(request, {.kind = CallKind::query});
    if (!response) return response.error();
    for (const auto& message : response->peeked().messages()) visit(client::decode_delivery(topic, message));
    if (!response->peeked().has_rest()) return {};
    rest = response->peeked().rest();
  }
}

Status Admin::cancel(const MessageId& id) {
  auto request = client::cancel_request(id);
  return Status(channel_->call(request, {}));
}

Result<std::vector<DeadLetter>> Admin::dead_letters(const std::string& group, const std::optional<MessageId>& id) {
  std::vector<DeadLetter> letters;
  const Status status =
      for_letters(*channel_, &wire::Request::mutable_list_dead_letters, group, id, [&](const wire::Response& response) {
        for (const auto& item : response.dead_letters().items()) letters.push_back(letter_of(item));
        return response.dead_letters().rest();
      });
  if (!status) return status.error();
  return letters;
}

Status Admin::read_dead_letters(const std::string& group, const std::function<void(const DeadLetter&)>& visit) {
  const auto take = [&](const wire::Response& response) {
    for (const auto& item : response.dead_letters().items()) visit(letter_of(item));
    return response.dead_letters().rest();
  };
  return for_letters(*channel_, &wire::Request::mutable_list_dead_letters, group, std::nullopt, take, true);
}

Result<Admin::Handled> Admin::redrive(const std::string& group, const std::optional<MessageId>& id) {
  return handle_letters(*channel_, &wire::Request::mutable_redrive_dead_letters, group, id);
}

Result<Admin::Handled> Admin::purge(const std::string& group, const std::optional<MessageId>& id) {
  return handle_letters(*channel_, &wire::Request::mutable_purge_dead_letters, group, id);
}

}  // namespace halfmq
