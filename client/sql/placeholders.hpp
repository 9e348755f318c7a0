#pragma once

#include <functional>
#include <string>

#include "halfmq/database.hpp"

namespace halfmq::client {

// The statement's text with `replacement(index)` for each ? outside quotes and comments. Throws SqlError unless there
// is one ? for each value. A statement without values is returned as it is.
[[nodiscard]] std::string replace_placeholders(const SqlStatement& statement,
                                               const std::function<std::string(std::size_t)>& replacement);

}  // namespace halfmq::client
