#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace space {

template <class T>
void append_text(std::string& out, const T& part) {
  if constexpr (std::same_as<T, char>) {
    out += part;
  } else if constexpr (std::is_arithmetic_v<T>) {
    out += std::to_string(part);
  } else if constexpr (requires { part.native(); }) {
    out += part.native();
  } else if constexpr (requires { part.str(); }) {
    out += part.str();
  } else {
    out += std::string_view{part};
  }
}

// Concatenates strings, numbers, paths and ids. There is no format string, so untrusted input
// cannot be interpreted as one.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append_text(out, parts), ...);
  return out;
}

// Parses all of `text` as a decimal number. Returns nullopt if that fails or the number overflows
// T.
template <std::integral T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::string_view trim(std::string_view text);
// Strips the UTF-8 byte order mark that some editors put at the start of a file.
inline std::string_view without_bom(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}
std::string to_lower(std::string_view text);
// Splits `text` at each separator, and omits the empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// True if `text` holds only ASCII letters, digits and characters of `extra`.
bool is_alphanumeric_or(std::string_view text, std::string_view extra);
bool is_lower_hex(std::string_view text);
bool has_control_characters(std::string_view text);
std::string to_hex(std::string_view bytes);
// Compares in constant time, so that timing does not reveal where the first difference is. It does
// reveal whether the lengths differ.
bool secrets_equal(std::string_view a, std::string_view b);
// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string repair_utf8(std::string text);
// Appends `bytes` to `tail` and keeps only the last `limit` bytes. Returns how many were dropped.
size_t add_to_tail(std::string& tail, std::string_view bytes, size_t limit);
// Quotes untrusted input for use in a message, and truncates it if it is long.
std::string quote(std::string_view text);
// Returns the number that follows `key` at the start of a line, as in /proc/meminfo and cgroup
// files.
std::optional<int64_t> number_after(std::string_view lines, std::string_view key);

}  // namespace space
