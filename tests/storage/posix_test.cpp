#include <unistd.h>

#include "storage/fs/posix_directory.hpp"
#include "tests/support/catch.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("a file system that reports no size does not count as full") {
  REQUIRE(std::filesystem::space("/proc/self").capacity == 0);
  CHECK(storage::PosixDirectory("/proc/self").free_bytes() > std::uint64_t{1} << 40U);
}

TEST_CASE("a real file holds what was appended, across blocks, room that was made, and reopening") {
  const std::filesystem::path path = "/var/tmp/halfmq-append-" + std::to_string(::getpid());
  storage::PosixDirectory directory(path);
  auto file = directory.create("file");
  std::string expected;
  unsigned turn = 0;
  for (const std::size_t size : {1U, 4094U, 1U, 4096U, 4097U, 7U, (1U << 20U) - 8, 1U << 20U, (3U << 20U) + 5, 3U}) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(1 + ++turn % 251);
    file->append(expected.size(),
                 std::array{std::string_view(bytes).substr(0, size / 3), std::string_view(bytes).substr(size / 3)});
    expected += bytes;
    file->make_room(expected.size(), 20'000,
                    size % 2 == 0 ? storage::File::Room::allocated : storage::File::Room::written);
    if (size % 3 == 1) file = directory.open("file");

    const std::string stored = directory.open("file")->read(0, file->size());
    CHECK(stored.starts_with(expected));
    CHECK(stored.find_first_not_of('\0', expected.size()) == std::string::npos);
  }
  std::filesystem::remove_all(path);
}

}  // namespace
}  // namespace halfmq::test
