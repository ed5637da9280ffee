#include "model/limits.hpp"

#include "base/error.hpp"

namespace space {

void check_text(const std::string& field, std::string_view text, size_t most_bytes,
                std::string_view what) {
  if (text.size() > most_bytes)
    throw invalid_field(field, what, "is longer than ", most_bytes, " bytes");
  if (text.find('\0') != std::string_view::npos) throw invalid_field(field, what, "contains a NUL");
}

void check_count(const std::string& field, size_t count, size_t most, std::string_view unit) {
  if (count > most)
    throw invalid_field(field, "has ", count, ' ', unit, ", and the limit is ", most);
}

void check_range(const std::string& field, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) {
    throw invalid_field(field, "must be from ", least, " to ", most, ", not ", value);
  }
}

void check_environment(const Environment& env) {
  check_count("env", env.size(), 256, "entries");
  size_t bytes = 0;
  for (const auto& [name, value] : env) {
    check_text("env", name, 128, cat("key ", quote(name), ' '));
    check_text("env", value, 8192, cat("value of ", quote(name), ' '));
    bytes += name.size() + value.size();
  }
  check_count("env", bytes, 65536, "bytes");
}

void check_guest_path(const std::string& field, std::string_view path) {
  check_text(field, path, 4096);
  if (has_control_characters(path)) throw invalid_field(field, "contains a control character");
  const bool has_drive = path.size() >= 2 && path[1] == ':' &&
                         is_alphanumeric_or(path.substr(0, 1), "") && path[0] > '9';
  if (has_drive || path.starts_with("//") || path.starts_with("\\\\")) {
    throw invalid_field(field, quote(path), " is a Windows path, and the sandbox runs Linux");
  }
}

}  // namespace space
