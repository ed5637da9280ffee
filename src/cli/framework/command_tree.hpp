#pragma once

#include <any>
#include <deque>

#include "base/async.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/flags.hpp"
#include "cli/framework/settings_file.hpp"

namespace space::cli {

// Runs one command and returns its exit code, or throws an error that tells the user what to do.
using Command = std::function<Task<int>(const Executor&)>;

// All the commands of `space`, as a tree of CLI11 subcommands. The files in cli/commands add their
// commands to the tree, and `parse` then picks the command to run.
class CommandTree {
 public:
  CLI::App app{"Disposable Linux sandboxes for AI agents.", "space"};
  // The command that the user asked for. It is set by `parse`.
  Command chosen;
  // The value of --data-dir.
  fs::path data_dir = "/var/lib/space";

  // Returns a new `Options` for flags to write their values to. It lives as long as the tree does.
  template <class Options>
  Options& make_options() {
    return options_.emplace_back().emplace<Options>();
  }

  // Adds a command to the group `parent`, or to the top level if `parent` is null.
  CLI::App& add(const std::string& name, const std::string& help, Command command,
                CLI::App* parent = nullptr);

  // Adds a top-level command, such as `space sandbox`, that only holds subcommands.
  CLI::App* add_group(const std::string& name, const std::string& help) {
    return app.add_subcommand(name, help)->require_subcommand(1);
  }

  // Adds example command lines, one on each line of a string literal. A command's --help shows the
  // examples that use the command, or those of its group if there are none.
  void add_examples(std::string_view lines) { examples_.push_back(lines); }

  void add_data_dir(CLI::App& command) {
    path_setting(command, "--data-dir", data_dir, "The server's data folder");
  }
  void add_json(CLI::App& command) { switch_setting(command, "--json", json_, "Print JSON"); }
  Format format() const { return json_ ? Format::json : Format::text; }

  // Sets `chosen`, and fills in that command's options from flags, variables and the settings file.
  // Throws CLI::ParseError for bad usage and for --help, and Error for a bad settings file.
  void parse(std::vector<std::string> words);

 private:
  void load_settings(const std::string& path);
  void apply_settings(CLI::App& command) const;
  void add_footers(CLI::App& parent, const std::string& path) const;
  std::string examples_with(const std::string& words) const;

  bool json_ = false;
  SettingsFile file_;
  // A deque never moves its elements, so the references that flags hold stay valid.
  std::deque<std::any> options_;
  std::vector<std::string_view> examples_;
};

// Leaves a command out of --help and of shell completion. The command can still be run.
inline void hide_from_help(CLI::App& command) { command.group(""); }

// Returns the direct subcommands of `parent`, except those that are hidden from --help.
std::vector<CLI::App*> visible_commands(CLI::App& parent);

}  // namespace space::cli
