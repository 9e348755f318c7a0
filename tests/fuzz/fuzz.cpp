// libFuzzer targets for the parsers of native frames, RocketMQ's two protocols, SQL92 and log segments. FUZZ_TARGET
// chooses one.
//
// Each wraps its input just enough to get past lengths and checksums. Any exception that would end the broker is a
// find.
#include <boost/json/serialize.hpp>
#include <cstdlib>
#include <ranges>

#include "broker/core/retention/segment_scan.hpp"
#include "broker/protocols/native/session.hpp"
#include "broker/protocols/rocketmq/codec/bytes.hpp"
#include "broker/protocols/rocketmq/grpc/session.hpp"
#include "broker/protocols/rocketmq/remoting/session.hpp"
#include "storage/log/survey.hpp"
#include "tests/support/sim_disk.hpp"

namespace halfmq::test {
namespace {

using broker::rocketmq::put;
using broker::rocketmq::put_sized;

class FuzzedBroker final : public broker::Host {
 public:
  [[nodiscard]] broker::Time wall_time() const override { return broker::time_at(1'900'000'000'000) + elapsed_; }
  [[nodiscard]] broker::Duration elapsed() const override { return elapsed_; }
  std::uint64_t random() override { return 0; }
  void warn(const std::string&) override {}

  FuzzedBroker() { engine.advance(); }

  void feed(broker::Protocol& session, std::string_view bytes) {
    for (bool active = true; active;) {
      active = !bytes.empty() && session.wants_input();
      if (active) {
        const auto space = session.input_space();
        const std::size_t count = bytes.copy(space.data(), space.size());
        session.received(count);
        bytes.remove_prefix(count);
      }
      session.poll();
      while (session.has_output()) session.sent(session.next_output().front().size());
      engine.advance();
      while (worker_.step()) active = true;
    }
    elapsed_ += std::chrono::seconds(3);
  }

  SimDisk disk;

 private:
  SimWorker worker_;
  broker::Duration elapsed_{};

