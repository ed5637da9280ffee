// Helpers for reading standard input, and text files that users write.
#pragma once

#include "base/files.hpp"
#include "base/stream.hpp"

namespace space::cli {

// Prompts for one line without echo if standard input is a terminal, and otherwise reads up to 64
// KiB of it. Secrets never come from flags, which other users on the host can read.
std::string read_secret(std::string_view prompt = "Secret");
// Like `read_secret`, but removes a byte order mark and trailing line breaks.
std::string read_password();

// Returns the file's text without a byte order mark. Throws if it has NUL bytes, as UTF-16 does.
std::string read_text_file(const fs::path& path);

// Returns standard input as an asynchronous stream. Call it at most once, because each call starts
// a thread that consumes the input.
Stream open_stdin_stream();

}  // namespace space::cli
