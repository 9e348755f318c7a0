#include "bench/harness/proxy.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <future>
#include <list>
#include <system_error>

namespace halfmq::harness {
namespace {

constexpr int kPollMs = 5;

}  // namespace

Proxy::Proxy(std::string server) : server_(std::move(server)) {
  if (::listen(listener_.descriptor(), SOMAXCONN) != 0)
    throw std::system_error(errno, std::generic_category(), "the proxy cannot listen");
  thread_ = std::jthread([this](const std::stop_token& stop) { accept(stop); });
}

void Proxy::lose_reply_to(std::string text) {
  const std::lock_guard lock(mutex_);
  doomed_text_ = std::move(text);
}

bool Proxy::dooms(std::string_view request) {
  const std::lock_guard lock(mutex_);
  if (doomed_text_.empty() || request.find(doomed_text_) == std::string_view::npos) return false;
  doomed_text_.clear();
  return true;
}

void Proxy::stall(std::string text) {
  const std::lock_guard lock(mutex_);
  stalled_.insert(std::move(text));
}

void Proxy::release() {
  const std::lock_guard lock(mutex_);
  stalled_.clear();
}

bool Proxy::stalls(std::string_view first_bytes) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(stalled_,
                             [&](const std::string& text) { return first_bytes.find(text) != std::string_view::npos; });
}

void Proxy::accept(const std::stop_token& stop) {
  std::list<std::future<void>> relays;
  while (!stop.stop_requested()) {
    relays.remove_if(
        [](const auto& relay) { return relay.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    pollfd ready{listener_.descriptor(), POLLIN, 0};
    if (::poll(&ready, 1, kPollMs) <= 0) continue;
    const int accepted = ::accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
    relays.push_back(std::async(std::launch::async, [this, stop, accepted] { relay(stop, accepted); }));
  }
}

void Proxy::relay(const std::stop_token& stop, int accepted) {
  const Socket client(accepted);
  const Socket server(server_);
  bool doomed = false;
  std::string first_bytes;
  while (!stop.stop_requested() && !cut_) {
    std::array<pollfd, 2> ready{{{client.descriptor(), POLLIN, 0}, {server.descriptor(), POLLIN, 0}}};
    if (::poll(ready.data(), ready.size(), kPollMs) <= 0 || cut_) continue;
    const bool from_server = ready[1].revents != 0;
    const std::string bytes = (from_server ? server : client).read();
    // A peer's frame names its sender within these.
    if (first_bytes.empty()) first_bytes = bytes.substr(0, 32);
    while (stalls(first_bytes) && !stop.stop_requested())
      std::this_thread::sleep_for(std::chrono::milliseconds(kPollMs));
    if (bytes.empty()) return;
    if (from_server && doomed) {
      ++replies_lost_;
      return;
    }
    doomed = doomed || (!from_server && dooms(bytes));
    (from_server ? client : server).write(bytes);
  }
}

}  // namespace halfmq::harness
