// The JSON of the API's answers.
#pragma once

#include <boost/json/object.hpp>

#include "broker/access/caller.hpp"

namespace halfmq::broker::http {

// Any bytes, as a string. What is not UTF-8 is escaped as in the log.
[[nodiscard]] boost::json::value as_text(std::string_view bytes);

// Not a refusal. May throw wire::MalformedFrame.
[[nodiscard]] boost::json::object describe(const wire::Response& response);
[[nodiscard]] boost::json::object describe(const Caller& caller);

}  // namespace halfmq::broker::http
