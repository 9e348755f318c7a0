#pragma once

#include <functional>

#include "halfmq/database.hpp"
#include "proto/wire.pb.h"

namespace halfmq::client {

// Reads what a restored broker has asked for: the database's committed markers, and its workflows' steps. It passes
// them to `send` a page at a time. Throws SqlError, and whatever `send` throws.
void gather_evidence(Database& database, std::uint64_t broker, const wire::Inquiry& inquiry,
                     const std::function<void(wire::Evidence)>& send);

}  // namespace halfmq::client
