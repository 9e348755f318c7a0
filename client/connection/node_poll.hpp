#pragma once

#include <boost/asio/io_context.hpp>
#include <functional>
#include <memory>

#include "halfmq/connection.hpp"
#include "halfmq/result.hpp"
#include "proto/net/stream.hpp"
#include "proto/wire.pb.h"

namespace halfmq::client {

// Null unless the options ask for TLS. Throws if the authorities cannot be read.
[[nodiscard]] net::Tls tls_for(const ConnectionOptions& options);

// What to tell the user of a read or a write that has failed, and of net::Stream::connect().
[[nodiscard]] Error failure_of(boost::system::error_code error);
[[nodiscard]] Error connect_failure(const net::Stream& stream, boost::system::error_code error);

// Polling goes on until this is destroyed, which the callback may do.
using NodePoll = std::shared_ptr<void>;

// Sends the query to one node over and over, each time on a new connection, at first quickly.
[[nodiscard]] NodePoll poll_node(boost::asio::io_context& loop, net::Tls tls, wire::Endpoint node,
                                 const wire::ClusterQuery& query,
                                 std::function<void(const Result<wire::Cluster>&)> answered);

}  // namespace halfmq::client
