#include "cli/describe.hpp"

#include <boost/json/value_from.hpp>

#include "cli/flags/flags.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {

MessageId parse_id(const std::string& text) {
  if (const auto id = MessageId::parse(text)) return *id;
  throw flags::BadUsage(wire::in_quotes(text) +
                        " is not a transaction id such as 6a1f03c2be4d1c07-42, or a message's, which adds .0");
}

void add_fields(json::object& object, Trouble trouble) {
  object["trouble"] = unless_empty(trouble != Trouble::none ? to_string(trouble) : "");
  object["severity"] = static_cast<int>(trouble);
}

void add_fields(json::object& object, const Message& message) {
  object["topic"] = message.topic;
  object["tag"] = message.tag;
  object["keys"] = json::value_from(message.keys);
  object["ordering_key"] = message.ordering_key;
  object["properties"] = json::value_from(message.properties);
  wire::is_utf8(message.body) ? object["body"] = message.body : object["body_base64"] = wire::to_base64(message.body);
}

void add_fields(json::object& object, const Failure& failure) {
  object["topic"] = failure.topic;
  object["attempts"] = failure.attempts;
  object["error"] = wire::utf8_or_printable(failure.error);
}

}  // namespace halfmq::cli
