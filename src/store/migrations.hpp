#pragma once

#include "store/connection.hpp"

namespace space::store {

// The schema's history. A migration that has been released is never edited.
std::span<const char* const> migrations();

// Applies, in one transaction, those of `history` that the database lacks. Refuses a newer one.
void migrate(Connection& connection, std::span<const char* const> history = migrations());

}  // namespace space::store
