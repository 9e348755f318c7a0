#pragma once

#include "broker/protocols/http/parameters.hpp"
#include "cli/listing/listing.hpp"

namespace halfmq::broker::http {

// One page of a list that is filtered or sorted, for which all of the list has to be read.
class Selection {
 public:
  // Takes `filter`, `sort`, `limit` and `after` out of the parameters. Throws a Refusal or std::invalid_argument.
  explicit Selection(Parameters& parameters) : options_(options_in(parameters)), listing_(options_) {}

  void add(boost::json::object row) try { listing_.add(std::move(row)); } catch (const std::invalid_argument& mistake) {
    throw Refusal(wire::Refusal::INVALID, mistake.what());
  }

  // A rough measure of its memory.
  [[nodiscard]] std::size_t bytes() const { return listing_.rows_kept() * 2 * wire::kKiB; }

  [[nodiscard]] boost::json::object take() {
    const std::size_t end = options_.skip + options_.limit;
    return {{"items", listing_.take()},
            {"total", listing_.total()},
            {"next", end < listing_.total() ? boost::json::value(std::to_string(end)) : nullptr}};
  }

 private:
  static listing::Options options_in(Parameters& parameters) {
    const listing::Options options{parameters.text_or("filter"), parameters.text_or("sort"),
                                   parameters.number_or("after", 0U), parameters.number_or("limit", 100U)};
    if (options.limit < 1 || options.limit > 1000) Parameters::refuse("limit", "is from 1 to 1000");
    // All the rows before the page are kept in memory.
    if (options.skip > 10'000)
      Parameters::refuse("after", "is past row 10,000; narrow the filter, or sort the other way");
    for (const char* name : {"filter", "sort", "after", "limit"}) parameters.remove(name);
    return options;
  }

  listing::Options options_;
  listing::Listing listing_;
};

}  // namespace halfmq::broker::http
