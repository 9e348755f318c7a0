#include "storage/index/pages.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/sim_disk.hpp"

namespace halfmq::test {
namespace {

struct SimTable : storage::PagedTable<std::uint64_t> {
  SimTable() : PagedTable('x') {}

  void checkpoint() {
    storage::RowChanges changes;
    save(storage::Position{++checkpoints}, changes);
    index.write(changes);
    saved();
  }

  Strings rows_of(PageId page) {
    Strings rows;
    index.scan(query(page).key, storage::Index::kAllRows, [&](std::string_view row) { rows.emplace_back(row); });
    return rows;
  }

  std::optional<std::uint64_t> load(storage::SlotId slot) {
    if (find(slot).loading) {
      for (const auto& page : take_wanted()) fill(page, rows_of(page));
    }
    REQUIRE_FALSE(find(slot).loading);
    return find(slot).value;
  }

  SimDisk index;
  std::uint64_t checkpoints = 0;
};

TEST_CASE("a paged table agrees with a map under random writes, checkpoints and evictions") {
  std::mt19937 random(GENERATE(range(1U, 6U)));
  SimTable table;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> model;
  for (std::uint64_t step = 0; step < 3000; ++step) {
    const storage::SlotId slot{random() % 3, random() % 400};
    const auto known = model.find({slot.array, slot.index});
    if (random() % 2 == 0) {
      table.put(slot, model[{slot.array, slot.index}] = step);
    } else {
      REQUIRE(table.load(slot) == (known == model.end() ? std::nullopt : std::optional(known->second)));
    }
    if (random() % 20 == 0) table.checkpoint();
    table.trim(random() % 3);
  }
}

TEST_CASE("unsaved pages count for the slots that they hold, so that many queues do not force checkpoints") {
  SimTable table;
  for (std::uint64_t array = 0; array < 1280; ++array) table.put({array, 100}, 7);
  CHECK(table.unsaved_pages() == 90);
  for (std::uint64_t array = 0; array < 1280; ++array) table.put({array, 1}, 7);
  CHECK(table.unsaved_pages() == 1080);
  table.checkpoint();
  CHECK(table.unsaved_pages() == 0);
}

TEST_CASE("a page stays in memory until its checkpoint is written, and no longer") {
  SimTable table;
  table.put({1, 1}, 7);
  storage::RowChanges changes;
  table.save(storage::Position{1}, changes);
  table.trim(0);
  CHECK(table.find({1, 1}).value == 7);
  table.saved();
  table.trim(0);
  CHECK(table.find({1, 1}).loading);
}

TEST_CASE("a write that is checkpointed while its page loads is not lost to the stale rows") {
  SimTable table;
  REQUIRE(table.find({1, 1}).loading);
  const auto page = table.take_wanted().at(0);
  const Strings stale = table.rows_of(page);
  table.put({1, 1}, 7);
  table.checkpoint();
  table.trim(0);
  table.fill(page, stale);
  CHECK(table.find({1, 1}).value == 7);
}

}  // namespace
}  // namespace halfmq::test
