#pragma once

#include "proto/wire.pb.h"

namespace halfmq::broker {

[[nodiscard]] wire::GroupSettings default_settings();

// `settings`, with what `asked` sets. Throws a Refusal if that makes no sense.
[[nodiscard]] wire::GroupSettings merged(wire::GroupSettings settings, const wire::GroupSettings& asked);
[[nodiscard]] wire::RetryPolicy merged(wire::RetryPolicy retry, const wire::RetryPolicy& asked);

}  // namespace halfmq::broker
