// What the admin listener answers, apart from how HTTP is framed.
#pragma once

#include <functional>
#include <variant>

#include "broker/access/caller.hpp"
#include "broker/engine/engine.hpp"
#include "broker/protocols/http/metrics.hpp"

namespace halfmq::broker::http {

// The parts of a request that matter. A header that is absent is empty.
struct HttpRequest {
  std::string_view method;
  std::string_view target;
  std::string_view host;
  std::string_view origin;
  std::string_view fetch_site;
  std::string_view authorization;
  bool has_body = false;
};

struct Page {
  unsigned status = 200;
  std::string_view type;
  std::string body;
};

[[nodiscard]] Page error_page(unsigned status, std::string_view reason);
// The answer to a native request that Router::answer() has asked for.
[[nodiscard]] Page page_of(const wire::Response& response);

// Whether a node answers the request that begins with this line itself, even if it does not lead.
[[nodiscard]] bool is_about_the_node(std::string_view request_line);

// Decides how each HTTP request is answered: the admin page's files, the health probes, the metrics or the API.
class Router {
 public:
  using Clients = std::function<std::vector<const Caller*>()>;

  // A request's Host header must be an IP address, localhost, or one of `hosts`.
  Router(Engine& engine, std::vector<std::string> hosts, Clients clients)
      : engine_(engine), hosts_(std::move(hosts)), clients_(std::move(clients)) {}

  // Signs the caller in. Gives the page, a scrape to finish, or the native request to make as that caller. May throw
  // TooSoon.
  [[nodiscard]] std::variant<Page, Scrape, wire::Request> answer(const HttpRequest& request, Caller& caller) const;

 private:
  void require_own_site(const HttpRequest& request, bool is_page) const;
  [[nodiscard]] std::optional<Page> report(std::string_view endpoint, const Caller& caller) const;

  Engine& engine_;
  std::vector<std::string> hosts_;
  Clients clients_;
};

}  // namespace halfmq::broker::http
