#include "storage/fs/position.hpp"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>

namespace halfmq::storage {

std::uint32_t crc32c(std::string_view bytes, std::uint32_t seed) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): ISA-L only reads through its non-const parameter.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~seed);
}

std::uint64_t crc64(std::string_view bytes, std::uint64_t seed) {
  return crc64_ecma_refl(seed, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace halfmq::storage
