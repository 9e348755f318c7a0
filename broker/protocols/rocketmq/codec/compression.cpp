#include "broker/protocols/rocketmq/codec/compression.hpp"

#include <fmt/core.h>
#include <lz4frame.h>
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
  uLongf size = out.size();
  const int result =
      ::uncompress(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(in.data()), in.size());
  return result == Z_OK ? Size(size) : std::nullopt;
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

}  // namespace

std::string expand(std::string_view body, std::uint32_t system_flags) {
  if ((system_flags & kCompressed) == 0) return std::string(body);
  // Left uninitialised, so that only the pages which are written cost anything.
  const auto room = std::make_unique_for_overwrite<std::array<char, wire::kMaxBodyBytes>>();
  const std::uint32_t algorithm = system_flags & kAlgorithmMask;
  auto* expand_with = expand_zlib;
  if (algorithm == kLz4) expand_with = expand_lz4;
  if (algorithm == kZstd) expand_with = expand_zstd;
  if (const Size size = expand_with(body, *room)) return {room->data(), *size};
  throw RemotingError(
      Status::illegal_message,
      fmt::format("the compressed body is corrupt, or expands to more than {} bytes", wire::kMaxBodyBytes));
}

}  // namespace halfmq::broker::rocketmq
