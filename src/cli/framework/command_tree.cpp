#include "cli/framework/command_tree.hpp"

#include "cli/framework/suggestion.hpp"

namespace space::cli {
namespace {

constexpr const char* kDefaultSettingsFile = "/etc/space/space.toml";
// Keys of the settings file that have no flag. Each is passed on in its SPACE_* variable.
constexpr std::array kSecretSettings{"api-token", "console-password", "join-token",
                                     "metrics-token"};

// Collects the options of `command` and its subcommands that the settings file may set, which are
// those that have an environment variable.
void collect_settings(CLI::App& command, std::multimap<std::string, CLI::Option*>& settings) {
  for (CLI::Option* option : command.get_options()) {
    if (!option->get_envname().empty()) settings.emplace(option->get_lnames().at(0), option);
  }
  for (CLI::App* child : command.get_subcommands(nullptr)) collect_settings(*child, settings);
}

// Throws an error with a spelling suggestion if `words` names an unknown command. CLI11 itself
// would say only that a subcommand is required.
void check_command_words(CLI::App& app, const std::vector<std::string>& words) {
  CLI::App* group = &app;
  std::string path = "space";
  for (const std::string& word : words) {
    if (word.starts_with('-') || group->get_require_subcommand_min() == 0) return;
    const auto found =
        group->get_subcommands([&](CLI::App* each) { return each->check_name(word); });
    if (found.empty()) {
      std::vector<std::string> known;
      for (const CLI::App* each : visible_commands(*group)) known.push_back(each->get_name());
      throw CLI::ValidationError(
          cat('`', path, "` has no command ", quote(word), suggestion(word, known)));
    }
    group = found[0];
    path += ' ' + word;
  }
}

}  // namespace

std::vector<CLI::App*> visible_commands(CLI::App& parent) {
  return parent.get_subcommands([](CLI::App* each) { return !each->get_group().empty(); });
}

CLI::App& CommandTree::add(const std::string& name, const std::string& help, Command command,
                           CLI::App* parent) {
  CLI::App& added = *(parent == nullptr ? app : *parent).add_subcommand(name, help);
  // The callback of --config runs before CLI11 checks for required flags, so the settings file can
  // supply those.
  added
      .add_option_function<std::string>(
          "--config", [this](const std::string& path) { load_settings(path); },
          "A TOML file of settings")
      ->envname("SPACE_CONFIG")
      ->type_name("PATH")
      ->default_str(kDefaultSettingsFile)
      ->force_callback();
  // This must be a parse_complete_callback. With any other kind, CLI11 also reads the environment
  // variables of commands that were not chosen, and those would override the chosen command's
  // flags.
  return *added.parse_complete_callback([this, &added, command = std::move(command)] {
    apply_settings(added);
    chosen = command;
  });
}

std::string CommandTree::examples_with(const std::string& words) const {
  std::string shown;
  for (const std::string_view block : examples_) {
    for (const std::string_view line : split(block, '\n')) {
      if (cat(line, ' ').find(words) != std::string::npos) shown += cat("\n  ", line);
    }
  }
  return shown;
}

void CommandTree::add_footers(CLI::App& parent, const std::string& path) const {
  for (CLI::App* command : visible_commands(parent)) {
    const std::string words = cat(path, command->get_name(), ' ');
    // The footer is a callback, so that only --help spends time on searching the examples.
    command->footer([this, words, path] {
      const std::string own = examples_with(words);
      return "Examples:" + (own.empty() ? examples_with(path) : own);
    });
    add_footers(*command, words);
  }
}

void CommandTree::parse(std::vector<std::string> words) {
  add_footers(app, "space ");
  if (words.empty() || words[0] == "help") {
    std::erase(words, "help");
    words.emplace_back("--help");
  }
  check_command_words(app, words);
  std::ranges::reverse(words);
  app.parse(words);
}

void CommandTree::load_settings(const std::string& path) {
  if (path == kDefaultSettingsFile && ::access(kDefaultSettingsFile, R_OK) != 0) return;
  std::multimap<std::string, CLI::Option*> settings;
  collect_settings(app, settings);
  std::vector<std::string> known{kSecretSettings.begin(), kSecretSettings.end()};
  for (const auto& setting : settings) known.push_back(setting.first);
  file_ = SettingsFile{path, known};

  for (const auto& [key, option] : settings) {
    if (file_.find(key) != nullptr) option->required(false);
  }
  for (const char* key : kSecretSettings) {
    if (const auto* entry = file_.find(key))
      ::setenv(env_var_for(cat("--", key)).c_str(), join(entry->values, "").c_str(), 0);
  }
}

void CommandTree::apply_settings(CLI::App& command) const {
  for (CLI::Option* option : command.get_options()) {
    if (option->get_envname().empty() || option->count() > 0) continue;
    const auto* entry = file_.find(option->get_lnames().at(0));
    if (entry == nullptr || entry->values.empty()) continue;
    try {
      option->add_result(entry->values)->run_callback();
    } catch (const CLI::ParseError& error) {
      throw Error(Code::invalid_argument, entry->location, ": ", error.what());
    }
  }
}

}  // namespace space::cli