 public:
  broker::Engine engine{
      {disk, disk}, {worker_, worker_, worker_}, *this, {.log = {.segment_bytes = 1024, .cache_bytes = 0}}};
};

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

std::string framed(std::string_view bytes) {
  std::string frame;
  put_sized<std::uint32_t>(frame, bytes);
  return frame;
}

// Greets as a producer, and stores a message.
std::string opening_frames(broker::Core& core) {
  const broker::TxnId id{core.produce().publisher.register_instance({}), 1};
  wire::Request request;
  request.set_call(1);
  request.mutable_hello()->set_protocol_version(wire::kProtocolVersion);
  const std::string frames = framed(request.SerializeAsString());
  id.copy_to(*request.mutable_send()->mutable_id());
  request.mutable_send()->add_messages()->set_topic("t");
  return frames + framed(request.SerializeAsString());
}

void fuzz_native(std::string_view input) {
  FuzzedBroker broker;
  const auto session = std::make_shared<broker::Session>(broker.engine, halfmq::broker::Caller(), [] {});
  broker.feed(*session, opening_frames(broker.engine.core()));
  for (const auto part : split(input, '\xff')) broker.feed(*session, framed("\x08\x01" + std::string(part)));
  broker.feed(*session, input);
  session->disconnected();
}

// A code, and then by turns a field's number and its value; the last part is the body.
std::string remoting_request(std::string_view input) {
  static constexpr std::array kCodes{10,  11,  12,  14,  15,  17,  29,  33,  34,  35,     36,     37,    38,  41,
                                     105, 200, 202, 207, 208, 215, 222, 320, 21,  28,     32,     46,    223, 303,
                                     307, 309, 314, 315, 317, 321, 324, 370, 400, 200050, 200051, 200053};
  static constexpr std::array kNames{"topic",
                                     "queueId",
                                     "consumerGroup",
                                     "queueOffset",
                                     "sysFlag",
                                     "properties",
                                     "commitOffset",
                                     "offset",
                                     "group",
                                     "delayLevel",
                                     "commitLogOffset",
                                     "commitOrRollback",
                                     "timestamp",
                                     "key",
                                     "subscription",
                                     "producerGroup",
                                     "suspendTimeoutMillis",
                                     "readQueueNums",
                                     "writeQueueNums",
                                     "isForce",
                                     "expressionType",
                                     "exp",
                                     "expType",
                                     "extraInfo",
                                     "invisibleTime",
                                     "maxMsgNums",
                                     "recallHandle",
                                     "msgId",
                                     "statsName",
                                     "statsKey",
                                     "srcGroup",
                                     "destGroup",
                                     "index",
                                     "count",
                                     "clientId"};
  const auto parts = split(input.substr(1), '\xfe');
  boost::json::object fields;
  for (const char* name : kNames) fields[name] = "0";
  for (const auto part : parts) {
    if (!part.empty()) fields[kNames.at(static_cast<unsigned char>(part[0]) % kNames.size())] = part.substr(1);
  }
  const int code = kCodes.at(static_cast<unsigned char>(input[0]) % kCodes.size());
  const std::string header = boost::json::serialize(boost::json::object{{"code", code}, {"extFields", fields}});
  return framed(framed(header).append(parts.empty() ? "" : parts.back()));
}

void fuzz_rocketmq(std::string_view input) {
  FuzzedBroker broker;
  broker::rocketmq::Gateway gateway(broker.engine.core());
  const auto session = std::make_shared<broker::rocketmq::Session>(broker.engine, gateway, halfmq::broker::Caller(),
                                                                   broker::rocketmq::HostAddress{},
                                                                   broker::rocketmq::HostAddress{}, [] {});
  for (const auto part : split(input, '\xff')) {
    if (!part.empty()) broker.feed(*session, remoting_request(part));
  }
  broker.feed(*session, input.starts_with('{') ? framed(framed(input)) : framed(input));
  session->disconnected();
}

std::string http2_frame(std::uint8_t type, std::uint8_t flags, std::uint32_t stream, std::string_view payload) {
  std::string frame;
  put<std::uint32_t>(frame, payload.size() << 8U | type);
  put<std::uint8_t>(frame, flags);
  put<std::uint32_t>(frame, stream);
  return frame.append(payload);
}

// The first byte chooses a call, and whether it ends or is reset. The rest is merged into a request that makes sense.
std::string grpc_call(std::uint32_t stream, std::string_view input) {
  using namespace std::string_view_literals;
  static constexpr auto kCalls = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"QueryRoute", "\x0a\x03\x12\x01t"},
       {"QueryAssignment", "\x0a\x03\x12\x01t"},
       {"Heartbeat", ""},
       {"NotifyClientTermination", ""},
       {"Telemetry", "\x12\x09\x08\x01\x2a\x05\x0a\x03\x12\x01t"},
       {"SendMessage", "\x0a\x0a\x0a\x03\x12\x01t\x1a\x03\x1a\x01i"},
       {"SendMessage", "\x0a\x0c\x0a\x03\x12\x01t\x1a\x05\x1a\x01i\x30\x04"},
       {"SendMessage", ""},
       {"EndTransaction", "\x0a\x03\x12\x01t\x12\x01i\x20\x01"},
       {"RecallMessage", "\x0a\x03\x12\x01t"},
       {"ReceiveMessage", "\x0a\x03\x12\x01g\x12\x05\x0a\x03\x12\x01t\x2a\x02\x08\x01"},
       {"ReceiveMessage", "\x0a\x03\x12\x01g\x12\x05\x0a\x03\x12\x01t\x30\x01"},
       {"AckMessage", "\x0a\x03\x12\x01g\x12\x03\x12\x01t"},
       {"ChangeInvisibleDuration", "\x0a\x03\x12\x01g\x12\x03\x12\x01t"},
       {"ForwardMessageToDeadLetterQueue", "\x0a\x03\x12\x01g\x12\x03\x12\x01t"},
       {"PullMessage", ""}});
  enum : std::uint8_t { kData = 0, kHeaders = 1, kReset = 3, kEndStream = 1, kEndHeaders = 4 };
  const auto choice = static_cast<unsigned char>(input[0]);
  const auto& [method, request] = kCalls.at(choice % kCalls.size());

  std::string headers = "\x83\x86\x01\x01h\x04";  // POST, http and an authority; the path follows.
  put_sized<std::uint8_t>(headers, "/apache.rocketmq.v2.MessagingService/" + std::string(method));
  headers += '\0';
  put_sized<std::uint8_t>(headers, "x-mq-client-id");
  put_sized<std::uint8_t>(headers, (choice & 0x10U) != 0 ? "one" : "other");
  const std::string message = '\0' + framed(std::string(request).append(input.substr(1)));
  return http2_frame(kHeaders, kEndHeaders, stream, headers) +
         http2_frame(kData, (choice & 0x20U) != 0 ? 0 : kEndStream, stream, message) +
         (choice >= 0xc0 ? http2_frame(kReset, 0, stream, "\0\0\0\x08"sv) : "");
}

