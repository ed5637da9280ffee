// What the files that know CLI11 share. A setting is a flag, a SPACE_* variable and a key in the
// settings file, in that order of rank.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "cli/framework/settings_file.hpp"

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

  CLI::App& add(const std::string& name, const std::string& help, Command command,
                CLI::App* parent = nullptr);
  // Sets `chosen`, and all its settings. Throws a CLI::ParseError, as for --help, or an Error.
  void parse(std::vector<std::string> words);

  void add_data_dir(CLI::App& command) {
    path_setting(command, "--data-dir", data_dir, "The server's data folder");
  }
  void add_json(CLI::App& command) { switch_for(command, "--json", json_, "Print JSON"); }
  Format format() const { return json_ ? Format::json : Format::text; }

  CLI::App* add_group(const std::string& name, const std::string& help) {
    return app.add_subcommand(name, help)->require_subcommand(1);
  }

 private:
  void load_settings(const std::string& path);
  void apply_settings(CLI::App& command) const;

  bool json_ = false;
  SettingsFile file_;
};

// Those directly beneath `parent` that its help shows.
std::vector<CLI::App*> visible_commands(CLI::App& parent);
// Puts examples at the end of each command's help.
void add_examples(CLI::App& app);
void add_completion_commands(CommandTree& tree);
// Adds the commands that manage this host, and returns what holds their settings.
std::shared_ptr<void> add_host_commands(CommandTree& tree, std::string_view agent,
                                        std::string_view packer);

// Each adds commands that speak to a server, and returns what holds their settings.
std::shared_ptr<void> add_client_commands(CommandTree& tree);
std::shared_ptr<void> add_image_commands(CommandTree& tree);
std::shared_ptr<void> add_pool_commands(CommandTree& tree);
std::shared_ptr<void> add_node_commands(CommandTree& tree);
std::shared_ptr<void> add_account_commands(CommandTree& tree);

}  // namespace space::cli
