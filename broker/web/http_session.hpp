#pragma once

#include <memory>

#include "broker/server/protocol.hpp"
#include "broker/web/site.hpp"

namespace halfmq::broker::web {

// HTTP/1.1, one request at a time. What the site cannot answer by itself goes through a native session in memory.
[[nodiscard]] std::shared_ptr<Protocol> open_http_session(Engine& engine, const Site& site, Caller caller,
                                                          Protocol::Changed changed);

}  // namespace halfmq::broker::web
