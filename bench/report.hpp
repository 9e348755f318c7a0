#pragma once

#include <boost/json/object.hpp>
#include <cstdint>
#include <string>
#include <vector>

#include "bench/harness/tally.hpp"

namespace halfmq::bench {

// What one run measured.
struct Report {
  Tally::Totals totals;
  std::uint64_t failed = 0;  // Transactions that returned an error.
  std::string first_error;
  double seconds = 0;                  // From the first transaction until the last acknowledgement was durable.
  std::vector<std::uint64_t> backlog;  // How many transactions were under way after each tenth of the run.
  std::uint64_t drained = 0;           // Messages of the background backlog that were read during the run.

  [[nodiscard]] long long per_second() const;
  [[nodiscard]] boost::json::object to_json() const;

  // Throws if anything failed or was lost.
  void require_clean() const;
};

}  // namespace halfmq::bench
