// Creates and upgrades the SDKs' tables. Version 2 only adds a table, and columns that have defaults, so the SDKs of
// version 1 can work beside it. `halfmq_identity.version` is the oldest version that can use the tables, which is 1.
#pragma once

#include <string>
#include <string_view>

#include "halfmq/database.hpp"

namespace halfmq::client::sql {

// Creates the tables that are missing, and returns the database's identity. Throws SqlError.
[[nodiscard]] std::string find_identity(Database& database);

// Adds the columns that the table lacks. It waits up to a minute for the table's lock, and holds up the table's other
// users for a second at a time. Throws SqlError.
void upgrade_table(Database& database, std::string_view table);

}  // namespace halfmq::client::sql
