#include "broker/protocols/http/api.hpp"

#include <charconv>
#include <set>

#include "broker/state/base/refusal.hpp"
#include "broker/state/base/types.hpp"

namespace halfmq::broker::http {
namespace {

class Query {
 public:
  explicit Query(const Parameters& parameters) : parameters_(parameters) {}

  [[nodiscard]] bool has(std::string_view name) const {
    asked_for_.insert(name);
    return parameters_.contains(name);
  }

  // A misspelt parameter would otherwise widen what the request does.
  void refuse_the_rest() const {
    for (const auto& [name, value] : parameters_) {
      if (!asked_for_.contains(name))
        throw Refusal(wire::Refusal::INVALID, "there is no parameter " + wire::in_quotes(name) + " here");
    }
  }

  [[nodiscard]] const std::string& text(std::string_view name) const {
    if (!has(name)) throw Refusal(wire::Refusal::INVALID, "the parameter " + std::string(name) + " is missing");
    return parameters_.find(name)->second;
  }
  [[nodiscard]] bool is_set(std::string_view name) const {
    if (!has(name) || text(name) == "false") return false;
    if (text(name).empty() || text(name) == "true") return true;
    throw Refusal(wire::Refusal::INVALID, "the parameter " + std::string(name) + " stands alone, or is true or false");
  }
  [[nodiscard]] std::string after() const { return has("after") ? text("after") : ""; }

  [[nodiscard]] MessageId id(std::string_view name = "id") const {
    const auto id = MessageId::parse(text(name));
    if (!id)
      throw Refusal(wire::Refusal::INVALID, wire::in_quotes(text(name)) + " is not an id such as 6a1f03c2be4d1c07-42");
    return *id;
  }

  [[nodiscard]] static std::uint64_t number(std::string_view digits) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error != std::errc{} || end != digits.end())
      throw Refusal(wire::Refusal::INVALID, "after is not the next of an earlier answer");
    return value;
  }

  void letters(wire::Letters& out) const {
    out.set_group(text("group"));
    if (has("id")) id().copy_to(*out.mutable_message());
    if (!has("after")) return;
    const std::string_view range = text("after");
    out.set_from(number(range.substr(0, range.find('-'))));
    out.set_end(number(range.substr(range.find('-') + 1)));
  }

  void verdict(wire::Decide& out, wire::TransactionState state) const {
    id().transaction.copy_to(*out.mutable_id());
    out.set_state(state);
    out.set_decider(wire::OPERATOR);
  }

  wire::WorkflowCall& workflow(wire::Request& out) const {
    out.mutable_workflow()->set_id(text("id"));
    return *out.mutable_workflow();
  }

 private:
  const Parameters& parameters_;
  mutable std::set<std::string_view> asked_for_;
};

}  // namespace

std::optional<wire::Request> translate(std::string_view endpoint, const Parameters& parameters) {
  using Out = wire::Request;
  static const std::map<std::string_view, void (*)(const Query&, Out&)> endpoints{
      {"GET /api/topics", [](const Query& in, Out& out) { out.mutable_list_topics()->set_name(in.after()); }},
      {"GET /api/groups", [](const Query& in, Out& out) { out.mutable_list_groups()->set_name(in.after()); }},
      {"GET /api/transactions",
       [](const Query& in, Out& out) {
         (in.has("after") ? in.id("after").transaction : TxnId{}).copy_to(*out.mutable_list_open_transactions());
       }},
      {"GET /api/transaction",
       [](const Query& in, Out& out) { in.id().transaction.copy_to(*out.mutable_show_transaction()); }},
      {"POST /api/transaction/commit",
       [](const Query& in, Out& out) { in.verdict(*out.mutable_decide(), wire::COMMITTED); }},
      {"POST /api/transaction/rollback",
       [](const Query& in, Out& out) { in.verdict(*out.mutable_decide(), wire::ROLLED_BACK); }},
      {"GET /api/messages", [](const Query& in, Out& out) { out.mutable_find_key()->set_name(in.text("key")); }},
      {"GET /api/message", [](const Query& in, Out& out) { in.id().copy_to(*out.mutable_show_message()); }},
      {"GET /api/dead-letters", [](const Query& in, Out& out) { in.letters(*out.mutable_list_dead_letters()); }},
      {"POST /api/dead-letters/redrive",
       [](const Query& in, Out& out) {
         if (in.has("id") == in.is_set("all"))
           throw Refusal(wire::Refusal::INVALID, "give either the parameter id or all");
         in.letters(*out.mutable_redrive_dead_letters());
       }},
      {"GET /api/workflows",
       [](const Query& in, Out& out) {
         out.mutable_list_workflows()->set_after(in.has("after") ? Query::number(in.after()) : 0);
         out.mutable_list_workflows()->set_only_stuck(in.is_set("stuck"));
       }},
      {"GET /api/workflow", [](const Query& in, Out& out) { in.workflow(out).mutable_query(); }},
      {"POST /api/workflow/retry", [](const Query& in, Out& out) { in.workflow(out).mutable_retry(); }},
  };
  const auto found = endpoints.find(endpoint);
  if (found == endpoints.end()) return std::nullopt;
  wire::Request request;
  const Query query(parameters);
  found->second(query, request);
  query.refuse_the_rest();
  return request;
}

}  // namespace halfmq::broker::http
