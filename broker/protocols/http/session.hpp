#pragma once

#include <memory>

#include "broker/protocols/http/router.hpp"
#include "broker/protocols/protocol.hpp"

namespace halfmq::broker::http {

// Serves HTTP/1.1, one request at a time. What the router cannot answer itself goes through an in-memory native
// session.
[[nodiscard]] std::shared_ptr<Protocol> open_http_session(Engine& engine, Router& router, Caller caller,
                                                          Protocol::Changed changed);

}  // namespace halfmq::broker::http
