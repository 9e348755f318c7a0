// A frame of the remoting protocol, after its length:
//
//   | codec: 8 | header length: 24 | header, as JSON or binary | body |
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "broker/protocols/rocketmq/codec/codes.hpp"

namespace halfmq::broker::rocketmq {

// Thrown to answer the current request with this status and reason.
class RemotingError : public std::runtime_error {
 public:
  RemotingError(Status status, const std::string& reason) : std::runtime_error(reason), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

// Nothing unless all of `text` is a decimal integer.
[[nodiscard]] std::optional<std::int64_t> parse_integer(std::string_view text);

// The name of a client's language, or "OTHER" if some version of RocketMQ's tools would not know it.
[[nodiscard]] std::string_view language_named(std::string_view name);

// A header's named values, all of them text. The readers throw a RemotingError that names the field.
struct Fields {
  std::vector<std::pair<std::string, std::string>> all;

  [[nodiscard]] const std::string* find(std::string_view name) const;
  [[nodiscard]] const std::string& text(std::string_view name) const;
  [[nodiscard]] std::string text_or_empty(std::string_view name) const;
  [[nodiscard]] std::int64_t number(std::string_view name) const;
  [[nodiscard]] std::int64_t number(std::string_view name, std::int64_t fallback) const;
  // For a line of the log.
  [[nodiscard]] std::string quoted(std::string_view name) const;
  [[nodiscard]] bool is_true(std::string_view name) const { return text_or_empty(name) == "true"; }
};

// The parts of a request's header that are needed to answer it.
struct Envelope {
  std::int32_t id = 0;
  bool binary = false;
  bool one_way = false;
};

struct Request {
  Code code{};
  Envelope envelope;
  bool is_response = false;
  std::string_view language = "OTHER";
  std::int32_t version = 0;
  std::string remark;
  Fields fields;
  std::string body;

  [[nodiscard]] bool is_from_go() const { return language == "GO"; }
};

struct Response {
  Status status = Status::ok;
  std::string remark;
  Fields fields;
  std::string body;
};

// Throws wire::MalformedFrame.
[[nodiscard]] Request decode_request(std::string_view frame);

// Each appends a frame, with its length. A request to a client is one-way if its `id` is zero.
// The caller is to append `more_bytes` to the body.
void append_response(std::string& out, const Envelope& envelope, const Response& response, std::size_t more_bytes = 0);
void append_request(std::string& out, std::int32_t id, Code code, const Fields& fields, std::string_view body = {},
                    std::size_t more_bytes = 0);

}  // namespace halfmq::broker::rocketmq
