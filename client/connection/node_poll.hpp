#pragma once

#include <boost/asio/io_context.hpp>
#include <functional>
#include <memory>

#include "client/connection/trust.hpp"
#include "halfmq/result.hpp"
#include "proto/net/stream.hpp"
#include "proto/wire.pb.h"

namespace halfmq::client {

// What to tell the user of a read or a write that has failed, and of net::Stream::connect().
[[nodiscard]] Error failure_of(boost::system::error_code error);
[[nodiscard]] Error connect_failure(const net::Stream& stream, boost::system::error_code error);

// Polling goes on until this is destroyed, which the callback may do. The Trust must outlive it.
using NodePoll = std::shared_ptr<void>;

// Sends the query to one node over and over, each time on a new connection, at first quickly.
[[nodiscard]] NodePoll poll_node(boost::asio::io_context& loop, Trust& trust, wire::Endpoint node,
                                 const wire::ClusterQuery& query,
                                 std::function<void(const Result<wire::Cluster>&)> answered);

}  // namespace halfmq::client
