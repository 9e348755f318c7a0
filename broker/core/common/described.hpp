#pragma once

#include <vector>

#include "storage/fs/position.hpp"

namespace halfmq::broker {

// An answer with blanks, and where in the log the bytes for each are, in order.
template <class Answer>
struct Described {
  Answer answer;
  std::vector<storage::Extent> contents;
};

}  // namespace halfmq::broker
