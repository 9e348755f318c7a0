// Parsing and output of messages, shared by several commands.
#pragma once

#include "cli/output.hpp"

namespace halfmq::cli {

// Parses a message's id, or a transaction's. Throws if the text is neither.
[[nodiscard]] MessageId parse_id(const std::string& text);

// Adds its name, and a number to sort by.
void add_fields(json::object& object, Trouble trouble);
void add_fields(json::object& object, const Message& message);
void add_fields(json::object& object, const Failure& failure);

[[nodiscard]] inline json::value unless_empty(std::string_view text) {
  return text.empty() ? json::value() : json::value(text);
}

}  // namespace halfmq::cli
