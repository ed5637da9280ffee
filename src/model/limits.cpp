#include "model/limits.hpp"

#include "base/error.hpp"

namespace space {
namespace {

// The limits of Linux's execve: on one string, and on the total, in which each string also costs a
// NUL and a pointer. Linux adds arguments and variables together; we check each list separately.
constexpr size_t kMaxExecStringBytes = 128 * 1024 - 1;
constexpr size_t kMaxExecBytes = size_t{2} << 20;
constexpr size_t kExecBytesPerString = 1 + sizeof(char*);

}  // namespace

void check_text(const std::string& field, std::string_view text, size_t max_bytes,
                std::string_view what) {
  if (text.size() > max_bytes)
    throw invalid_field(field, what, "is longer than ", max_bytes, " bytes");
  if (text.find('\0') != std::string_view::npos) throw invalid_field(field, what, "contains a NUL");
}

void check_count(const std::string& field, size_t count, size_t max, std::string_view unit) {
  if (count > max) throw invalid_field(field, "has ", count, ' ', unit, ", and the limit is ", max);
}

void check_range(const std::string& field, int64_t value, int64_t min, int64_t max) {
  if (value < min || value > max) {
    throw invalid_field(field, "must be from ", min, " to ", max, ", not ", value);
  }
}

void check_arguments(const std::vector<std::string>& argv) {
  size_t bytes = 0;
  for (const std::string& argument : argv) {
    // gVisor accepts longer arguments than Linux, so the limit on a single argument is left to the
    // guest's kernel.
    check_text("command", argument, kMaxExecBytes);
    bytes += argument.size() + kExecBytesPerString;
  }
  check_count("command", bytes, kMaxExecBytes, "bytes");
}

void check_environment(const Environment& env) {
  check_count("env", env.size(), 10'000, "entries");
  size_t bytes = 0;
  for (const auto& [name, value] : env) {
    if (name.empty() || name.find('=') != std::string::npos)
      throw invalid_field("env", "key ", quote(name), " must not be empty, or hold an equals sign");
    const std::string variable = cat(name, '=', value);
    check_text("env", variable, kMaxExecStringBytes, cat("variable ", quote(name), ' '));
    bytes += variable.size() + kExecBytesPerString;
  }
  check_count("env", bytes, kMaxExecBytes, "bytes");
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
