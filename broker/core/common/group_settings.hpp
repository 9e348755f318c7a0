#pragma once

#include "proto/wire.pb.h"

namespace halfmq::broker {

[[nodiscard]] wire::GroupSettings default_settings();

// Returns the first argument, overridden by the fields that `asked` sets. Throws a Refusal if the result is invalid.
[[nodiscard]] wire::GroupSettings merged(wire::GroupSettings settings, const wire::GroupSettings& asked);
[[nodiscard]] wire::RetryPolicy merged(wire::RetryPolicy retry, const wire::RetryPolicy& asked);

}  // namespace halfmq::broker
