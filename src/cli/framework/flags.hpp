// Helpers that add settings to a CLI11 command. A setting can be given as a flag, as a SPACE_*
// environment variable, or as a key in the settings file, and the first of those wins.
#pragma once

#include <CLI/CLI.hpp>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace space::cli {

// Returns the environment variable of a flag, such as SPACE_DATA_DIR for "--data-dir".
inline std::string env_var_for(std::string_view flag) {
  std::string name = "SPACE_";
  for (const char c : flag.substr(flag.rfind("--") + 2))
    name += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return name;
}

template <class T>
CLI::Option* setting(CLI::App& app, const std::string& flag, T& value, const std::string& help) {
  return app.add_option(flag, value, help)->envname(env_var_for(flag))->capture_default_str();
}

// Adds a boolean setting whose flag takes no value.
inline void switch_setting(CLI::App& app, const std::string& flag, bool& value,
                           const std::string& help) {
  app.add_flag(flag, value, help)->envname(env_var_for(flag));
}

// Adds a setting for a path, which is made absolute.
inline void path_setting(CLI::App& app, const std::string& flag, fs::path& value,
                         const std::string& help) {
  const auto assign = [&value](const std::string& text) { value = fs::absolute(text); };
  app.add_option_function<std::string>(flag, assign, help)
      ->envname(env_var_for(flag))
      ->type_name("PATH")
      ->default_str(value);
}

inline void duration_setting(CLI::App& app, const std::string& flag, Duration& value,
                             const std::string& help) {
  const auto assign = [&value, flag](const std::string& text) {
    const std::optional<Duration> duration = parse_duration(text);
    if (!duration)
      throw CLI::ValidationError(flag, quote(text) + " is not a duration such as 30s or 2m");
    value = *duration;
  };
  app.add_option_function<std::string>(flag, assign, help)
      ->envname(env_var_for(flag))
      ->type_name("DURATION")
      ->default_str(cat(value / 1s, 's'));
}

// Adds a setting that may be given several times, with one value each time.
inline void repeatable_setting(CLI::App& command, const std::string& flag,
                               std::vector<std::string>& values, const std::string& help) {
  setting(command, flag, values, help + "; may be repeated")
      ->allow_extra_args(false)
      ->default_str("");
}

// Returns an environment variable's value, or "" if it is not set. Secrets are read this way and
// have no flags, because every user on the host can read a command line.
inline std::string secret_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace space::cli
