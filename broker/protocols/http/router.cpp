#include "broker/protocols/http/router.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/url/authority_view.hpp>
#include <boost/url/parse.hpp>

#include "broker/engine/cluster_view.hpp"
#include "broker/protocols/http/describe.hpp"

namespace halfmq::broker::http {
namespace {

namespace urls = boost::urls;

constexpr std::string_view kPlain = "text/plain; charset=utf-8";

constexpr Duration kSignInTime = std::chrono::hours(12);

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

std::string_view path_in(std::string_view request_line) {
  const std::string_view rest = request_line.substr(request_line.find(' ') + 1);
  return rest.substr(0, rest.find_first_of(" ?"));
}

}  // namespace

bool is_for_an_asset(std::string_view request_line) { return asset(path_in(request_line)).has_value(); }

bool is_about_the_node(std::string_view request_line) {
  const std::string_view path = path_in(request_line);
  return path == "/healthz" || path == "/readyz" || path == "/readyz/voter" || path == "/metrics" ||
         path == "/api/cluster";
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

std::optional<Page> Router::sign_in(const HttpRequest& request, Caller& caller) const try {
  constexpr std::string_view kScheme = "Bearer ";
  if (request.authorization.starts_with(kScheme)) {
    caller.sign_in_with_token(request.authorization.substr(kScheme.size()), engine_.host().wall_time());
  } else {
    sign_in_basic(caller, request.authorization);
  }
  return std::nullopt;
} catch (const Refusal& refusal) {
  if (!request.authorization.empty())
    engine_.host().warn(fmt::format("refused {}: {}", caller.describe(), refusal.what()));
  Page page = error_page(401, refusal.what());
  // The admin page has a form of its own, since there is no signing out of the browser's dialog.
  page.asks_for_password = request.request_id.empty();
  return page;
}

boost::json::object Router::overview() const {
  boost::json::object object{{"version", HALFMQ_VERSION}, {"now", unix_ms(engine_.host().wall_time())}};
  for (const Figure& figure : take_stats(engine_, facts_())) {
    const auto whole = static_cast<std::int64_t>(figure.value);
    object[figure.name] =
        static_cast<double>(whole) == figure.value ? boost::json::value(whole) : boost::json::value(figure.value);
  }
  return object;
}

boost::json::object Router::clients(Parameters parameters) const {
  const ServerFacts facts = facts_();
  if (parameters.has("filter") || parameters.has("sort") || parameters.has("limit")) {
    Selection selection(parameters);
    for (const Caller* client : facts.clients) selection.add(describe(*client));
    return selection.take();
  }
  boost::json::array items;
  for (const Caller* client : facts.clients) items.emplace_back(describe(*client));
  return {{"items", std::move(items)}, {"next", nullptr}};
}

bool Router::may_be_repeat(std::string_view request_id) {
  constexpr std::size_t kKept = 1024;
  if (!request_id.starts_with(process_)) return true;
  const std::size_t hash = std::hash<std::string_view>{}(request_id);
  if (std::ranges::count(request_ids_, hash) > 0) return true;
  request_ids_.push_back(hash);
  if (request_ids_.size() > kKept) request_ids_.pop_front();
  return false;
}

Router::Answer Router::answer(const HttpRequest& request, Caller& caller) try {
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
  // The page's files are the same for every broker, and include its sign-in form.
  if (auto page = request.method == "GET" ? asset(path) : std::nullopt) return std::move(*page);
  if (auto refusal = sign_in(request, caller)) return std::move(*refusal);

  if (endpoint == "GET /metrics") {
    caller.require_monitor();
    return Scrape(engine_, facts_());
  }
  Parameters parameters;
  for (const auto& parameter : url->params(urls::encoding_opts(true))) {
    if (!parameter.key.empty()) parameters.add(parameter.key, parameter.value);
  }
  return answer_api(request, endpoint, std::move(parameters), caller);
} catch (const Refusal& refusal) {
  return refusal_page(refusal.code(), refusal.what());
} catch (const std::invalid_argument& mistake) {
  return error_page(400, mistake.what());
}

Router::Answer Router::answer_api(const HttpRequest& request, const std::string& endpoint, Parameters parameters,
                                  const Caller& caller) {
  if (endpoint == "POST /api/sign-in") {
    // A token that could be traded for a new one would never expire.
    if (request.authorization.starts_with("Bearer ")) return error_page(403, "signing in needs the password");
    return json_page({{"token", caller.issue_token(engine_.host().wall_time() + kSignInTime)}});
  }
  if (endpoint == "GET /api/cluster") {
    caller.require_monitor();
    return json_page(describe(describe_cluster(engine_)));
  }
  // A browser silently repeats a request whose connection breaks. The first may have taken effect, and then the second
  // would send another message, or be refused as though nothing had happened.
  if (request.method == "POST" && !request.request_id.empty() && may_be_repeat(request.request_id))
    return json_page({{"error", "the answer to this request was lost"}, {"outcome", "unknown"}}, 409);
  if (engine_.stage() != Engine::Stage::serving) {
    const std::string problem = why_unavailable(engine_);
    return error_page(503, problem.empty() ? "the leader cannot be reached; try again" : problem);
  }
  if (endpoint == "GET /api/overview" || endpoint == "GET /api/history" || endpoint == "GET /api/clients") {
    caller.require_monitor();
    if (endpoint.ends_with("clients")) return json_page(clients(std::move(parameters)));
    return json_page(endpoint.ends_with("overview") ? overview() : history_.describe());
  }

  boost::json::object fields;
  if (endpoint == "GET /api/session") {
    fields = {{"user", caller.has_users() ? boost::json::value(caller.name()) : nullptr},
              {"admin", caller.is_unrestricted()},
              {"monitor", caller.is_monitor()},
              {"process", process_},
              {"now", unix_ms(engine_.host().wall_time())}};
  }
  return Exchange(endpoint, std::move(parameters), request.body, std::move(fields));
}

}  // namespace halfmq::broker::http
