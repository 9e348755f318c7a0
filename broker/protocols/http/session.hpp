#pragma once

#include <memory>

#include "broker/protocols/http/router.hpp"
#include "broker/protocols/protocol.hpp"

namespace halfmq::broker::http {

// HTTP/1.1, one request at a time. What the site cannot answer by itself goes through a native session in memory.
[[nodiscard]] std::shared_ptr<Protocol> open_http_session(Engine& engine, const Router& router, Caller caller,
                                                          Protocol::Changed changed);

}  // namespace halfmq::broker::http
