// What commands print.
#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace space::cli {

template <class... Parts>
void print(const Parts&... parts) {
  write_all(STDOUT_FILENO, cat(parts..., '\n'));
}

// On standard error, so that it never mixes with a command's result.
template <class... Parts>
void complain(const Parts&... parts) {
  const std::string line = cat("space: ", parts..., '\n');
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace space::cli
