#pragma once

#include "proto/limits.hpp"

namespace halfmq::broker {

// One page of a list. It describes the keys of `items` that follow `after`, until it is full.
template <class Page, class Map, class Key, class Describe>
Page page_of(const Map& items, const Key& after, Describe describe) {
  constexpr std::size_t kPageBytes = 64 * wire::kKiB;
  Page page;
  auto item = items.upper_bound(after);
  for (std::size_t bytes = 0; item != items.end() && bytes < kPageBytes; ++item)
    bytes += (*page.add_items() = describe(item->first)).ByteSizeLong();
  page.set_has_more(item != items.end());
  return page;
}

}  // namespace halfmq::broker
