#pragma once

#include "store/connection.hpp"

namespace space::store {

// Copies every record from SQLite to a database that has no installation, all or nothing. Returns
// how many there were.
int64_t transfer(Connection& sqlite, Connection& target);

}  // namespace space::store
