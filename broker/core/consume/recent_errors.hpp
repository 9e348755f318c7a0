#pragma once

#include <deque>
#include <map>
#include <string>

#include "broker/state/base/types.hpp"
#include "proto/limits.hpp"

namespace halfmq::broker {

// Why messages have failed lately, for an operator who looks at one. Only a dead letter's error is in the log, so a new
// leader learns the others at their next attempt.
class RecentErrors {
 public:
  void note(GroupId group, Address address, std::string_view error) {
    const auto [noted, is_new] = errors_.insert_or_assign({group, address}, error.substr(0, wire::kMaxErrorBytes));
    if (is_new) oldest_first_.push_back(noted);
    if (errors_.size() <= kMaxErrors) return;
    errors_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }

  // Empty if it is not known.
  [[nodiscard]] std::string of(GroupId group, Address address) const {
    const auto found = errors_.find({group, address});
    return found != errors_.end() ? found->second : "";
  }

 private:
  static constexpr std::size_t kMaxErrors = 10'000;
  using Errors = std::map<std::pair<GroupId, Address>, std::string>;

  Errors errors_;
  std::deque<Errors::iterator> oldest_first_;
};

}  // namespace halfmq::broker
