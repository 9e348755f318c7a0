#pragma once

#include <toml++/toml.h>

#include <string>

namespace halfmq::broker {

// Throws if other users of the machine can read or write the file.
void require_private(const std::string& path);

// Reads a file in UTF-8, or in UTF-16 with a byte-order mark, as Windows tools save it. Throws with the cause. A file
// that `has_secrets` must be closed to other users.
[[nodiscard]] std::string read_text(const std::string& path, bool has_secrets);

// Reads such a file as TOML. An error names the line, and quotes no secret.
[[nodiscard]] toml::table read_toml(const std::string& path, bool has_secrets);

// The file and line of a key, such as "halfmq.toml:3".
[[nodiscard]] std::string place_of(const std::string& path, const toml::key& key);

}  // namespace halfmq::broker
