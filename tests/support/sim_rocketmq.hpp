// A RocketMQ client of a SimBroker. It encodes and decodes the wire format independently of the broker's code.
#pragma once

#include <map>

#include "tests/support/sim_clients.hpp"

namespace halfmq::test {

using Named = std::map<std::string, std::string>;

struct WireRecord {
  std::string topic;
  std::string body;
  std::int64_t queue = 0;
  std::int64_t offset = 0;
  std::int64_t address = 0;
  std::int64_t reconsumed = 0;
  Named properties;
};

struct WireFrame {
  int code = 0;
  std::string remark;
  int id = 0;
  Named fields;
  std::string body;

  [[nodiscard]] std::int64_t number(const std::string& name) const { return std::stoll(fields.at(name)); }
  [[nodiscard]] std::vector<WireRecord> records() const;
  [[nodiscard]] Strings bodies() const;
  // The message's address in a send's reply, or in a check.
  [[nodiscard]] std::int64_t address() const;
};

// The statuses that tests expect.
enum : std::uint8_t {
  kOk = 0,
  kError = 1,
  kUnsupported = 3,
  kIllegal = 13,
  kUnavailable = 14,
  kForbidden = 16,
  kNoTopic = 17,
  kNothingNew = 19,
  kNothingMatched = 20,
  kMoved = 21,
  kNotFound = 22,
  kNoSubscription = 24,
  kLeaseLost = 208,
  kNothingPopped = 210
};

enum class Ending : std::uint8_t { unknown = 0, commit = 8, roll_back = 12 };

struct WireRole {
  std::string filter = "*";
  std::string type = "TAG";
  std::string style = "CONSUME_PASSIVELY";
  std::string model = "CLUSTERING";
  std::string start = "CONSUME_FROM_LAST_OFFSET";
  std::int64_t version = 1;  // The subscription's version.
};

[[nodiscard]] std::string big_endian(std::uint64_t value, std::size_t bytes);
[[nodiscard]] std::string wire_properties(const Named& properties);

// Unless a call says otherwise, it produces in the group "shop", consumes in "stock", and uses queue 0 of "orders".
class SimRocketMq final : public SimLink {
 public:
  static constexpr auto kRetries = "%RETRY%stock";

  explicit SimRocketMq(SimBroker& broker, std::string id = "client", std::string language = "JAVA");
  void reconnect(broker::Caller caller = {});

  // Returns the request's number. The broker does not run.
  int post(int code, const Named& fields, const std::string& body = "", bool one_way = false);
  [[nodiscard]] const WireFrame* answer_to(int request) const;
  WireFrame call(int code, const Named& fields, const std::string& body = "");

  [[nodiscard]] Named send_fields(const Named& properties, const Named& more = {}) const;
  WireFrame send(const std::string& body, const Named& properties = {}, const Named& more = {});
  void send_all(const Strings& bodies);
  // Sends a half message, and returns its address.
  std::int64_t half(const std::string& body, const std::string& id, const Named& more = {});
  int end(std::int64_t address, const std::string& id, Ending ending, bool checked = false);

  void produce(const std::string& group = "shop");
  [[nodiscard]] std::string consumer_heartbeat(const WireRole& role, const std::string& group,
                                               const std::string& topic) const;
  void join(const WireRole& role = {});
  [[nodiscard]] Named pull_fields(std::int64_t offset, const Named& more = {}) const;
  WireFrame pull(std::int64_t offset, const Named& more = {}) { return call(11, pull_fields(offset, more)); }
  // Posts a pull that the broker may park as a long poll.
  int post_pull(std::int64_t offset, const Named& more = {});
  std::int64_t offset(const std::string& topic = "orders");
  int commit(std::int64_t offset, const std::string& topic = "orders");
  // Commits as Java's consumers do, with no answer.
  void report(std::int64_t offset, int queue = 0);
  // Asks for the queue's lock, and returns whether it was granted. Code 42 releases the lock instead.
  bool lock(int code = 41);
  [[nodiscard]] static Named send_back_fields(const WireRecord& record, int level = 1, int retries = 16);
  int send_back(const WireRecord& record, int level = 1, int retries = 16) {
    return call(36, send_back_fields(record, level, retries)).code;
  }
  // Pulls from the retry queue, at the group's offset in it.
  WireFrame pull_retries() { return pull(offset(kRetries), {{"topic", kRetries}}); }

  // The broker's requests with that code, since the last call.
  std::vector<WireFrame> take_requests(int code);
  // Answers a two-way request of the broker's.
  void respond(const WireFrame& request, int code, const std::string& body = "");
  // Like take_requests(), but the broker does not run first.
  std::vector<WireFrame> take_arrived_requests(int code);

 private:
  void take_frame(std::string_view frame) override;

  std::string id_;
  std::string language_;
  int last_request_ = 0;
  std::map<int, WireFrame> answers_;
  std::vector<WireFrame> requests_;
};

// The backlog of the group that a SimRocketMq consumes in.
inline std::uint64_t backlog_of_stock(SimBroker& sim) {
  return SimOperator(sim).group("stock").subscriptions(0).backlog();
}

}  // namespace halfmq::test
