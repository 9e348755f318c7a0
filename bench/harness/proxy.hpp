#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>

#include "testing/socket.hpp"

namespace halfmq::harness {

// A TCP proxy on loopback that can lose a reply, and cut or stall connections.
class Proxy {
 public:
  explicit Proxy(std::string server);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy() = default;

  [[nodiscard]] const std::string& address() const { return listener_.address(); }

  // Passes on the next request that holds `text`, and cuts that connection in place of passing on the reply.
  void lose_reply_to(std::string text);
  [[nodiscard]] int replies_lost() const { return replies_lost_; }

  // Cuts every connection, and new ones too until it is called with false.
  void cut(bool cut = true) { cut_ = cut; }

  // Passes nothing on for the connections whose first bytes hold `text`, as a partition would, until release().
  void stall(std::string text);
  void release();

 private:
  void accept(const std::stop_token& stop);
  void relay(const std::stop_token& stop, int accepted);
  [[nodiscard]] bool dooms(std::string_view request);

  [[nodiscard]] bool stalls(std::string_view first_bytes);

  std::string server_;
  ReservedPort listener_;
  std::mutex mutex_;
  std::string doomed_text_;
  std::set<std::string> stalled_;
  std::atomic<int> replies_lost_ = 0;
  std::atomic<bool> cut_ = false;
  std::jthread thread_;
};

}  // namespace halfmq::harness
