#include "broker/protocols/rocketmq/codec/compression.hpp"

#include <fmt/format.h>
#include <lz4frame.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "broker/protocols/rocketmq/codec/command.hpp"
#include "proto/limits.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::uint32_t kCompressed = 0x1;
constexpr std::uint32_t kAlgorithmMask = 0x700;
constexpr std::uint32_t kLz4 = 0x100;
constexpr std::uint32_t kZstd = 0x200;

// Each expand_ function returns the number of bytes written, or nothing if it failed.
using Size = std::optional<std::size_t>;

Size expand_zlib(std::string_view in, std::span<char> out) {
  constexpr int kZlibOrGzip = MAX_WBITS + 32;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(in.data()),
                  .avail_in = static_cast<uInt>(in.size()),
                  .next_out = reinterpret_cast<Bytef*>(out.data()),
                  .avail_out = static_cast<uInt>(out.size())};
  if (inflateInit2(&stream, kZlibOrGzip) != Z_OK) throw std::bad_alloc();
  const int result = ::inflate(&stream, Z_FINISH);
  ::inflateEnd(&stream);
  return result == Z_STREAM_END ? Size(stream.total_out) : std::nullopt;
}

Size expand_zstd(std::string_view in, std::span<char> out) {
  const std::size_t size = ZSTD_decompress(out.data(), out.size(), in.data(), in.size());
  return ZSTD_isError(size) == 0 ? Size(size) : std::nullopt;
}

Size expand_lz4(std::string_view in, std::span<char> out) {
  LZ4F_dctx* created = nullptr;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&created, LZ4F_VERSION)) != 0) throw std::bad_alloc();
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> context(created,
                                                                                     LZ4F_freeDecompressionContext);
  std::size_t size = out.size();
  std::size_t read = in.size();
  const bool whole = LZ4F_decompress(context.get(), out.data(), &size, in.data(), &read, nullptr) == 0;
  return whole && read == in.size() ? Size(size) : std::nullopt;
}

std::optional<std::string> expand_by(Size (*algorithm)(std::string_view, std::span<char>), std::string_view body) {
  // Left uninitialised, so that only the pages which are written cost anything.
  const auto room = std::make_unique_for_overwrite<std::array<char, wire::kMaxBodyBytes>>();
  const Size size = algorithm(body, *room);
  return size ? std::optional(std::string(room->data(), *size)) : std::nullopt;
}

}  // namespace

std::optional<std::string> expand_gzip(std::string_view body) { return expand_by(expand_zlib, body); }

std::string expand(std::string_view body, std::uint32_t system_flags) {
  if ((system_flags & kCompressed) == 0) return std::string(body);
  auto* algorithm = expand_zlib;
  if ((system_flags & kAlgorithmMask) == kLz4) algorithm = expand_lz4;
  if ((system_flags & kAlgorithmMask) == kZstd) algorithm = expand_zstd;
  if (auto expanded = expand_by(algorithm, body)) return std::move(*expanded);
  throw RemotingError(
      Status::illegal_message,
      fmt::format("the compressed body is corrupt, or expands to more than {} bytes", wire::kMaxBodyBytes));
}

}  // namespace halfmq::broker::rocketmq
