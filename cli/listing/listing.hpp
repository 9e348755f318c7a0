// Filters and sorts lists of JSON objects, in the same way for the CLI and for the admin API.
#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <cstdint>
#include <string>
#include <vector>

namespace halfmq::listing {

// Takes a row if each of its words is part of some text in the row. It ignores the case of ASCII letters.
// This and Listing throw std::invalid_argument for a filter or a sort order that is too long.
class Filter {
 public:
  explicit Filter(const std::string& words);
  [[nodiscard]] bool takes(const boost::json::object& row) const;

 private:
  std::vector<std::string> words_;
};

struct Options {
  std::string filter;
  // Names of fields, with commas between. A minus in front sorts from the highest down. Nulls come last either way, and
  // equal rows keep their order.
  std::string sort;
  std::size_t skip = 0;
  std::size_t limit = UINT32_MAX;
};

// Takes rows one by one. It keeps only about twice as many as `skip` and `limit` add up to.
class Listing {
 public:
  explicit Listing(const Options& options);

  // Throws std::invalid_argument if the row lacks a field to sort by.
  void add(boost::json::object row);
  // How many rows the filter has taken.
  [[nodiscard]] std::size_t total() const { return total_; }
  [[nodiscard]] std::size_t rows_kept() const { return rows_.size(); }
  [[nodiscard]] boost::json::array take();

 private:
  struct Key {
    std::string field;
    bool descends = false;
  };

  struct Row {
    std::size_t number = 0;
    boost::json::object fields;
  };

  void keep_the_first();

  Filter filter_;
  std::vector<Key> keys_;
  std::size_t skip_;
  std::size_t end_;
  std::size_t total_ = 0;
  std::vector<Row> rows_;
};

}  // namespace halfmq::listing
