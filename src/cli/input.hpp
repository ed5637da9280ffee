// What commands read from standard input.
#pragma once

#include "base/stream.hpp"

namespace space::cli {

// From a terminal without showing it, or else all of standard input. Never from a flag, which
// others on the host could read.
std::string read_secret(std::string_view prompt = "Secret");
// The same, less a byte order mark and the end of its line.
std::string read_password();

// Call it once at most.
Stream own_input();

}  // namespace space::cli
