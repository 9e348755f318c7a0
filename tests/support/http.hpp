#pragma once

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "tests/support/real.hpp"

namespace halfmq::test {

struct HttpAnswer {
  int status = 0;
  std::string body;

  [[nodiscard]] boost::json::value json() const { return boost::json::parse(body); }
};

// Through curl, with `options` such as {"-X", "POST"}.
inline HttpAnswer http(const std::string& url, Strings options = {}) {
  options.insert(options.begin(),
                 {"curl", "-q", "--silent", "--noproxy", "*", "--globoff", "--write-out", "%{http_code}", url});
  Process curl(options);
  curl.wait(5min);
  const std::string output = curl.output();
  return {std::stoi(output.substr(output.size() - 3)), output.substr(0, output.size() - 3)};
}

inline HttpAnswer http(const BrokerProcess& broker, const std::string& path, Strings options = {}) {
  return http("http://" + broker.admin_address() + path, std::move(options));
}

}  // namespace halfmq::test
