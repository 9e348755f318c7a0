#include "storage/log/survey.hpp"

#include <fmt/format.h>
#include "storage/log/newest_segment.hpp"

namespace halfmq::storage {
namespace {

// `next` is the base of the segment that follows it, if one does.
void survey_segment(Directory& directory, Position base, std::optional<Position> next, const RecordVisitor& visitor,
                    Survey& survey) {
  const std::string path = directory.path_of(segment_name(base));
  SegmentReader reader(directory, base);
  const auto note = [&](Position from, Position end) {
    const bool is_there = end <= reader.end_of_file();
    survey.damage.push_back({end, fmt::format("{}: bytes {} to {} {}", path, from - base, end - base,
                                              is_there ? "do not verify" : "are missing, or the next file is")});
  };
  if (reader.has_header()) {
    reader.require_header();
    survey.id = reader.header().log_id;
  } else {
    note(base, reader.first_batch());
  }

  Position at = reader.first_batch();
  while (!next || at < *next) {
    auto batch = reader.batch_at(at);
    if (!batch && !reader.is_blank_from(at)) batch = reader.find_batch(at);
    if (!batch) break;
    if (batch->header() != at) note(at, batch->header());
    for_each_record(*batch, [&](Position position, std::string_view record) {
      ++survey.records;
      visitor(position, record);
    });
    survey.end = at = batch->end();
  }
  // A segment gets its name only once its first batch is durable.
  if (next ? at < *next : at == reader.first_batch())
    return note(at, next.value_or(std::max(at, reader.end_of_file())));
  survey.has_torn_tail = !next && !reader.is_blank_from(at);
}

}  // namespace

Survey survey_log(Directory& directory, const RecordVisitor& visitor) {
  Survey survey{.segments = list_segments(directory)};
  for (auto base = survey.segments.begin(); base != survey.segments.end(); ++base) {
    const auto next = std::next(base);
    survey_segment(directory, *base, next != survey.segments.end() ? std::optional(*next) : std::nullopt, visitor,
                   survey);
  }
  if (const auto newest = noted_newest_segment(directory);
      newest && (survey.segments.empty() || survey.segments.back() < *newest))
    survey.damage.push_back(
        {*newest + sizeof(SegmentHeader), directory.path_of(segment_name(*newest)) + " is missing"});
  return survey;
}

}  // namespace halfmq::storage
