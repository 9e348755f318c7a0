// What the admin listener answers, apart from how HTTP is framed.
#pragma once

#include <functional>
#include <variant>

#include "broker/access/caller.hpp"
#include "broker/engine/engine.hpp"
#include "broker/protocols/http/exchange.hpp"
#include "broker/protocols/http/history.hpp"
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
  std::string_view request_id;  // The admin page gives one to each of its requests.
  std::string_view body;
};

// Whether a node answers the request that begins with this line itself, even if it does not lead.
[[nodiscard]] bool is_about_the_node(std::string_view request_line);

// Whether it asks for one of the admin page's files.
[[nodiscard]] bool is_for_an_asset(std::string_view request_line);

// Decides how each HTTP request is answered: the admin page's files, the health probes, the metrics or the API.
class Router {
 public:
  using Answer = std::variant<Page, Scrape, Exchange>;

  // A request's Host header must be an IP address, localhost, or one of `hosts`.
  Router(Engine& engine, std::vector<std::string> hosts, std::function<ServerFacts()> facts)
      : engine_(engine), hosts_(std::move(hosts)), facts_(std::move(facts)) {}

  // Signs the caller in. Gives the page, or the scrape or the exchange to finish as that caller. May throw TooSoon.
  [[nodiscard]] Answer answer(const HttpRequest& request, Caller& caller);
  [[nodiscard]] History& history() { return history_; }

 private:
  void require_own_site(const HttpRequest& request, bool is_page) const;
  // Returns the refusal, if there is one.
  [[nodiscard]] std::optional<Page> sign_in(const HttpRequest& request, Caller& caller) const;
  [[nodiscard]] Answer answer_api(const HttpRequest& request, const std::string& endpoint, Parameters parameters,
                                  const Caller& caller);
  [[nodiscard]] boost::json::object overview() const;
  [[nodiscard]] boost::json::object clients(Parameters parameters) const;
  [[nodiscard]] bool may_be_repeat(std::string_view request_id);

  Engine& engine_;
  std::vector<std::string> hosts_;
  std::function<ServerFacts()> facts_;
  History history_{engine_};
  // The page's request ids begin with this. One that does not was meant for another process, which may have served it.
  std::string process_ = std::to_string(engine_.host().random());
  std::deque<std::size_t> request_ids_;  // Hashes of the latest few.
};

}  // namespace halfmq::broker::http
