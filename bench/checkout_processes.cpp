#include "bench/checkout_processes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "halfmq/admin.hpp"
#include "halfmq/open_database.hpp"
#include "workflow/prepared_branches.hpp"

namespace halfmq::bench {
namespace {

constexpr std::int64_t kOrdersPerBuyer = 100'000;
constexpr std::chrono::minutes kLongestOutage{2};

}  // namespace

CheckoutProcesses::CheckoutProcesses(const std::string& mode, std::string server, const std::string& dir)
    : mode_(mode),
      server_(std::move(server)),
      name_("halfmq_bench_" + std::to_string(std::random_device()()) + "_"),
      directory_(dir),
      broker_({}, dir),
      shop_{.broker = {.server = broker_.address(),
                       .timeout = kLongestOutage,
                       .max_pending_calls = SIZE_MAX,
                       .log = nullptr},
            .mode = checkout::mode_names().at(mode),
            .directory = directory_.path()} {
  if (!server_.empty()) {
    if (server_.find("://") == std::string::npos || server_.find('?') != std::string::npos)
      throw std::runtime_error("the database must be a server's URL without parameters; leave it out for SQLite");
    shop_.databases = server_.substr(0, server_.find('/', server_.find("://") + 3)) + "/" + name_ + "{}";
    on_server("CREATE DATABASE");
  }
  checkout::set_up(shop_);
  for (std::size_t index = 0; shop_.mode != checkout::Mode::local && index < services_.size(); ++index)
    start_service(index);
}

CheckoutProcesses::~CheckoutProcesses() {
  buyer_.reset();
  services_ = {};
  try {
    if (!server_.empty()) on_server("DROP DATABASE", server_.starts_with("postgres") ? " WITH (FORCE)" : "");
  } catch (const std::exception& error) {
    std::cerr << "the databases " << name_ << "* are left: " << error.what() << '\n';
  }
}

void CheckoutProcesses::on_server(const std::string& verb, const std::string& options) const {
  const auto sql = open_database(server_).value()->acquire(Database::Purpose::work);
  for (const char* service : checkout::kServices) sql->query(fmt::format("{} {}{}{}", verb, name_, service, options));
}

std::unique_ptr<harness::Process> CheckoutProcesses::start(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {harness::sibling_program("halfmq-checkout"), "--server", broker_.address(),
                                       "--mode", mode_, "--dir", directory_.path()});
  return std::make_unique<harness::Process>(
      arguments, harness::Process::Options{.environment = {"CHECKOUT_DATABASES=" + shop_.databases}});
}

void CheckoutProcesses::start_service(std::size_t index) {
  auto& service = services_.at(index);
  service.reset();
  service = start({"serve", checkout::kServices.at(index)});
  if (!harness::wait_until([&] { return !service->output().empty() || service->status(); }) || service->status())
    throw std::runtime_error("a service did not start: " + service->errors());
}

void CheckoutProcesses::start_buyer() {
  // In this mode, two buyers would take each other's outcomes from the topics.
  if (shop_.mode == checkout::Mode::message) return;
  buyer_ = start({"buy", "--from", std::to_string(next_order_), "--count", std::to_string(kOrdersPerBuyer)});
  next_order_ += kOrdersPerBuyer;
}

void CheckoutProcesses::kill_one() {
  // The order is random, but each process is killed once in a round.
  if (victims_.empty()) std::ranges::shuffle(victims_ = {0, 1, 2, 3, 4}, random_);
  const std::size_t victim = victims_.back();
  victims_.pop_back();
  if (victim == services_.size() || shop_.mode == checkout::Mode::local) return start_buyer();
  harness::Process& process = victim < services_.size() ? *services_.at(victim) : broker_.process();
  if (process.status()) throw std::runtime_error("a process has ended by itself: " + process.errors());
  if (victim < services_.size()) return start_service(victim);
  broker_.stop(SIGKILL);
  broker_.start();
}

bool CheckoutProcesses::has_prepared_transactions() const {
  return shop_.mode == checkout::Mode::two_phase &&
         std::ranges::any_of(checkout::kServices, [this](const char* service) {
           const auto database = shop_.database_of(service);
           const std::string broker =
               database->acquire(Database::Purpose::work)->query("SELECT MAX(broker) FROM halfmq_step").text();
           // MySQL lists the prepared transactions of the whole server.
           return std::ranges::any_of(client::PreparedBranches(*database).list(), [&](const client::Xid& xid) {
             return std::to_string(static_cast<std::int64_t>(xid.broker)) == broker;
           });
         });
}

bool CheckoutProcesses::settle() {
  buyer_.reset();
  Admin admin = Admin::connect(shop_.broker).value();
  const auto is_busy = [](const GroupInfo& group) {
    return std::ranges::any_of(group.subscriptions, [](const auto& of) { return of.backlog > 0; });
  };
  return harness::wait_until([&] {
    return admin.open_workflows()->empty() && admin.open_transactions()->empty() &&
           std::ranges::none_of(admin.groups().value(), is_busy) && !has_prepared_transactions();
  });
}

}  // namespace halfmq::bench
