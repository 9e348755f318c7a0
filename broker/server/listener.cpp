#include "broker/server/listener.hpp"

#include <spdlog/spdlog.h>

namespace halfmq::broker {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::milliseconds kPause{100};

// Resolves the address, and returns what `use` returns for it. An error names the flag.
template <class Use>
auto at_address(asio::io_context& loop, const std::string& flag, const wire::Endpoint& address, Use use) {
  try {
    return use(tcp::resolver(loop).resolve(address.host, std::to_string(address.port)).begin()->endpoint());
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(
        fmt::format("cannot listen on {}: {} (see {})", wire::to_string(address), error.code().message(), flag));
  }
}

}  // namespace

bool is_loopback(const std::string& flag, const wire::Endpoint& address) {
  asio::io_context loop;
  return at_address(loop, flag, address,
                    [](const tcp::endpoint& endpoint) { return endpoint.address().is_loopback(); });
}

Listener::Listener(asio::io_context& loop, const std::string& flag, const wire::Endpoint& address, bool reuses_address)
    : acceptor_(
          at_address(loop, flag, address,
                     [&](const tcp::endpoint& endpoint) { return tcp::acceptor(loop, endpoint, reuses_address); })),
      pause_(loop) {}

wire::Endpoint Listener::endpoint() const {
  return {acceptor_.local_endpoint().address().to_string(), acceptor_.local_endpoint().port()};
}

void Listener::start(Callbacks callbacks) {
  callbacks_ = std::move(callbacks);
  accept();
}

void Listener::accept() {
  if (!callbacks_.has_room()) return accept_later("the limit on open files has been reached");
  acceptor_.async_accept([this](error_code error, tcp::socket socket) {
    if (!acceptor_.is_open()) return;
    if (error) return accept_later(error.message());
    callbacks_.accepted(std::move(socket));
    accept();
  });
}

// New clients wait in the kernel's queue until connections close.
void Listener::accept_later(const std::string& cause) {
  if (const auto now = std::chrono::steady_clock::now(); now >= next_warning_) {
    next_warning_ = now + std::chrono::minutes(1);
    spdlog::warn("cannot accept more connections: {}", cause);
  }
  pause_.expires_after(kPause);
  pause_.async_wait([this](error_code) {
    if (acceptor_.is_open()) accept();
  });
}

}  // namespace halfmq::broker
