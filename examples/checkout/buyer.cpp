#include "examples/checkout/buyer.hpp"

#include <algorithm>
#include <mutex>

#include "examples/checkout/rpc.hpp"
#include "halfmq/consumer.hpp"
#include "halfmq/initiator.hpp"
#include "halfmq/producer.hpp"
#include "halfmq/steps.hpp"

namespace checkout {
namespace {

using halfmq::Result;
using halfmq::Status;

std::string workflow_of(const Order& order) { return "order-" + std::to_string(order.id); }

Result<bool> was_completed(const Result<halfmq::WorkflowInfo>& outcome) {
  return outcome ? Result<bool>(outcome->committed()) : outcome.error();
}

class BySaga final : public Buyer {
 public:
  explicit BySaga(const Shop& shop) : initiator_(halfmq::Initiator::connect(shop.broker).value()) {}
  [[nodiscard]] bool blocks() const override { return false; }

  void buy(const Order& order, Done done) override {
    const halfmq::Saga saga{
        .id = workflow_of(order),
        .input = order.text(),
        .steps = {{"order", "create"}, {"stock", "take"}, {"account", "debit"}, {"order", "complete"}}};
    const Status started = initiator_.run_async(saga, [done](const auto& outcome) { done(was_completed(outcome)); });
    if (!started) done(started.error());
  }

 private:
  halfmq::Initiator initiator_;
};

// TCC and two-phase commit look the same from here.
class ByBranches final : public Buyer {
 public:
  explicit ByBranches(const Shop& shop) : shop_(shop), initiator_(halfmq::Initiator::connect(shop.broker).value()) {}
  [[nodiscard]] bool blocks() const override { return true; }

  void buy(const Order& order, Done done) override {
    const std::string id = workflow_of(order);
    const halfmq::WorkflowOptions options{.timeout = shop_.timeout};
    const Status begun =
        shop_.mode == Mode::tcc ? initiator_.begin_tcc(id, options) : initiator_.begin_two_phase(id, options);
    if (!begun) return done(begun.error());
    // Always in the same order, so that no two orders wait for each other's locks.
    const bool all_agree = std::ranges::all_of(kServices, [&](const char* service) {
      return call(shop_.socket_of(service), id + " " + order.text()) == "yes";
    });
    // Whatever becomes of this call, the outcome tells.
    std::ignore = all_agree ? initiator_.commit(id) : initiator_.roll_back(id, "a service has not agreed");
    done(was_completed(initiator_.wait(id)));
  }

 private:
  Shop shop_;
  halfmq::Initiator initiator_;
};

class ByMessages final : public Buyer {
 public:
  explicit ByMessages(const Shop& shop)
      : producer_(halfmq::Producer::connect({.connection = shop.broker}).value()),
        outcomes_(halfmq::Consumer::subscribe({.connection = shop.broker,
                                               .group = "checkout-buyer",
                                               .topics = {"checkout-completed", "checkout-cancelled"},
                                               .credit = 1024},
                                              [this](const halfmq::ReceivedMessage& message) {
                                                finish(Order::parse(message.body).id,
                                                       message.topic == "checkout-completed");
                                              })
                      .value()) {}
  [[nodiscard]] bool blocks() const override { return false; }

  void buy(const Order& order, Done done) override {
    std::unique_lock lock(mutex_);
    waiting_[order.id] = std::move(done);
    lock.unlock();
    const auto sent = [this, id = order.id](const auto& result) {
      if (!result) finish(id, result.error());
    };
    sent(producer_.send_async({.topic = "checkout-placed", .body = order.text()}, sent));
  }

 private:
  void finish(std::int64_t id, const Result<bool>& outcome) {
    std::unique_lock lock(mutex_);
    const auto waiting = waiting_.extract(id);
    lock.unlock();
    if (waiting) waiting.mapped()(outcome);
  }

  std::mutex mutex_;
  std::map<std::int64_t, Done> waiting_;
  halfmq::Producer producer_;
  halfmq::Consumer outcomes_;
};

class Locally final : public Buyer {
 public:
  explicit Locally(const Shop& shop) : database_(shop.database_of("order")) {}
  [[nodiscard]] bool blocks() const override { return true; }

  void buy(const Order& order, Done done) override {
    Result<bool> outcome = false;
    try {
      outcome = transact(*database_->acquire(halfmq::Database::Purpose::work), order);
    } catch (const halfmq::SqlError& error) {
      outcome = halfmq::Error{halfmq::ErrorCode::database, error.what()};
    }
    done(outcome);
  }

 private:
  bool transact(Sql& sql, const Order& order) {
    try {
      sql.query(database_->dialect() == halfmq::Dialect::sqlite ? "BEGIN IMMEDIATE" : "BEGIN");
      for (const auto rule : {create, take_stock, debit, complete}) rule(sql, order);
      sql.query("COMMIT");
      return true;
    } catch (const halfmq::Refuse&) {
      sql.query("ROLLBACK");
      return false;
    } catch (const halfmq::SqlError&) {
      sql.discard();
      throw;
    }
  }

  std::shared_ptr<halfmq::Database> database_;
};

}  // namespace

std::unique_ptr<Buyer> Buyer::of(const Shop& shop) {
  if (shop.mode == Mode::local) return std::make_unique<Locally>(shop);
  if (shop.mode == Mode::message) return std::make_unique<ByMessages>(shop);
  if (shop.mode == Mode::saga) return std::make_unique<BySaga>(shop);
  return std::make_unique<ByBranches>(shop);
}

}  // namespace checkout
