#include "bench/rocketmq_wire.hpp"

#include <sys/socket.h>

#include "broker/protocols/rocketmq/codec/bytes.hpp"

namespace halfmq::bench {
namespace {

using broker::rocketmq::put;
using broker::rocketmq::put_sized;

constexpr std::uint32_t kBinaryCodec = 1U << 24U;
constexpr std::uint32_t kOneWay = 2;
constexpr int kClientVersion = 479;
constexpr std::size_t kFixedHeaderBytes = 21;

}  // namespace

RocketWire::RocketWire(const std::string& address) : socket_(address) {
  const timeval patience{.tv_sec = 120, .tv_usec = 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    ::setsockopt(socket_.descriptor(), SOL_SOCKET, option, &patience, sizeof patience);
}

void RocketWire::add(Code code, std::optional<std::uint32_t> id, Fields fields, std::string_view body) {
  std::size_t field_bytes = 0;
  for (const auto& [name, value] : fields) field_bytes += 2 + name.size() + 4 + value.size();
  const std::lock_guard lock(mutex_);
  put<std::uint32_t>(output_, 4 + kFixedHeaderBytes + field_bytes + body.size());
  put<std::uint32_t>(output_, kBinaryCodec | (kFixedHeaderBytes + field_bytes));
  put<std::int16_t>(output_, code);
  put<std::uint8_t>(output_, 0);  // The language.
  put<std::int16_t>(output_, kClientVersion);
  put<std::uint32_t>(output_, id.value_or(0));
  put<std::uint32_t>(output_, id ? 0 : kOneWay);
  put_sized<std::uint32_t>(output_, "");  // The remark.
  put<std::uint32_t>(output_, field_bytes);
  for (const auto& [name, value] : fields) {
    put_sized<std::uint16_t>(output_, name);
    put_sized<std::uint32_t>(output_, value);
  }
  output_ += body;
}

void RocketWire::flush() {
  const std::lock_guard lock(mutex_);
  if (!output_.empty()) socket_.write(output_);
  output_.clear();
}

bool RocketWire::pump(const std::function<void(const Frame&)>& take) {
  const auto space = input_.space();
  const auto bytes = ::recv(socket_.descriptor(), space.data(), space.size(), 0);
  if (bytes <= 0) return bytes < 0 && errno == EINTR;
  input_.filled(static_cast<std::size_t>(bytes));
  for (; const auto frame = input_.front(); input_.pop()) {
    if (const Frame decoded = broker::rocketmq::decode_request(*frame); decoded.is_response) take(decoded);
  }
  return true;
}

void RocketWire::close() const { ::shutdown(socket_.descriptor(), SHUT_RDWR); }

RocketWire::Frame RocketWire::call(Code code, Fields fields) {
  add(code, 0, fields);
  flush();
  std::optional<Frame> answer;
  while (!answer) {
    if (!pump([&](const Frame& frame) { answer = frame; })) throw std::runtime_error("the broker has hung up");
  }
  if (answer->code != Code{})
    throw std::runtime_error("the broker answers with status " + std::to_string(static_cast<int>(answer->code)));
  return *answer;
}

}  // namespace halfmq::bench
