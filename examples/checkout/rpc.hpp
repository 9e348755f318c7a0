// Stands for whatever services call each other with: a line for a line, over a Unix socket.
#pragma once

#include <functional>
#include <string>

namespace checkout {

// Answers on a thread for each caller. Calls `listening` first.
[[noreturn]] void answer_calls(const std::string& socket, const std::function<void()>& listening,
                               const std::function<std::string(const std::string&)>& answer);

// Empty if the service cannot be reached. Each thread keeps its connections.
[[nodiscard]] std::string call(const std::string& socket, const std::string& request);

}  // namespace checkout
