// An application's own use of Boost.Asio and Protobuf, before main() and after it.
#include <utility>  // Asio 1.74 uses std::exchange without including this.
//
#include <google/protobuf/timestamp.pb.h>

#include <boost/asio.hpp>
#include <boost/version.hpp>
#include <cstdlib>

static_assert(BOOST_VERSION < 108100, "this should be another Boost than the SDKs were built with");

namespace {

void use_both() {
  boost::asio::io_context loop;
  boost::asio::ip::tcp::resolver resolver(loop);
  const boost::asio::ip::tcp::socket socket(loop, boost::asio::ip::tcp::v4());
  boost::asio::steady_timer timer(loop, std::chrono::milliseconds(1));
  google::protobuf::Timestamp fired;
  timer.async_wait([&](boost::system::error_code) { fired.set_seconds(17); });
  resolver.async_resolve("127.0.0.1", "1", [](boost::system::error_code, const auto&) {});
  loop.run();

  google::protobuf::Timestamp parsed;
  if (!parsed.ParseFromString(fired.SerializeAsString()) || parsed.seconds() != 17) std::abort();
}

const int kRegistered = (use_both(), std::atexit(use_both));

}  // namespace
