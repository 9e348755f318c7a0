#include "broker/protocols/http/router.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/json/serialize.hpp>
#include <boost/url/authority_view.hpp>
#include <boost/url/parse.hpp>

#include "broker/engine/cluster_view.hpp"
#include "broker/protocols/http/api.hpp"
#include "broker/protocols/http/describe.hpp"
#include "broker/protocols/http/metrics.hpp"
#include "broker/protocols/http/stats.hpp"

namespace halfmq::broker::http {
namespace {

namespace urls = boost::urls;

constexpr std::string_view kPlain = "text/plain; charset=utf-8";

Page json_page(const boost::json::object& object, unsigned status = 200) {
  return {status, "application/json", boost::json::serialize(object) + "\n"};
}

unsigned status_of(wire::Refusal::Code code) {
  const std::map<wire::Refusal::Code, unsigned> statuses{
      {wire::Refusal::FORBIDDEN, 403},     {wire::Refusal::NOT_FOUND, 404}, {wire::Refusal::FORGOTTEN, 404},
      {wire::Refusal::NOT_COMMITTED, 409}, {wire::Refusal::CONFLICT, 409},  {wire::Refusal::UNAVAILABLE, 503}};
  return statuses.contains(code) ? statuses.at(code) : 400;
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

void sign_in_basic(Caller& caller, std::string_view authorization) {
  constexpr std::string_view kScheme = "Basic ";
  const std::string both =
      boost::istarts_with(authorization, kScheme) ? wire::from_base64(authorization.substr(kScheme.size())) : "";
  const std::size_t colon = both.find(':');
  caller.sign_in(both.substr(0, colon), colon == std::string::npos ? "" : both.substr(colon + 1));
}

// A rolling restart must wait for more than a load balancer: the node has to be able to stand in for the next one.
Page readiness(Engine& engine, bool as_voter) {
  constexpr Duration kLongestWrite = std::chrono::seconds(10);
  if (engine.replica().stalled_for() > kLongestWrite) return {503, kPlain, "the disk is not answering\n"};
  std::string problem = why_unavailable(engine);
  if (problem.empty() && as_voter && !engine.node().has_caught_up()) problem = "this node is still catching up";
  return problem.empty() ? Page{200, kPlain, "ready\n"} : Page{503, kPlain, problem + "\n"};
}

}  // namespace

bool is_about_the_node(std::string_view request_line) {
  std::string_view path = request_line.substr(request_line.find(' ') + 1);
  path = path.substr(0, path.find_first_of(" ?"));
  return path == "/healthz" || path == "/readyz" || path == "/readyz/voter" || path == "/metrics" ||
         path == "/api/cluster";
}

Page error_page(unsigned status, std::string_view reason) { return json_page({{"error", as_text(reason)}}, status); }

Page page_of(const wire::Response& response) {
  const wire::Refusal& refusal = response.refusal();
  return response.has_refusal() ? error_page(status_of(refusal.code()), refusal.reason())
                                : json_page(describe(response));
}

void Router::require_own_site(const HttpRequest& request, bool is_page) const {
  // Another site can point its own name at this address, and would then count as the same origin.
  const auto authority = urls::parse_authority(request.host);
  const std::string name = authority ? authority->host() : "";
  const auto is_named = [&](std::string_view host) { return boost::iequals(host.substr(0, host.find(':')), name); };
  if (!authority || (authority->host_type() == urls::host_type::name && !is_named("localhost") &&
                     std::ranges::none_of(hosts_, is_named))) {
    throw Refusal(wire::Refusal::FORBIDDEN,
                  fmt::format("this broker does not answer to the name {}; see --admin-hosts", wire::in_quotes(name)));
  }
  // The origin may have either scheme, since a proxy may have terminated TLS. A link from another site may open the
  // admin page, because that changes nothing.
  const std::string host(request.host);
  const bool foreign_origin =
      !request.origin.empty() && request.origin != "http://" + host && request.origin != "https://" + host;
  const bool foreign_site =
      !request.fetch_site.empty() && request.fetch_site != "same-origin" && request.fetch_site != "none";
  if (foreign_origin || (foreign_site && !is_page))
    throw Refusal(wire::Refusal::FORBIDDEN, "the request comes from another site");
}

std::optional<Page> Router::report(std::string_view endpoint, const Caller& caller) const {
  if (endpoint != "GET /api/overview" && endpoint != "GET /api/clients") return std::nullopt;
  caller.require_monitor();
  const auto clients = clients_();

  boost::json::object object;
  if (endpoint == "GET /api/clients") {
    auto& items = object["items"].emplace_array();
    for (const Caller* client : clients) items.emplace_back(describe(*client));
    return json_page(object);
  }
  object = {{"version", HALFMQ_VERSION}, {"now", unix_ms(engine_.host().wall_time())}};
  for (const Figure& figure : take_stats(engine_, clients.size())) {
    const auto whole = static_cast<std::int64_t>(figure.value);
    object[figure.name] =
        static_cast<double>(whole) == figure.value ? boost::json::value(whole) : boost::json::value(figure.value);
  }
  return json_page(object);
}

std::variant<Page, Scrape, wire::Request> Router::answer(const HttpRequest& request, Caller& caller) const try {
  const auto url = urls::parse_origin_form(request.target);
  if (!url) return error_page(400, "the path and the query are not percent-encoded");
  const std::string path = url->path();
  const std::string endpoint = std::string(request.method) + " " + path;

  // Health probes need no password, and reveal nothing but the broker's health.
  if (endpoint == "GET /healthz") return Page{200, kPlain, "ok\n"};
  if (endpoint == "GET /readyz") return readiness(engine_, false);
  if (endpoint == "GET /readyz/voter") return readiness(engine_, true);

  require_own_site(request, endpoint == "GET /");
  caller.require_fit_transport();
  try {
    sign_in_basic(caller, request.authorization);
  } catch (const Refusal& refusal) {
    if (!request.authorization.empty())
      engine_.host().warn(fmt::format("refused {}: {}", caller.describe(), refusal.what()));
    return error_page(401, refusal.what());
  }

  if (auto page = request.method == "GET" ? asset(path) : std::nullopt) return std::move(*page);
  if (endpoint == "GET /metrics") {
    caller.require_monitor();
    return Scrape(engine_, clients_().size());
  }
  if (endpoint == "GET /api/cluster") {
    caller.require_monitor();
    return json_page(describe(describe_cluster(engine_)));
  }
  if (engine_.stage() != Engine::Stage::serving) {
    const std::string problem = why_unavailable(engine_);
    return error_page(503, problem.empty() ? "the leader cannot be reached; try again" : problem);
  }
  if (auto page = report(endpoint, caller)) return std::move(*page);
  if (request.has_body) return error_page(400, "parameters go in the address, and not in a body");
  Parameters parameters;
  for (const auto& parameter : url->params(urls::encoding_opts(true))) {
    if (!parameter.key.empty() && !parameters.emplace(parameter.key, parameter.value).second)
      return error_page(400, "the parameter " + wire::in_quotes(parameter.key) + " is given twice");
  }
  if (auto translated = translate(endpoint, parameters)) return std::move(*translated);
  return error_page(404, "there is no " + wire::in_quotes(endpoint));
} catch (const Refusal& refusal) {
  return error_page(status_of(refusal.code()), refusal.what());
}

}  // namespace halfmq::broker::http
