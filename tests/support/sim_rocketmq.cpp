#include "tests/support/sim_rocketmq.hpp"

#include <zlib.h>

#include <boost/json.hpp>

#include "broker/protocols/rocketmq/remoting/session.hpp"

namespace halfmq::test {
namespace {

std::int64_t integer_at(std::string_view bytes, std::size_t at, std::size_t size) {
  if (at + size > bytes.size()) throw std::out_of_range("the broker's frame is too short");
  std::uint64_t value = 0;
  for (const char byte : bytes.substr(at, size)) value = value << 8U | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(value);
}

// The text behind a length of `size` bytes at `at`, which is moved past it. As in Java, lengths are signed.
std::string sized_at(std::string_view bytes, std::size_t& at, std::size_t size) {
  const auto length = static_cast<std::size_t>(integer_at(bytes, at, size));
  if (length >> (8 * size - 1) != 0) throw std::out_of_range("a length is negative");
  at += size + length;
  return std::string(bytes.substr(at - length, length));
}

Named overlaid(Named base, const Named& more) {
  for (const auto& [name, value] : more) base[name] = value;
  return base;
}

}  // namespace

std::string big_endian(std::uint64_t value, std::size_t bytes) {
  std::string out;
  while (bytes-- > 0) out += static_cast<char>(value >> (8 * bytes));
  return out;
}

std::string wire_properties(const Named& properties) {
  std::string text;
  for (const auto& [name, value] : properties) text.append(name).append("\x01").append(value).append("\x02");
  return text;
}

std::vector<WireRecord> WireFrame::records() const {
  std::vector<WireRecord> all;
  for (std::string_view rest = body; !rest.empty();) {
    WireRecord& record = all.emplace_back();
    record = {.queue = integer_at(rest, 12, 4),
              .offset = integer_at(rest, 20, 8),
              .address = integer_at(rest, 28, 8),
              .reconsumed = integer_at(rest, 72, 4)};
    std::size_t at = 84;
    record.body = sized_at(rest, at, 4);
    record.topic = sized_at(rest, at, 1);
    std::istringstream properties(sized_at(rest, at, 2));
    for (std::string name; std::getline(properties, name, '\x01');)
      std::getline(properties, record.properties[name], '\x02');
    const auto checksum = ::crc32_z(0, reinterpret_cast<const Bytef*>(record.body.data()), record.body.size());
    REQUIRE(rest.substr(0, 12) ==
            big_endian(at, 4) + big_endian(0xDAA320A7, 4) + big_endian(checksum & 0x7FFFFFFFU, 4));
    rest.remove_prefix(at);
  }
  return all;
}

Strings WireFrame::bodies() const {
  Strings all;
  for (const WireRecord& record : records()) all.push_back(record.body);
  return all;
}

std::int64_t WireFrame::address() const {
  return fields.contains("commitLogOffset") ? number("commitLogOffset")
                                            : std::stoll(fields.at("msgId").substr(16, 16), nullptr, 16);
}

SimRocketMq::SimRocketMq(SimBroker& broker, std::string id, std::string language)
    : SimLink(broker), id_(std::move(id)), language_(std::move(language)) {
  reconnect();
}

void SimRocketMq::reconnect(broker::Caller caller) {
  using broker::rocketmq::HostAddress;
  open([&] {
    return std::make_shared<broker::rocketmq::Session>(sim().engine(), sim().gateway(), std::move(caller),
                                                       HostAddress{"127.0.0.1:9876", 0x7F000001, 9876},
                                                       HostAddress{"127.0.0.1:40000", 0x7F000001, 40000}, on_change());
  });
  requests_.clear();
}

int SimRocketMq::post(int code, const Named& fields, const std::string& body, bool one_way) {
  const std::string header =
      boost::json::serialize(boost::json::object{{"code", code},
                                                 {"language", language_},
                                                 {"version", 409},
                                                 {"opaque", ++last_request_},
                                                 {"flag", one_way ? 2 : 0},
                                                 {"extFields", boost::json::value_from(fields)}});
  write(big_endian(4 + header.size() + body.size(), 4) + big_endian(header.size(), 4) + header + body);
  return last_request_;
}

void SimRocketMq::respond(const WireFrame& request, int code, const std::string& body) {
  const std::string header =
      boost::json::serialize(boost::json::object{{"code", code}, {"opaque", request.id}, {"flag", 1}});
  write(big_endian(4 + header.size() + body.size(), 4) + big_endian(header.size(), 4) + header + body);
  sim().settle();
}

void SimRocketMq::take_frame(std::string_view frame) {
  const auto size = static_cast<std::size_t>(integer_at(frame, 0, 4));
  const boost::json::object header = boost::json::parse(frame.substr(4, size)).as_object();
  Named fields;
  for (const auto& [name, value] : header.at("extFields").as_object()) fields.emplace(name, value.as_string());
  const WireFrame taken{header.at("code").to_number<int>(),
                        header.contains("remark") ? header.at("remark").as_string().c_str() : "",
                        header.at("opaque").to_number<int>(), fields, std::string(frame.substr(4 + size))};
  if (header.at("flag") != 1) return requests_.push_back(taken);
  REQUIRE(answers_.emplace(header.at("opaque").to_number<int>(), taken).second);
}

const WireFrame* SimRocketMq::answer_to(int request) const {
  const auto found = answers_.find(request);
  return found == answers_.end() ? nullptr : &found->second;
}

WireFrame SimRocketMq::call(int code, const Named& fields, const std::string& body) {
  const int request = post(code, fields, body);
  sim().settle();
  if (answer_to(request) == nullptr)
    throw std::logic_error("the broker did not answer request " + std::to_string(code));
  return answers_.extract(request).mapped();
}

Named SimRocketMq::send_fields(const Named& properties, const Named& more) const {
  return overlaid({{"producerGroup", "shop"},
                   {"topic", "orders"},
                   {"defaultTopicQueueNums", "4"},
                   {"queueId", "0"},
                   {"bornTimestamp", std::to_string(broker::unix_ms(sim().now()))},
                   {"maxReconsumeTimes", "0"},
                   {"properties", wire_properties(properties)}},
                  more);
}

WireFrame SimRocketMq::send(const std::string& body, const Named& properties, const Named& more) {
  return call(10, send_fields(properties, more), body);
}

void SimRocketMq::send_all(const Strings& bodies) {
  for (const std::string& body : bodies) REQUIRE(send(body).code == kOk);
}

std::int64_t SimRocketMq::half(const std::string& body, const std::string& id, const Named& more) {
  return send(body, {{"TRAN_MSG", "true"}, {"PGROUP", "shop"}, {"UNIQ_KEY", id}}, more).address();
}

int SimRocketMq::end(std::int64_t address, const std::string& id, Ending ending, bool checked) {
  return call(37, {{"producerGroup", "shop"},
                   {"commitLogOffset", std::to_string(address)},
                   {"msgId", id},
                   {"commitOrRollback", std::to_string(raw(ending))},
                   {"fromTransactionCheck", checked ? "true" : "false"}})
      .code;
}

void SimRocketMq::produce(const std::string& group) {
  REQUIRE(call(34, {}, R"({"clientID":")" + id_ + R"(","producerDataSet":[{"groupName":")" + group + R"("}]})").code ==
          kOk);
}

std::string SimRocketMq::consumer_heartbeat(const WireRole& role, const std::string& group,
                                            const std::string& topic) const {
  using boost::json::array;
  using boost::json::object;
  const object subscription{
      {"topic", topic}, {"subString", role.filter}, {"expressionType", role.type}, {"subVersion", role.version}};
  const object consumer{{"groupName", group},
                        {"consumeType", role.style},
                        {"messageModel", role.model},
                        {"consumeFromWhere", role.start},
                        {"subscriptionDataSet", array(1, subscription)}};
  return boost::json::serialize(object{{"clientID", id_}, {"consumerDataSet", array(1, consumer)}});
}

void SimRocketMq::join(const WireRole& role) {
  REQUIRE(call(34, {}, consumer_heartbeat(role, "stock", "orders")).code == kOk);
}

Named SimRocketMq::pull_fields(std::int64_t offset, const Named& more) const {
  Named fields{{"consumerGroup", "stock"}, {"topic", "orders"},
               {"queueId", "0"},           {"queueOffset", std::to_string(offset)},
               {"maxMsgNums", "32"},       {"suspendTimeoutMillis", "15000"}};
  if (language_ == "GO") fields["expressionType"] = "TAG";  // Whatever its filter is.
  return overlaid(fields, more);
}

int SimRocketMq::post_pull(std::int64_t offset, const Named& more) {
  const int request = post(11, pull_fields(offset, overlaid({{"sysFlag", "2"}}, more)));
  sim().settle();
  return request;
}

std::int64_t SimRocketMq::offset(const std::string& topic) {
  return call(14, {{"consumerGroup", "stock"}, {"topic", topic}, {"queueId", "0"}}).number("offset");
}

int SimRocketMq::commit(std::int64_t offset, const std::string& topic) {
  return call(
             15,
             {{"consumerGroup", "stock"}, {"topic", topic}, {"queueId", "0"}, {"commitOffset", std::to_string(offset)}})
      .code;
}

void SimRocketMq::report(std::int64_t offset, int queue) {
  post(15,
       {{"consumerGroup", "stock"},
        {"topic", "orders"},
        {"queueId", std::to_string(queue)},
        {"commitOffset", std::to_string(offset)}},
       "", true);
  sim().settle();
}

bool SimRocketMq::lock(int code) {
  const std::string body =
      R"({"consumerGroup":"stock","clientId":")" + id_ + R"(","mqSet":[{"topic":"orders","queueId":0}]})";
  return call(code, {}, body).body.find("orders") != std::string::npos;
}

Named SimRocketMq::send_back_fields(const WireRecord& record, int level, int retries) {
  return {{"group", "stock"},
          {"offset", std::to_string(record.address)},
          {"delayLevel", std::to_string(level)},
          {"maxReconsumeTimes", std::to_string(retries)}};
}

std::vector<WireFrame> SimRocketMq::take_requests(int code) {
  sim().settle();
  return take_arrived_requests(code);
}

std::vector<WireFrame> SimRocketMq::take_arrived_requests(int code) {
  std::vector<WireFrame> taken = std::exchange(requests_, {});
  std::erase_if(taken, [&](const WireFrame& request) { return request.code != code; });
  return taken;
}

}  // namespace halfmq::test
