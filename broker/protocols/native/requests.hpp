// The requests of the native protocol. Each is one case in requests.cpp or admin_requests.cpp, which states the right
// that it needs, calls the core, and gives its audit line if it has one.
#pragma once

#include <string>
#include <vector>

#include "broker/access/caller.hpp"
#include "broker/core/core.hpp"

namespace halfmq::broker {

// One request, the connection that it came on, and the results of serving it.
struct Call {
  const wire::Request& request;
  Caller& caller;
  // The connection, in each of its roles.
  Checker& checker;
  Recipient& recipient;
  Participant& participant;
  FoundTimers& timers;  // Empty at first, and kept while the request is tried again.

  // The results, which serve() fills in.
  wire::Response response;
  std::vector<storage::Extent> contents;  // Where in the log to read the response's blank fields from.
  std::string audit_line;
};

// Serves any request but a Hello or a WorkflowCall. `broker` is the log's id. May throw a Refusal or NotLoaded.
void serve(Core& core, std::uint64_t broker, Call& call);

}  // namespace halfmq::broker
