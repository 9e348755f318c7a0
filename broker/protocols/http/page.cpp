#include "broker/protocols/http/page.hpp"

#include <boost/json/serialize.hpp>
#include <map>

#include "broker/protocols/http/describe.hpp"

namespace halfmq::broker::http {

Page json_page(const boost::json::object& object, unsigned status) {
  return {status, "application/json", boost::json::serialize(object) + "\n"};
}

Page error_page(unsigned status, std::string_view reason) { return json_page({{"error", as_text(reason)}}, status); }

Page refusal_page(wire::Refusal::Code code, std::string_view reason) {
  const std::map<wire::Refusal::Code, unsigned> statuses{
      {wire::Refusal::FORBIDDEN, 403},     {wire::Refusal::NOT_FOUND, 404}, {wire::Refusal::FORGOTTEN, 404},
      {wire::Refusal::NOT_COMMITTED, 409}, {wire::Refusal::CONFLICT, 409},  {wire::Refusal::UNAVAILABLE, 503}};
  return error_page(statuses.contains(code) ? statuses.at(code) : 400, reason);
}

std::optional<Page> asset(std::string_view path) {
  static const std::map<std::string_view, std::string_view> assets{
#include "page.inc"
  };
  const auto found = assets.find(path == "/" ? "/index.html" : path);
  if (found == assets.end()) return std::nullopt;
  std::string_view type = "text/html; charset=utf-8";
  if (path.ends_with(".js")) type = "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) type = "text/css; charset=utf-8";
  return Page{200, type, std::string(found->second)};
}

}  // namespace halfmq::broker::http
