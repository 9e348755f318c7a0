#include "storage/log/log.hpp"

#include <algorithm>

#include "storage/log/format.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sim_disk.hpp"

namespace halfmq::test {
namespace {

using storage::LogDamaged;
using storage::Position;

// A log that writes each record as a batch of its own.
class SimLog {
 public:
  SimLog() { reopen(); }

  Strings reopen() {
    Strings records;
    worker_.reset();
    storage::EntryId last;
    recovered = storage::recover_log(disk, {}, [&](const storage::Batch& batch, bool) {
      for_each_record(batch, [&](Position, std::string_view bytes) { records.emplace_back(bytes); });
      last = batch.entry.id;
    });
    log_ = std::make_unique<storage::Log>(
        disk, recovered, storage::LogTail::Boundary{recovered.end, last}, std::deque<storage::Batch>(),
        storage::Workers{worker_, worker_, worker_}, [this] { return ++draws_; }, storage::LogOptions{1024, 0});
    return records;
  }

  // Seals the record as a batch, and returns where that begins.
  Position seal(const std::string& record) {
    const Position position = log_->tail().end();
    std::ranges::copy(record, log_->tail().append(record.size()).bytes.begin());
    log_->seal({{log_->tail().last().index + 1, 1}});
    return position;
  }

  storage::Extent append(const std::string& record) {
    seal(record);
    const Position position = log_->tail().sealed().back().first_record() + sizeof(storage::RecordLength);
    write();
    log_->trim(log_->synced());
    return storage::Extent::of(position, record);
  }

  void mark() {
    log_->seal({{log_->tail().last().index + 1, 1}});
    write();
  }

  void cut(Position position) { log_->cut(position); }

  void write() {
    log_->write();
    run();
  }

  Strings read(const std::vector<storage::Extent>& extents) {
    Strings found;
    log_->read(extents, [&](const auto& contents) {
      for (const auto& content : contents) found.push_back(content.bytes + content.damage);
    });
    run();
    return found;
  }

  [[nodiscard]] std::size_t end() const { return raw(log_->synced()); }

  // Returns the name of the file.
  std::string damage(const std::string& text) {
    for (const auto& name : disk.segments()) {
      if (const auto at = disk.contents(name).find(text); at != std::string::npos) {
        disk.flip_bit(name, at);
        return name;
      }
    }
    throw std::logic_error("the log does not hold " + text);
  }

  SimDisk disk;
  storage::RecoveredLog recovered;

 private:
  void run() {
    while (worker_.step()) {
    }
  }

