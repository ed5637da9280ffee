#pragma once

#include "store/connection.hpp"

namespace space::store {

// Copies every record from SQLite to `target` in one transaction, and returns how many rows were
// copied. Throws Code::conflict if `target` already holds an installation.
int64_t transfer(Connection& sqlite, Connection& target);

}  // namespace space::store
