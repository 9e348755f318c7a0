#pragma once

#include <vector>

#include "storage/fs/position.hpp"

namespace halfmq::broker {

// A response whose message contents are still blank, because the core does not read the log. `contents` says where in
// the log the bytes for each blank are, in order.
template <class Answer>
struct Described {
  Answer answer;
  std::vector<storage::Extent> contents;
};

}  // namespace halfmq::broker
