// The JSON of the API's answers.
#pragma once

#include <boost/json/object.hpp>

#include "broker/access/caller.hpp"

namespace halfmq::broker::http {

// Turns any bytes into a JSON string. Bytes that are not UTF-8 are escaped as in log lines, but lines stay apart.
[[nodiscard]] boost::json::value as_text(std::string_view bytes);

// `response` must not be a refusal. May throw wire::MalformedFrame.
[[nodiscard]] boost::json::object describe(const wire::Response& response);
// Without `with_body`, it has only the tag and the keys of the letter's message.
[[nodiscard]] boost::json::object describe(const wire::DeadLetters::DeadLetter& letter, bool with_body);
[[nodiscard]] boost::json::object describe(const Caller& caller);
[[nodiscard]] boost::json::object describe(const wire::Cluster& cluster);

}  // namespace halfmq::broker::http
