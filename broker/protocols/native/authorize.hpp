// What each request of the native protocol needs. The admin page's requests are such requests too.
#pragma once

#include "broker/access/caller.hpp"

namespace halfmq::broker {

// Both throw a Refusal unless the caller may make the request, and NotLoaded. The first leaves a WorkflowCall to the
// second, which has to run when the call's turn has come.
void authorize(const Caller& caller, const State& state, const wire::Request& request);
void authorize(const Caller& caller, const State& state, const wire::WorkflowCall& call);

// For a manual verdict or an action that destroys or repeats something: what the log should say was done. Else empty.
[[nodiscard]] std::string audit_line_of(const wire::Request& request, const wire::Response& response);
[[nodiscard]] std::string audit_line_of(const wire::WorkflowCall& call);

}  // namespace halfmq::broker
