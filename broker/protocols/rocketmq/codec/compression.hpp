#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace halfmq::broker::rocketmq {

// The body as its application wrote it. A producer says in `system_flags` whether it has compressed it, and how.
// Throws a RemotingError if it is corrupt, or expands past the limit on a body.
[[nodiscard]] std::string expand(std::string_view body, std::uint32_t system_flags);

}  // namespace halfmq::broker::rocketmq
