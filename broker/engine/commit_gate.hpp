#pragma once

#include <functional>
#include <map>

#include "storage/fs/position.hpp"

namespace halfmq::broker {

// Holds callbacks, such as replies to clients, until the log is committed up to the position that each waits for.
class CommitGate {
 public:
  void wait_for(storage::Position position, std::function<void()> then) {
    waiting_.emplace_hint(waiting_.end(), position, std::move(then));
  }

  void open_up_to(storage::Position committed) {
    while (!waiting_.empty() && waiting_.begin()->first <= committed) waiting_.extract(waiting_.begin()).mapped()();
  }

 private:
  std::multimap<storage::Position, std::function<void()>> waiting_;
};

}  // namespace halfmq::broker
