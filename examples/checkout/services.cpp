// How each service takes part, in each mode.
#include <iostream>

#include "examples/checkout/rpc.hpp"
#include "examples/checkout/shop.hpp"
#include "halfmq/consumer.hpp"
#include "halfmq/participant.hpp"

namespace checkout {
namespace {

using Rule = void (*)(Sql&, const Order&);

constexpr std::uint32_t kBatch = 256;

auto on_order(Rule rule) {
  return [rule](Sql& sql, const halfmq::Step& step) { rule(sql, Order::parse(step.input)); };
}

halfmq::Steps<> saga_steps(const std::string& service) {
  halfmq::Steps steps;
  if (service == "stock") return steps.saga("take", {on_order(take_stock), on_order(restore_stock)});
  if (service == "account") return steps.saga("debit", {on_order(debit), on_order(refund)});
  return steps.saga("create", {on_order(create), on_order(cancel)})
      .saga("complete", {on_order(complete), on_order(reopen)});
}

halfmq::Steps<> tcc_steps(const std::string& service) {
  halfmq::Steps steps;
  if (service == "stock")
    return steps.tcc("buy", {on_order(freeze_stock), on_order(deduct_frozen_stock), on_order(unfreeze_stock)});
  if (service == "account")
    return steps.tcc("buy", {on_order(freeze_money), on_order(deduct_frozen_money), on_order(unfreeze_money)});
  return steps.tcc("buy", {on_order(create), on_order(complete), on_order(cancel)});
}

halfmq::Steps<> two_phase_steps(const std::string& service) {
  halfmq::Steps steps;
  if (service == "stock") return steps.two_phase("buy", on_order(take_stock));
  if (service == "account") return steps.two_phase("buy", on_order(debit));
  return steps.two_phase("buy", on_order([](Sql& sql, const Order& order) {
                           create(sql, order);
                           complete(sql, order);
                         }));
}

// With messages alone, each service has to know who comes next, also after a refusal.
struct Reaction {
  std::string service;
  Rule rule;
  std::string next;
  std::string after_refusal;
};

halfmq::Consumer react_to_messages(const Shop& shop, const std::string& service) {
  const std::map<std::string, Reaction> reactions{
      {"checkout-placed", {"order", create, "checkout-created"}},
      {"checkout-created", {"stock", take_stock, "checkout-taken", "checkout-failed"}},
      {"checkout-taken", {"account", debit, "checkout-paid", "checkout-unpaid"}},
      {"checkout-paid", {"order", complete, "checkout-completed"}},
      {"checkout-unpaid", {"stock", restore_stock, "checkout-failed"}},
      {"checkout-failed", {"order", cancel, "checkout-cancelled"}}};
  halfmq::ConsumerOptions options{.connection = shop.broker, .group = "checkout-" + service};
  for (const auto& [topic, reaction] : reactions) {
    if (reaction.service == service) options.topics.emplace_back(topic);
  }
  const auto react = [reactions](Sql& sql, const halfmq::ReceivedMessage& message, halfmq::Outbox& out) {
    const Reaction& reaction = reactions.at(message.topic);
    try {
      reaction.rule(sql, Order::parse(message.body));
      out.publish({.topic = reaction.next, .body = message.body});
    } catch (const halfmq::Refuse&) {
      out.publish({.topic = reaction.after_refusal, .body = message.body});
    }
  };
  return halfmq::Consumer::subscribe(options, shop.database_of(service), react, {.batch = kBatch}).value();
}

}  // namespace

void serve(const Shop& shop, const std::string& service) {
  const auto say_ready = [] { std::cout << "ready\n" << std::flush; };
  if (shop.mode == Mode::local) throw std::invalid_argument("in the local mode, there are no services to run");
  if (shop.mode == Mode::message) {
    [[maybe_unused]] const auto consumer = react_to_messages(shop, service);
    for (say_ready();;) ::pause();
  }

  const bool prepares = shop.mode == Mode::two_phase;
  const std::map<Mode, halfmq::Steps<> (*)(const std::string&)> steps{
      {Mode::saga, saga_steps}, {Mode::tcc, tcc_steps}, {Mode::two_phase, two_phase_steps}};
  // Batches on several threads would only wait for each other's rows. Phase two cannot be batched.
  auto participant =
      halfmq::Participant::serve(
          {.connection = shop.broker, .service = service, .concurrency = prepares ? 8U : 1U, .batch = kBatch},
          shop.database_of(service), steps.at(shop.mode)(service))
          .value();

  // A caller passes the workflow's id on, and then the order.
  answer_calls(shop.socket_of(service), say_ready, [&](const std::string& request) {
    const auto space = request.find(' ');
    const halfmq::Branch branch{
        .workflow = request.substr(0, space), .step = "buy", .input = request.substr(space + 1)};
    const auto result = prepares ? participant.prepare_branch(branch) : participant.try_branch(branch);
    return result ? "yes" : "no";
  });
}

}  // namespace checkout
