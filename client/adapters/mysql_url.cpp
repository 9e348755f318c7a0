#include "client/adapters/mysql_url.hpp"

#include <boost/algorithm/hex.hpp>
#include <regex>

#include "halfmq/database.hpp"

namespace halfmq::client {
namespace {

[[noreturn]] void reject_url() {
  throw SqlError("the URL is not mysql://user:password@host:port/database, percent-encoded");
}

std::string percent_decoded(std::string text) try {
  for (auto at = text.find('%'); at != std::string::npos; at = text.find('%', at + 1)) {
    if (at + 2 >= text.size()) reject_url();
    text.replace(at, 3, boost::algorithm::unhex(text.substr(at + 1, 2)));
  }
  return text;
} catch (const boost::algorithm::hex_decode_error&) {
  reject_url();
}

}  // namespace

MySqlUrl::MySqlUrl(const std::string& text) {
  constexpr std::size_t kLongestUrl = 8192;
  static const std::regex url(R"(\w+://(?:([^:@/?#\s]*)(?::([^@/?#\s]*))?@)?)"
                              R"((?:\[([^\]]+)\]|([^:@/?#\s]*))(?::(\d{1,5}))?/([^?#\s]+)(?:\?([^#\s]*))?)");
  static const std::regex parameter("([^&=]+)=?([^&]*)");
  std::smatch parts;
  if (text.size() > kLongestUrl || !std::regex_match(text, parts, url)) reject_url();
  if (parts[5].matched && std::stoi(parts[5]) > UINT16_MAX) reject_url();

  user = percent_decoded(parts[1]);
  password = percent_decoded(parts[2]);
  host = percent_decoded(parts[3].matched ? parts[3] : parts[4]);
  if (parts[5].matched) port = static_cast<std::uint16_t>(std::stoi(parts[5]));
  database = percent_decoded(parts[6]);
  for (std::sregex_iterator next(parts[7].first, parts[7].second, parameter), end; next != end; ++next)
    parameters[percent_decoded((*next)[1])] = percent_decoded((*next)[2]);
}

}  // namespace halfmq::client
