// Converts between gRPC's messages and the core's. It does no I/O and keeps no state.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "broker/core/lease/lease_pool.hpp"
#include "broker/protocols/rocketmq/codec/incoming.hpp"
#include "broker/protocols/rocketmq/codec/listing.hpp"
#include "broker/protocols/rocketmq/grpc/messaging.pb.h"

namespace halfmq::broker::rocketmq::grpc {

// Thrown to answer the current call with this code and reason.
class CallError : public std::runtime_error {
 public:
  CallError(messaging::Code code, const std::string& reason) : std::runtime_error(reason), code_(code) {}
  explicit CallError(const Refusal& refusal);

  [[nodiscard]] messaging::Code code() const { return code_; }
  void copy_to(messaging::Status& status) const;

 private:
  messaging::Code code_;
};

// A response of that type whose status is OK.
template <class Response>
[[nodiscard]] Response success() {
  Response response;
  response.mutable_status()->set_code(messaging::OK);
  response.mutable_status()->set_message("OK");
  return response;
}

// For a timestamp, the duration is that since 1970.
[[nodiscard]] Duration duration_of(const messaging::Time& time);
void set_time(messaging::Time& time, Duration duration);
// Reads the header grpc-timeout. Nothing if it is absent or wrong.
[[nodiscard]] std::optional<Duration> timeout_in(std::string_view header);

struct Credentials {
  std::string_view user;
  std::string signature;  // In Base64.
};
// Reads the header authorization. What is absent or wrong is empty.
[[nodiscard]] Credentials credentials_in(std::string_view header);

// What a consumer gives back to name a delivery. decode() throws a CallError.
struct ReceiptHandle {
  Receipt receipt;
  bool is_renewed = false;  // It is a push consumer's.

  [[nodiscard]] static ReceiptHandle decode(const std::string& text);
  [[nodiscard]] std::string encode() const;
};

// Both throw a CallError. read_send() takes the bodies out of the request.
[[nodiscard]] Incoming read_send(messaging::SendMessage& request, const HostAddress& sender);
[[nodiscard]] record::Terms read_filter(const messaging::Filter& filter);

// Fills in all of a stored message but its topic and its lease.
void describe(const Listing& listing, std::string_view encoded_content, const HostAddress& broker,
              messaging::Message& message);

}  // namespace halfmq::broker::rocketmq::grpc
