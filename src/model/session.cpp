#include "model/session.hpp"

namespace space {

void validate(const CommandSpec& spec) {
  constexpr size_t kMostCommandBytes = 262144;
  if (spec.argv.empty()) throw invalid_field("command", "must name a program");
  check_count("command", spec.argv.size(), 4096, "entries");
  size_t bytes = 0;
  for (const std::string& argument : spec.argv) {
    check_text("command", argument, kMostCommandBytes);
    bytes += argument.size() + 1;
  }
  check_count("command", bytes, kMostCommandBytes, "bytes");

  if (spec.cwd == "") throw invalid_field("cwd", "must not be empty");
  check_guest_path("cwd", spec.cwd.value_or(""));
  check_text("user", spec.user.value_or(""), 64);
  check_environment(spec.env);
  for (const auto& [name, value] : spec.env) {
    if (name.empty() || (name[0] >= '0' && name[0] <= '9') || !is_alphanumeric_or(name, "_")) {
      throw invalid_field("env", "key ", quote(name), " is not a name such as MY_VALUE");
    }
  }
}

}  // namespace space
