#include "storage/log/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "storage/log/format.hpp"

namespace halfmq::storage {
namespace {

constexpr std::size_t kGapWorthReading = std::size_t{8} << 10U;
constexpr std::size_t kLongestRun = std::size_t{1} << 20U;

Position end_of(const ColdRead& read) { return read.extent.position + read.extent.size; }

// The leading reads that one system call should serve.
std::span<const ColdRead> first_run(std::span<const ColdRead> reads) {
  std::size_t count = 1;
  while (count < reads.size() && reads[count].segment == reads[0].segment &&
         reads[count].extent.position <= end_of(reads[count - 1]) + kGapWorthReading &&
         end_of(reads[count]) - reads[0].extent.position <= kLongestRun) {
    ++count;
  }
  return reads.first(count);
}

}  // namespace

void read_extents(Directory& directory, std::vector<ColdRead> reads, std::span<Content> contents) {
  std::ranges::sort(reads, {}, [](const ColdRead& read) { return read.extent.position; });

  std::unique_ptr<File> file;
  Position segment{};
  for (std::span<const ColdRead> rest = reads; !rest.empty();) {
    const auto run = first_run(rest);
    rest = rest.subspan(run.size());
    const Position start = run.front().extent.position;
    std::string bytes;
    std::string fault = "a message does not match its checksum";
    try {
      if (std::exchange(segment, run.front().segment) != segment) file.reset();
      if (!file) file = directory.open(segment_name(segment));
      bytes = file->read(start - segment, end_of(run.back()) - start);
    } catch (const std::system_error& error) {
      fault = error.what();
    }
    for (const auto& read : run) {
      std::string found = bytes.substr(std::min(bytes.size(), read.extent.position - start), read.extent.size);
      if (found.size() == read.extent.size && crc32c(found) == read.extent.checksum) {
        contents[read.slot].bytes = std::move(found);
      } else {
        contents[read.slot].damage =
            fmt::format("{} is damaged at byte {}: {}", directory.path_of(segment_name(segment)),
                        read.extent.position - segment, fault);
      }
    }
  }
}

}  // namespace halfmq::storage
