#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace halfmq::broker::rocketmq {

// Decompresses a body, if the producer's `system_flags` say that it is compressed. Throws a RemotingError if the body
// is corrupt, or expands past the limit on a body.
[[nodiscard]] std::string expand(std::string_view body, std::uint32_t system_flags);

// Decompresses a body in the gzip or the zlib format. Nothing if it is corrupt, or expands past the limit on a body.
[[nodiscard]] std::optional<std::string> expand_gzip(std::string_view body);

}  // namespace halfmq::broker::rocketmq
