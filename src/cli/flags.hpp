// What the files that know CLI11 share. Every flag is also a SPACE_* variable.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"

namespace space::cli {

using Command = std::function<Task<int>(const Executor&)>;

inline std::string variable_for(std::string_view flag) {
  std::string name = "SPACE_";
  for (const char c : flag.substr(flag.rfind("--") + 2))
    name += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return name;
}

template <class T>
CLI::Option* setting(CLI::App& app, const std::string& flag, T& value, const std::string& help) {
  return app.add_option(flag, value, help)->envname(variable_for(flag))->capture_default_str();
}

inline void switch_for(CLI::App& app, const std::string& flag, bool& value,
                       const std::string& help) {
  app.add_flag(flag, value, help)->envname(variable_for(flag));
}

inline void path_setting(CLI::App& app, const std::string& flag, fs::path& value,
                         const std::string& help) {
  const auto assign = [&value](const std::string& text) { value = fs::absolute(text); };
  app.add_option_function<std::string>(flag, assign, help)
      ->envname(variable_for(flag))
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
      ->envname(variable_for(flag))
      ->type_name("DURATION")
      ->default_str(cat(value / 1s, 's'));
}

// A secret has no flag, since anyone on the host can read a command line.
inline std::string secret_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// The commands, and the one that has been chosen.
class CommandTree {
 public:
  CLI::App app{"Disposable Linux sandboxes for AI agents.", "space"};
  Command chosen;
  fs::path data_dir = "/var/lib/space";

  // With any other kind of callback, CLI11 reads the variables of commands that were not chosen
  // too, and they override the flags of the one that was.
  CLI::App& add(const std::string& name, const std::string& help, Command command,
                CLI::App* parent = nullptr) {
    return *(parent == nullptr ? app : *parent)
                .add_subcommand(name, help)
                ->parse_complete_callback(
                    [this, command = std::move(command)] { chosen = command; });
  }

  void add_data_dir(CLI::App& command) {
    path_setting(command, "--data-dir", data_dir, "The server's data folder");
  }
  void add_json(CLI::App& command) { switch_for(command, "--json", json_, "Print JSON"); }
  Format format() const { return json_ ? Format::json : Format::text; }

  CLI::App* add_group(const std::string& name, const std::string& help) {
    return app.add_subcommand(name, help)->require_subcommand(1);
  }

 private:
  bool json_ = false;
};

// Each adds commands that speak to a server, and returns what holds their settings.
std::shared_ptr<void> add_client_commands(CommandTree& tree);
std::shared_ptr<void> add_image_commands(CommandTree& tree);
std::shared_ptr<void> add_pool_commands(CommandTree& tree);
std::shared_ptr<void> add_node_commands(CommandTree& tree);

}  // namespace space::cli
