#pragma once

#include "halfmq/client_status.hpp"

namespace halfmq::client {

// The status of something that has this problem, or none.
[[nodiscard]] ClientStatus status_of(const Status& standing);

// The status of a client with several parts: the worse state, and the sums of their counts.
[[nodiscard]] ClientStatus combined(const ClientStatus& one, const ClientStatus& other);

}  // namespace halfmq::client
