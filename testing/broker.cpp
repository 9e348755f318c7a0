#include <csignal>
#include <future>
#include <optional>
#include <thread>

#include "client/connection/channel.hpp"
#include "client/connection/convert.hpp"
#include "client/pause.hpp"
#include "halfmq/testing.hpp"
#include "testing/broker_process.hpp"

namespace halfmq::testing {

struct Broker::State {
  // A process ends with the thread that has started it, and a test's own thread may end too soon.
  void start_on_own_thread(const std::function<void()>& start) {
    std::packaged_task<void()> task(start);
    auto started = task.get_future();
    parent = std::jthread([task = std::move(task)](const std::stop_token& stop) mutable {
      task();
      client::pause(std::chrono::years(100), stop);
    });
    started.get();
  }

  std::jthread parent;
  std::unique_ptr<harness::BrokerProcess> process;
  std::chrono::milliseconds advanced{};
};

Broker::Broker(std::vector<std::string> flags, std::string program) : state_(std::make_unique<State>()) {
  flags.emplace_back("--test-clock=0s");
  state_->start_on_own_thread([&] {
    state_->process = std::make_unique<harness::BrokerProcess>(std::move(flags), std::filesystem::temp_directory_path(),
                                                               std::move(program));
  });
}

Broker::Broker(Broker&& other) noexcept = default;
Broker& Broker::operator=(Broker&& other) noexcept = default;
Broker::~Broker() = default;

ConnectionOptions Broker::connection() const { return {.server = state_->process->address()}; }

void Broker::advance(std::chrono::milliseconds time) {
  client::Channel channel(connection(), {});
  channel.open().value();
  wire::Request request;
  request.set_skip_ms(client::to_wire(time));
  channel.call(request, {.kind = client::CallKind::once}).value();
  state_->advanced += std::max(time, {});
}

void Broker::stop() { state_->process->stop(SIGKILL); }

void Broker::start() {
  stop();
  state_->process->flags().back() = "--test-clock=" + std::to_string(state_->advanced.count()) + "ms";
  state_->start_on_own_thread([this] { state_->process->start(); });
}

}  // namespace halfmq::testing
