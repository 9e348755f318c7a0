#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "broker/protocols/held_output.hpp"
#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/codec/records.hpp"
#include "broker/protocols/rocketmq/common/clients.hpp"
#include "broker/protocols/rocketmq/common/content_reads.hpp"

namespace halfmq::broker::rocketmq {

// A response, and the messages whose records are its body.
struct Answer {
  Response response;
  std::vector<Listing> messages;
  // Set only for a consumer. Called for each message that is left out because it is damaged.
  std::function<void(Address)> withhold;
  Status if_all_withheld = Status::nothing_matched;
};

// Encodes what one connection is sent, and reads the messages in it from the log. Clients take responses in any order.
// Damaged content is never sent.
class Replies {
 public:
  static constexpr std::size_t kMaxCalls = 4096;

  // `changed` is called whenever the output has grown, or catch_up() has something to wait for.
  Replies(HeldOutput& output, Bodies& bodies, HostAddress broker, std::function<void()> changed)
      : output_(output), reads_(bodies), broker_(std::move(broker)), changed_(std::move(changed)) {}

  [[nodiscard]] const HostAddress& broker() const { return broker_; }
  [[nodiscard]] std::size_t bytes_being_read() const { return reads_.bytes(); }
  // Sends the replies whose messages have been read from the log. True if others still wait.
  [[nodiscard]] bool catch_up() { return reads_.catch_up(); }

  void answer(const Envelope& envelope, Answer answer);
  void answer(const Envelope& envelope, const Response& response);
  // Sends the response without waiting for the log to be durable, so the response must promise nothing.
  void answer_at_once(const Envelope& envelope, const Response& response);
  // Returns a function that answers the request, unless this has been destroyed by then.
  [[nodiscard]] std::function<void(Response)> answer_later(const Envelope& envelope);

  // Sends the client a one-way request.
  void tell(Code code, const Fields& fields, std::string_view body = {});
  // Sends the client a transaction check, unless the half message is damaged.
  void check(Listing half, std::string_view client_id);

  // Sends the client a two-way request. Once kMaxCalls are unanswered, the oldest fails.
  void call(ClientCall call);
  void take_response(Request response);
  void fail_calls(const std::string& reason);

 private:
  // Receives the records of the intact messages and, if one was damaged, a description of the damage.
  using Then = std::function<void(const Records&, const std::string& damage)>;

  void fetch(std::vector<Listing> messages, std::function<void(Address)> withhold, Then then);
  void send_with_record(std::int32_t id, Code code, Fields fields, Listing message);
  void end_call(std::int32_t id, Response response);

  HeldOutput& output_;
  ContentReads reads_;
  HostAddress broker_;
  std::function<void()> changed_;
  std::map<std::int32_t, std::function<void(Response)>> calls_;
  std::int32_t last_call_ = 0;
  std::shared_ptr<Replies*> self_;  // Made on first use, since this can be moved before that.
};

}  // namespace halfmq::broker::rocketmq
