#pragma once

#include <functional>
#include <initializer_list>
#include <mutex>

#include "bench/harness/proxy.hpp"
#include "broker/protocols/rocketmq/codec/command.hpp"
#include "proto/framing.hpp"

namespace halfmq::bench {

// A pipelined connection in RocketMQ's remoting protocol, with binary headers, to a port of 127.0.0.1.
class RocketWire {
 public:
  using Code = broker::rocketmq::Code;
  using Frame = broker::rocketmq::Request;
  using Fields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  explicit RocketWire(const std::string& address);

  // add() and flush() are thread-safe. A request without an id is one-way.
  void add(Code code, std::optional<std::uint32_t> id, Fields fields, std::string_view body = {});
  void flush();

  // Waits for bytes, and hands over the responses that they complete. False once the connection is closed.
  bool pump(const std::function<void(const Frame&)>& take);
  void close() const;

  // Sends a request and waits for its response. Throws unless the request succeeds.
  Frame call(Code code, Fields fields);

 private:
  harness::Socket socket_;
  wire::FrameReader input_;
  std::mutex mutex_;
  std::string output_;
};

}  // namespace halfmq::bench
