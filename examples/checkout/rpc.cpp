#include "examples/checkout/rpc.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <filesystem>
#include <map>
#include <thread>

namespace checkout {

using Unix = boost::asio::local::stream_protocol;

void answer_calls(const std::string& socket, const std::function<void()>& listening,
                  const std::function<std::string(const std::string&)>& answer) {
  std::filesystem::remove(socket);
  boost::asio::io_context context;
  Unix::acceptor acceptor(context, socket);
  listening();
  while (true) {
    std::thread([&answer, caller = acceptor.accept()]() mutable {
      Unix::iostream stream(std::move(caller));
      for (std::string line; std::getline(stream, line);) stream << answer(line) + "\n" << std::flush;
    }).detach();
  }
}

std::string call(const std::string& socket, const std::string& request) {
  thread_local std::map<std::string, Unix::iostream> streams;
  Unix::iostream& stream = streams.try_emplace(socket, Unix::endpoint(socket)).first->second;
  std::string reply;
  stream << request + "\n" << std::flush;
  if (!std::getline(stream, reply)) streams.erase(socket);
  return reply;
}

}  // namespace checkout
