#include <unistd.h>

#include <boost/json/serialize.hpp>
#include <csignal>

#include "cli/describe.hpp"
#include "cli/flags/flags.hpp"
#include "cli/line_writer.hpp"
#include "halfmq/producer.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr std::uint32_t kCredit = 1024;
// With these, even messages with the largest bodies and attributes fit one batch.
constexpr std::uint64_t kMessagesAtOnce = 128;
constexpr std::size_t kBytesAtOnce = std::size_t{1} << 20U;
constexpr milliseconds kSignalLatency{100};

volatile std::sig_atomic_t interrupted = 0;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// The first signal ends the command cleanly; a second one kills it.
void stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

json::object describe(const ReceivedMessage& message) {
  json::object object{
      {"id", to_string(message.id)}, {"attempt", message.attempt}, {"visible_at", to_json(message.visible_at)}};
  add_fields(object, message);
  if (message.failure) add_fields(object["failure"].emplace_object(), *message.failure);
  return object;
}

// Sends the messages on and acknowledges them, in one batch. If it is refused, they come again.
bool forward(Producer& producer, const std::string& topic, std::vector<Delivery>& deliveries) {
  Batch batch = producer.batch();
  for (Delivery& delivery : deliveries) {
    Message message = delivery.message();  // NOLINT(cppcoreguidelines-slicing): it leaves out the old id.
    message.topic = topic;
    batch.send(std::move(message));
    batch.acknowledge(std::move(delivery));
  }
  deliveries.clear();
  const auto committed = batch.commit();
  if (!committed && committed.error().code != ErrorCode::lease_lost) throw Exception(committed.error());
  return committed.ok();
}

std::string line_of(const Globals& globals, const ReceivedMessage& message) {
  static const bool terminal = ::isatty(STDOUT_FILENO) != 0;
  if (globals.json) return json::serialize(describe(message)) + '\n';
  return (terminal ? wire::printable(message.body) : message.body) + '\n';
}

ConsumerOptions options_of(const Globals& globals, const ConsumeArguments& arguments) {
  ConsumerOptions options = arguments.options;
  options.connection = globals.connection;
  options.credit = arguments.count > 0 ? std::min(arguments.count, kCredit) : kCredit;
  for (const std::string& topic : arguments.topics)
    options.topics.emplace_back(topic, arguments.tags).selector = arguments.selector;
  return options;
}

std::optional<Producer> forwarder_of(const Globals& globals, const ConsumeArguments& arguments) {
  if (arguments.forward_to.empty()) return std::nullopt;
  if (std::ranges::count(arguments.topics, arguments.forward_to) > 0) {
    throw flags::BadUsage("forwarding a topic to itself would never end");
  }
  // Fails early on a bad topic name, which would otherwise use up every message's attempts.
  connect_admin(globals).create_topic(arguments.forward_to).value();
  return Producer::connect({.connection = globals.connection}).value();
}

}  // namespace

void peek_topic(const Globals& globals, const std::string& name, const PeekOptions& options) {
  connect_admin(globals)
      .peek(name, options, [&](const ReceivedMessage& message) { print(line_of(globals, message)); })
      .value();
}

namespace {

std::vector<std::string> lines_of(const Globals& globals, const std::vector<Delivery>& deliveries) {
  std::vector<std::string> lines;
  lines.reserve(deliveries.size());
  for (const Delivery& delivery : deliveries) lines.push_back(line_of(globals, delivery.message()));
  return lines;
}

// Whether no message has come for the idle time. Throws if that is due to an error, such as an unreachable broker.
bool has_idled_out(const ConsumeArguments& arguments, Clock::time_point last_message, const Error& cause) {
  if (arguments.idle <= milliseconds::zero() || Clock::now() - last_message < arguments.idle) return false;
  if (cause.code != ErrorCode::timed_out) throw Exception(cause);
  return true;
}

}  // namespace

void consume(const Globals& globals, const ConsumeArguments& arguments) {
  std::uint64_t wanted = arguments.count > 0 ? arguments.count : UINT64_MAX;
  auto forwarder = forwarder_of(globals, arguments);
  // Declared first: if printing fails, the receiver closes before these could count as failed attempts.
  std::vector<Delivery> deliveries;
  std::size_t bytes = 0;
  auto receiver = Receiver::subscribe(options_of(globals, arguments)).value();
  stop_on_signals();

  auto last_message = Clock::now();
  LineWriter output([] { return interrupted != 0; });
  const auto hand_over = [&] {
    std::vector<std::string> lines = lines_of(globals, deliveries);
    if (forwarder && !forward(*forwarder, arguments.forward_to, deliveries)) lines.clear();
    const bool took_all = output.write(lines, [&](std::size_t index) {
      if (!forwarder) deliveries[index].ack_async();
    });
    wanted = took_all ? wanted - lines.size() : 0;
    if (!took_all) return;  // Dropping the rest before the receiver closes would count as failed attempts.
    deliveries.clear();
    bytes = 0;
    last_message = Clock::now();
  };

  while (wanted > 0 && interrupted == 0) {
    auto delivery = receiver.receive(deliveries.empty() ? kSignalLatency : milliseconds::zero());
    if (delivery) {
      bytes += delivery->message().body.size();
      deliveries.push_back(std::move(delivery).value());
      if (deliveries.size() >= std::min(wanted, kMessagesAtOnce) || bytes >= kBytesAtOnce) hand_over();
    } else if (!deliveries.empty()) {
      hand_over();
    } else if (output.reader_has_gone() || has_idled_out(arguments, last_message, delivery.error())) {
      break;
    }
  }
  if (wanted > 0) hand_over();
  receiver.close().value();
}

}  // namespace halfmq::cli
