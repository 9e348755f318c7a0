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
  // Only a pull has this. It is told of each message that is left out because it is damaged.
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
  // Sends what has been waiting for messages that have now been read. True if more long_polls.
  [[nodiscard]] bool catch_up();

  void answer(const Envelope& envelope, Answer answer);
  void answer(const Envelope& envelope, const Response& response);
  // It does not wait for the disk, so it must promise nothing.
  void answer_at_once(const Envelope& envelope, const Response& response);

  void tell(Code code, const Fields& fields, std::string_view body = {});
  void ask(Code code, Fields fields, Listing message);

 private:
  // Is given the records of the intact messages, and what is wrong with another.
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
