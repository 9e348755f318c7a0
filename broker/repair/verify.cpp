#include "broker/repair/verify.hpp"

#include <fmt/format.h>

#include "broker/core/common/journal.hpp"
#include "broker/replica/node_file.hpp"

namespace halfmq::broker {
namespace {

// The position of the index's checkpoint, or zero if it has no usable checkpoint of this log.
storage::Position checkpoint_of(storage::Index& index, const storage::Survey& survey) {
  try {
    State state;
    return load_checkpoint(index, survey.id != 0 ? std::optional(survey.id) : std::nullopt, state).position;
  } catch (const storage::IndexDamaged&) {
    return {};
  }
}

}  // namespace

Findings verify(Disk disk) {
  std::map<std::uint32_t, record::Topic> topics;
  storage::Position start{};
  record::Record record;
  int members = 0;
  Findings findings{storage::survey_log(disk.log,
                                        [&](storage::Position position, std::string_view bytes) {
                                          std::ignore = decode_record(position, bytes, record);
                                          if (record.has_snapshot()) members = record.snapshot().members().all_size();
                                          if (record.has_members_changed())
                                            members = record.members_changed().all_size();
                                          if (record.has_trimmed()) start = storage::Position{record.trimmed().start()};
                                          for (const auto& trim : record.snapshot().trims())
                                            start = storage::Position{trim.start()};
                                          for (const auto& topic : record.snapshot().topics())
                                            topics[topic.queues(0).number()] = topic;
                                        }),
                    {}};
  for (auto& [number, topic] : topics) findings.topics.push_back(std::move(topic));

  findings.is_of_a_cluster = members > 1;
  findings.log_start = start;
  storage::Survey& survey = findings.survey;
  start = std::max(start, storage::Position{read_node_file(disk.log).copied_from()});
  if (!survey.segments.empty() && survey.segments.front() > start) {
    survey.damage.insert(survey.damage.begin(),
                         {survey.segments.front(), disk.log.path_of(storage::segment_name(start)) + " is missing"});
  }
  if (const storage::Position checkpoint = checkpoint_of(disk.index, survey); checkpoint > survey.end) {
    survey.has_torn_tail = false;
    survey.damage.push_back(
        {checkpoint, fmt::format("{}: the log ends at position {}, but the index has seen it reach {}",
                                 disk.log.path_of(""), raw(survey.end), raw(checkpoint))});
  }
  return findings;
}

}  // namespace halfmq::broker
