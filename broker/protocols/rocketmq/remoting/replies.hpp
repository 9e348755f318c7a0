#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "broker/core/common/host.hpp"
#include "broker/protocols/held_output.hpp"
#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/codec/records.hpp"

namespace halfmq::broker::rocketmq {

// A response, and the messages whose records are its body.
struct Answer {
  Response response;
  std::vector<Listing> messages;
  // Set only for a pull. Called for each message that is left out because it is damaged.
  std::function<void(Address)> withhold;
};

// Encodes what one connection is sent, and reads the messages in it from the log. Clients take responses in any order.
// Damaged content is never sent.
class Replies {
 public:
  // `changed` is called whenever the output has grown, or catch_up() has something to wait for.
  Replies(HeldOutput& output, Bodies& bodies, HostAddress broker, std::function<void()> changed)
      : output_(output), bodies_(bodies), broker_(std::move(broker)), changed_(std::move(changed)) {}

  [[nodiscard]] const HostAddress& broker() const { return broker_; }
  [[nodiscard]] std::size_t bytes_being_read() const { return reading_bytes_; }
  // Sends the replies whose messages have been read from the log. True if others still wait.
  [[nodiscard]] bool catch_up();

  void answer(const Envelope& envelope, Answer answer);
  void answer(const Envelope& envelope, const Response& response);
  // Sends the response without waiting for the log to be durable, so the response must promise nothing.
  void answer_at_once(const Envelope& envelope, const Response& response);

  // Sends the client a one-way request.
  void tell(Code code, const Fields& fields, std::string_view body = {});
  // Sends the client a one-way request whose body is the message's record. Sends nothing if the message is damaged.
  void ask(Code code, Fields fields, Listing message);

 private:
  // Receives the records of the intact messages and, if one was damaged, a description of the damage.
  using Then = std::function<void(const Records&, const std::string& damage)>;
  struct Reading {
    std::vector<Listing> messages;
    std::vector<SharedBody> bodies;
    std::function<void(Address)> withhold;
    Then then;
  };

  void fetch(Reading reading);

  HeldOutput& output_;
  Bodies& bodies_;
  HostAddress broker_;
  std::function<void()> changed_;
  std::deque<Reading> readings_;
  std::size_t reading_bytes_ = 0;
};

}  // namespace halfmq::broker::rocketmq