void fuzz_grpc(std::string_view input) {
  FuzzedBroker broker;
  broker::rocketmq::Gateway gateway(broker.engine.core());
  const auto session = std::make_shared<broker::rocketmq::grpc::Session>(
      broker.engine, gateway, halfmq::broker::Caller(), broker::rocketmq::HostAddress{},
      broker::rocketmq::HostAddress{}, [] {});
  broker.feed(*session, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2_frame(4, 0, 0, "") + grpc_call(1, "\x05"));
  if (broker.engine.core().state().topics().find("t") == nullptr) throw std::logic_error("the opening call is wrong");
  for (std::uint32_t stream = 1; const auto part : split(input, '\xff')) {
    if (!part.empty()) broker.feed(*session, grpc_call(stream += 2, part));
  }
  broker.feed(*session, input);
  session->disconnected();
  broker.engine.advance();
}

// Bytes from 128 on stand for the language's words, so that more inputs parse.
void fuzz_selector(std::string_view input) {
  static constexpr std::array kWords{
      "AND", "OR",  "NOT", "IS", "NULL", "IN", "BETWEEN", "CONTAINS", "STARTSWITH", "ENDSWITH", "TRUE", "n", "x",
      "t",   "'a'", "1.5", "7",  "=",    "<>", "<=",      ">",        "(",          ")",        ",",    "-"};
  std::string text;
  for (const char byte : input)
    text += byte >= 0 ? std::string(1, byte)
                      : std::string(" ") + kWords.at(static_cast<unsigned char>(byte) % kWords.size()) + " ";
  try {
    std::ignore =
        broker::selects(broker::parse_selector(text), {{"n", "-9223372036854775808"}, {"x", "1.5"}, {"t", "a"}});
  } catch (const broker::Refusal&) {  // NOLINT(bugprone-empty-catch): the right answer.
  }
}

// A real segment, then the input as a signed batch, and then with some of its bytes changed or cut off.
void fuzz_segment(std::string_view input) {
  FuzzedBroker broker;
  const auto session = std::make_shared<broker::Session>(broker.engine, halfmq::broker::Caller(), [] {});
  broker.feed(*session, opening_frames(broker.engine.core()));
  const std::string name = broker.disk.segments().at(0);
  std::string bytes = broker.disk.contents(name);
  storage::BatchHeader header{
      .record_bytes = static_cast<std::uint32_t>(input.size()), .position = bytes.size(), .durable_to = bytes.size()};
  const std::array parts{bytes_of(header, storage::kFormatVersion), input, storage::padding_after(input.size())};
  header.checksum = storage::batch_checksum(parts, storage::load<storage::SegmentHeader>(bytes).salt);
  for (const std::string_view part : parts) bytes += part;

  for (int round = 0; round < 2; ++round) {
    broker.disk.overwrite(name, bytes);
    broker::SegmentScan scan;
    const auto note = [&](storage::Position position, std::string_view record) { scan.add(position, record); };
    try {
      std::ignore = storage::survey_log(broker.disk, note);
      std::ignore = storage::recover_log(broker.disk, {},
                                         [&](const storage::Batch& batch, bool) { for_each_record(batch, note); });
    } catch (const storage::LogDamaged&) {  // NOLINT(bugprone-empty-catch): the right answer.
    }
    if (input.size() < 3 || bytes.empty()) return;
    const std::size_t at = storage::load<std::uint16_t>(input) % bytes.size();
    input[2] == 0 ? bytes.resize(at) : void(bytes[at] = input[2]);
  }
}

}  // namespace
}  // namespace halfmq::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace halfmq::test;
  static const auto target = [] {
    const std::map<std::string, void (*)(std::string_view)> all{{"native", fuzz_native},
                                                                {"rocketmq", fuzz_rocketmq},
                                                                {"grpc", fuzz_grpc},
                                                                {"selector", fuzz_selector},
                                                                {"segment", fuzz_segment}};
    const char* name = std::getenv("FUZZ_TARGET");
    return all.at(name != nullptr ? name : "native");
  }();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
