// Reads and writes big-endian integers and length-prefixed strings.
#pragma once

#include <boost/endian/conversion.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace halfmq::broker::rocketmq {

template <class Integer, class Value>
void put(std::string& out, Value value) {
  const Integer big = boost::endian::native_to_big(static_cast<Integer>(value));
  out.append(reinterpret_cast<const char*>(&big), sizeof big);
}

template <class Length>
void put_sized(std::string& out, std::string_view text) {
  put<Length>(out, text.size());
  out += text;
}

class Truncated : public std::runtime_error {
 public:
  Truncated() : std::runtime_error("a length reaches past the end") {}
};

// Reads from the front of a buffer that it does not own. Every read may throw Truncated.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(std::size_t bytes) {
    if (bytes > rest_.size()) throw Truncated();
    return std::exchange(rest_, rest_.substr(bytes)).substr(0, bytes);
  }

  template <class Integer>
  Integer get() {
    const auto* bytes = reinterpret_cast<const unsigned char*>(take(sizeof(Integer)).data());
    return boost::endian::endian_load<Integer, sizeof(Integer), boost::endian::order::big>(bytes);
  }

  template <class Length>
  std::string_view sized() {
    return take(get<Length>());
  }

 private:
  std::string_view rest_;
};

}  // namespace halfmq::broker::rocketmq
