#pragma once

#include <functional>

#include "base/files.hpp"

namespace space::cli::sync {

// Where a file's bytes are on this machine: in a file of their own, or inside an archive.
struct Content {
  fs::path file;
  int64_t offset = 0;
  int64_t size = 0;

  // Passes the bytes to `sink` in pieces. Throws if they are not all there.
  void read(const std::function<void(std::string_view)>& sink) const;
};

}  // namespace space::cli::sync
