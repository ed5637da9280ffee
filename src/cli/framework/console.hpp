// Helpers for writing to standard output and standard error.
#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace space::cli {

// How a command prints its result. The flag --json selects JSON.
enum class Format : uint8_t { text, json };

// Removes escape sequences and control characters, except newlines and tabs, so that untrusted text
// cannot control the user's terminal.
std::string strip_control_codes(std::string_view text);
// Writes every control character out, as \n or \u001b, so that the text is one line and hides
// nothing.
std::string escape_control_codes(std::string_view text);

template <class... Parts>
void print(const Parts&... parts) {
  write_all(STDOUT_FILENO, cat(parts..., '\n'));
}

// Returns `text` as one word that a shell can safely evaluate.
inline std::string shell_word(std::string_view text) {
  if (!text.empty() && is_alphanumeric_or(text, "/:._-")) return cat(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string{"'\\''"} : std::string(1, c);
  return quoted + '\'';
}

inline void print_export(std::string_view name, std::string_view value) {
  print("export ", name, '=', shell_word(value));
}

// Prints an error or a progress message, with the prefix "space: ". It goes to standard error, so
// that it never mixes with a command's result.
template <class... Parts>
void print_diagnostic(const Parts&... parts) {
  const std::string line = cat("space: ", parts..., '\n');
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace space::cli
