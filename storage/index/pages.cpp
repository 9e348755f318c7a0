#include "storage/index/pages.hpp"

#include <algorithm>
#include <ranges>

namespace halfmq::storage {

std::size_t Pages::unsaved_pages() const {
  constexpr std::size_t kOverheadSlots = 8;  // A page also has its bookkeeping, and its row's key.
  return (dirty_bytes_ / slot_bytes_ + dirty_.size() * kOverheadSlots) / kSlotsPerPage;
}

Pages::Page& Pages::touch(PageId id) const {
  Page& page = pages_[id];
  page.last_use = ++uses_;
  return page;
}

char* Pages::make_present(Page& page, std::size_t within) {
  const std::size_t before = page.slots.size();
  if (before == 0) page.first = within;
  if (within < page.first) page.slots.insert(0, (std::exchange(page.first, within) - within) * slot_bytes_, '\0');
  page.slots.resize(std::max(page.slots.size(), (within - page.first + 1) * slot_bytes_));
  if (page.dirty.any()) dirty_bytes_ += page.slots.size() - before;
  page.present.set(within);
  return bytes_of(page, within);
}

char* Pages::write_slot(SlotId slot) {
  const PageId id{slot.array, slot.index / kSlotsPerPage};
  const std::size_t within = slot.index % kSlotsPerPage;
  Page& page = touch(id);
  if (page.dirty.none()) {
    dirty_.push_back(id);
    dirty_bytes_ += page.slots.size();
  }
  page.dirty.set(within);
  return make_present(page, within);
}

Pages::Found Pages::read_slot(SlotId slot) const {
  const PageId id{slot.array, slot.index / kSlotsPerPage};
  const std::size_t within = slot.index % kSlotsPerPage;
  Page& page = touch(id);
  if (page.present[within]) return {.bytes = bytes_of(page, within)};
  if (page.complete) return {};
  if (!std::exchange(page.loading, true)) wanted_.push_back(id);
  return {.loading = true};
}

void Pages::fill(PageId id, const std::vector<std::string>& rows) {
  Page& page = touch(id);
  // The newest value of a slot wins: the one in memory, else the one in the last row.
  for (const std::string& row : rows | std::views::reverse) {
    if (row.size() % (1 + slot_bytes_) != 0) throw IndexDamaged("a page of the index has the wrong size");
    for (std::size_t at = 0; at < row.size(); at += 1 + slot_bytes_) {
      const std::size_t within = static_cast<unsigned char>(row[at]) % kSlotsPerPage;
      if (!page.present[within]) row.copy(make_present(page, within), slot_bytes_, at + 1);
    }
  }
  page.complete = true;
  page.loading = false;
}

void Pages::save(Position checkpoint, RowChanges& changes) {
  saving_ = std::exchange(dirty_, {});
  dirty_bytes_ = 0;
  for (const PageId& id : saving_) {
    Page& page = pages_.at(id);
    std::string row;
    row.reserve(page.dirty.count() * (1 + slot_bytes_));
    for (std::size_t within = 0; within < kSlotsPerPage; ++within) {
      if (!page.dirty[within]) continue;
      row += static_cast<char>(within);
      row.append(bytes_of(page, within), slot_bytes_);
    }
    page.dirty.reset();
    page.saving = true;
    changes.push_back({row_key(table_, {id.first, id.second, raw(checkpoint)}), std::move(row)});
  }
}

void Pages::saved() {
  for (const PageId& id : std::exchange(saving_, {})) pages_.at(id).saving = false;
}

void Pages::trim(std::size_t keep) {
  // The slack of a quarter spreads the cost of this scan over many pages.
  if (pages_.size() <= dirty_.size() + saving_.size() + keep + keep / 4) return;

  std::vector<std::pair<std::uint64_t, PageId>> by_age;
  for (const auto& [id, page] : pages_) {
    // A loading page stays too: its rows may have been read before a checkpoint that has since completed.
    if (page.dirty.none() && !page.saving && !page.loading) by_age.emplace_back(page.last_use, id);
  }
  if (by_age.size() <= keep) return;
  const auto kept = by_age.end() - static_cast<std::ptrdiff_t>(keep);
  std::ranges::nth_element(by_age, kept);
  for (auto old = by_age.begin(); old != kept; ++old) pages_.erase(old->second);
}

}  // namespace halfmq::storage
