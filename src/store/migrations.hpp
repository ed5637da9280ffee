#pragma once

#include "store/connection.hpp"

namespace space::store {

// An SQL script that brings the database from the previous migration's version to `version`.
struct Migration {
  int64_t version = 0;
  const char* sql = "";
  // Fills in what SQL cannot compute. It runs after the last script, so it sees today's schema.
  void (*backfill)(Connection&) = nullptr;
};

// Returns the schema's history, oldest first. The first migration creates the tables. To change the
// schema, append a migration: one that has been released is never edited.
std::span<const Migration> migrations();

// Applies, in one transaction, the migrations of `history` that the database lacks. Throws
// Code::failed_precondition if the database is newer than the last migration, or if it is not
// empty and older than the first.
void migrate(Connection& connection, std::span<const Migration> history = migrations());

}  // namespace space::store
