#pragma once

#include "server/options.hpp"

namespace space::server {

// Copies a stopped server's records from its SQLite file to the empty PostgreSQL database in
// `options`, and renames the file to Installation::kMovedFile. Returns the number of records.
Task<int64_t> migrate(fs::path data_dir, ServerOptions options);

}  // namespace space::server
