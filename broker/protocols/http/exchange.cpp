#include "broker/protocols/http/exchange.hpp"

#include <boost/algorithm/string/split.hpp>
#include <boost/json/serialize.hpp>

#include "broker/protocols/http/api.hpp"
#include "broker/protocols/http/describe.hpp"
#include "cli/listing/csv.hpp"

namespace halfmq::broker::http {
namespace {

constexpr std::size_t kMaxExportBytes = 64 * wire::kMiB;

bool selects(std::string_view endpoint, const Parameters& parameters) {
  // Dead letters are read from the log, so a limit alone shortens their own pages instead.
  if (endpoint == "GET /api/dead-letters") return parameters.has("filter") || parameters.has("sort");
  const std::set<std::string_view> lists{"GET /api/topics", "GET /api/groups", "GET /api/transactions",
                                         "GET /api/workflows"};
  return lists.contains(endpoint) && (parameters.has("filter") || parameters.has("sort") || parameters.has("limit"));
}

}  // namespace

Exchange::Exchange(std::string endpoint, Parameters parameters, std::string_view body, boost::json::object fields)
    : endpoint_(std::move(endpoint)), parameters_(std::move(parameters)), fields_(std::move(fields)) {
  if (selects(endpoint_, parameters_)) selection_.emplace(parameters_);
  if (endpoint_ == "GET /api/dead-letters/export") export_ = export_in(parameters_);
  request_ = translate(endpoint_, parameters_, body);
}

Exchange::Export Exchange::export_in(Parameters& parameters) {
  const std::string format = parameters.text_or("format", "csv");
  if (format != "csv" && format != "jsonl") Parameters::refuse("format", "is csv or jsonl");
  Export wanted{.is_csv = format == "csv", .filter = listing::Filter(parameters.text_or("filter"))};
  if (wanted.is_csv) wanted.text = listing::csv_header();
  std::vector<std::string> ids;
  if (parameters.has("ids")) boost::split(ids, parameters.text("ids"), [](char letter) { return letter == ','; });
  for (const std::string& id : ids) wanted.ids.insert(Parameters::to_id(id).text());
  return wanted;
}

void Exchange::Export::add(const wire::DeadLetters::DeadLetter& letter) {
  if ((!ids.empty() && !ids.contains(MessageId::from(letter.id()).text())) || !filter.takes(describe(letter, false)))
    return;
  const boost::json::object row = describe(letter, true);
  text += is_csv ? listing::csv_line(row) : boost::json::serialize(row) + "\n";
  if (text.size() > kMaxExportBytes)
    throw Refusal(wire::Refusal::TOO_LARGE,
                  "the export is larger than 64 MiB; narrow the filter, or use 'halfmq dead-letter export'");
}

std::optional<Page> Exchange::take(const wire::Response& response) try {
  if (response.has_refusal()) return refusal_page(response.refusal().code(), response.refusal().reason());
  const auto state = response.workflow().standing().state();
  if (request_.workflow().has_decide() && (state == wire::Workflow::COMMITTING || state == wire::Workflow::COMMITTED))
    return refusal_page(wire::Refusal::CONFLICT, "the workflow has been committed");

  boost::json::object answer = describe(response);
  if (export_) {
    for (const auto& letter : response.dead_letters().items()) export_->add(letter);
  } else if (selection_) {
    for (auto& item : answer.at("items").as_array()) selection_->add(std::move(item.as_object()));
  } else if (!response.peeked().has_rest() || !response.peeked().messages().empty()) {
    // Otherwise a peek is still on its way back to the first message.
    answer.insert(fields_.begin(), fields_.end());
    return json_page(answer);
  }

  if (const auto* next = answer.at("next").if_string()) {
    parameters_.set("after", std::string(*next));
    request_ = translate(endpoint_, parameters_, "");
    return std::nullopt;
  }
  if (export_)
    return Page{200, export_->is_csv ? "text/csv; charset=utf-8" : "application/jsonl", std::move(export_->text)};
  return json_page(selection_ ? selection_->take() : answer);
} catch (const Refusal& refusal) {
  return refusal_page(refusal.code(), refusal.what());
}

}  // namespace halfmq::broker::http