  SimWorker worker_;
  std::unique_ptr<storage::Log> log_;
  std::uint64_t draws_ = 0;
};

Strings fill(SimLog& log, int count) {
  Strings records;
  for (const auto& number : numbers(1, count))
    log.append(records.emplace_back("record " + number + std::string(100, '.')));
  return records;
}

TEST_CASE("the checksum is CRC-32C") {
  CHECK(storage::crc32c("123456789") == 0xE3069283);
  CHECK(storage::crc32c("6789", storage::crc32c("12345")) == 0xE3069283);
}

TEST_CASE("records come back in order across segments, and the log goes on where it ended") {
  SimLog log;
  Strings records = fill(log, 40);
  REQUIRE(log.disk.segments().size() > 3);
  log.disk.lose_power();
  CHECK(log.reopen() == records);
  CHECK_FALSE(log.recovered.had_torn_tail);

  log.append(records.emplace_back(5000, 'x'));
  log.append(records.emplace_back(""));
  CHECK(log.reopen() == records);
}

TEST_CASE("the log makes room ahead of its end, unless the disk is nearly full") {
  SimLog log;
  log.append("first");
  CHECK(log.disk.contents(log.disk.segments().back()).size() > log.end());
  SimLog cramped;
  cramped.disk.capacity = 4096;
  cramped.reopen();
  cramped.append("first");
  CHECK(cramped.disk.contents(cramped.disk.segments().back()).size() == cramped.end());
}

TEST_CASE("extents are read in the order asked, across segments and with repeats") {
  SimLog log;
  const auto first = log.append("first");
  const auto second = log.append("second");
  fill(log, 20);
  const auto last = log.append("last");
  CHECK(log.read({last, first, second, first}) == Strings{"last", "first", "second", "first"});

  const std::string file = log.damage("second");
  CHECK_THAT(log.read({second}).at(0), Mentions(file + " is damaged at byte " + std::to_string(raw(second.position))));
}

TEST_CASE("a last batch that is cut at any byte is erased, and leaves no trace") {
  const std::size_t missing = GENERATE(range(std::size_t{1}, std::size_t{40}));
  SimLog log;
  log.append("kept");
  log.append("twelve bytes");
  const std::string name = log.disk.segments().back();
  const std::string whole = log.disk.contents(name);
  log.disk.overwrite(name, whole.substr(0, log.end() - missing));

  CHECK(log.reopen() == Strings{"kept"});
  log.append("x");
  log.disk.lose_power();
  CHECK(log.reopen() == Strings{"kept", "x"});
  CHECK_FALSE(log.recovered.had_torn_tail);
}

TEST_CASE("a flipped bit anywhere below the last mark stops recovery, names the file, and changes nothing") {
  SimLog log;
  log.append("one");
  log.append("two");
  const std::string name = log.disk.segments().back();
  const std::size_t marked = log.end();
  log.mark();

  for (std::size_t offset = 0; offset < marked; ++offset) {
    CAPTURE(offset);
    log.disk.flip_bit(name, offset);
    const std::string damaged = log.disk.contents(name);
    CHECK_THROWS_WITH(log.reopen(), Mentions("log/" + name + " is damaged at byte"));
    CHECK(log.disk.contents(name) == damaged);
    log.disk.flip_bit(name, offset);
  }
  CHECK(log.reopen() == Strings{"one", "two"});
}

TEST_CASE("damage in an earlier segment, or a missing one, stops recovery") {
  SimLog log;
  fill(log, 40);
  const auto segments = log.disk.segments();
  SECTION("the last batch of a segment") {
    const std::string& bytes = log.disk.contents(segments[1]);
    log.disk.flip_bit(segments[1], bytes.rfind("record"));
  }
  SECTION("a middle segment") { log.disk.lose(segments[2]); }
  SECTION("an emptied last segment") { log.disk.overwrite(segments.back(), ""); }
  CHECK_THROWS_AS(log.reopen(), LogDamaged);
}

TEST_CASE("a body that imitates a later batch does not turn a torn tail into damage") {
  SimLog log;
  const auto kept = log.append("kept");
  // Right in position and alignment. Only the salt is beyond a client's knowledge.
  const std::uint64_t position = raw(kept.position) + kept.size + sizeof(storage::BatchHeader) + 8;
  storage::BatchHeader header{.position = position, .durable_to = position};
  header.checksum = storage::batch_checksum(std::array{bytes_of(header, storage::kFormatVersion)}, 0);
  const std::string forged(bytes_of(header, storage::kFormatVersion));
  REQUIRE(raw(log.append("torn" + forged).position) + 4 == position);
  log.damage("torn");

  CHECK(log.reopen() == Strings{"kept"});
  CHECK(log.recovered.had_torn_tail);
}

TEST_CASE("a power loss at any step of a cut leaves a beginning of the old log or of the new one") {
  const int steps = GENERATE(range(0, 24));
  std::mt19937 luck(GENERATE(range(1U, 6U)));
  const std::size_t cut_at = GENERATE(1U, 2U);  // Within a segment, and at a segment's first batch.
  SimLog log;
  log.append("kept");
  const Strings old{"kept", std::string(1024, 'a'), std::string(1024, 'b'), "c", std::string(1024, 'd'), "e"};
  std::vector<Position> positions{{}};
  for (std::size_t index = 1; index < old.size(); ++index) positions.push_back(log.seal(old[index]));
  log.write();

  Strings fresh(old.begin(), old.begin() + static_cast<std::ptrdiff_t>(cut_at));
  log.cut(positions[cut_at]);
  // Of the same sizes, so that an old batch which came back would fit.
  for (const char letter : {'x', 'y'}) log.seal(fresh.emplace_back(1024, letter));
  log.disk.fail_after(steps);
  bool is_written = true;
  try {
    log.write();
  } catch (const DiskFailure&) {
    is_written = false;
  }
  log.disk.lose_power(&luck);
  const Strings found = log.reopen();
  const auto begins = [&](const Strings& whole) { return std::ranges::mismatch(found, whole).in1 == found.end(); };
  CHECK(found.size() >= cut_at);
  CHECK((is_written ? found == fresh : begins(fresh) || begins(old)));
}

TEST_CASE("a segment of a later format is refused by its number") {
  SimLog log;
  log.append("one");
  const std::string name = log.disk.segments().front();
  std::string bytes = log.disk.contents(name);
  storage::stamp_segment({.version = 7}, bytes);
  log.disk.overwrite(name, bytes);
  CHECK_THROWS_WITH(log.reopen(), Mentions("has format 7"));
}

}  // namespace
}  // namespace halfmq::test
