// Dead letters as CSV for a spreadsheet. Text that it would take for a formula, a number or a date gets an apostrophe
// in front, so a program that needs the exact bytes should read JSON.
#pragma once

#include <boost/json/object.hpp>
#include <cstdint>
#include <string>

namespace halfmq::listing {

// It begins with a byte-order mark, without which Excel misreads UTF-8.
[[nodiscard]] std::string csv_header();
[[nodiscard]] std::string csv_line(const boost::json::object& letter);

// In ISO 8601 and UTC.
[[nodiscard]] std::string format_time(std::int64_t unix_ms);

}  // namespace halfmq::listing
