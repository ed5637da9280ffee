// What commands read from standard input, and from files that people write.
#pragma once

#include "base/files.hpp"
#include "base/stream.hpp"

namespace space::cli {

// From a terminal without showing it, or else all of standard input. Never from a flag, which
// others on the host could read.
std::string read_secret(std::string_view prompt = "Secret");
// The same, less a byte order mark and the end of its line.
std::string read_password();

// Without its byte order mark. Throws if it is not UTF-8 but UTF-16.
std::string read_text_file(const fs::path& path);

// Call it once at most.
Stream open_stdin_stream();

}  // namespace space::cli
