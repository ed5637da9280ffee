// Reads the command line and the settings file, and runs the command that is chosen.
#include <sys/stat.h>

#include <csignal>

#include "cli/framework/console.hpp"
#include "cli/framework/flags.hpp"
#include "cli/client/lookup.hpp"

namespace space::cli {
namespace {

constexpr const char* kUsualSettingsFile = "/etc/space/space.toml";
constexpr std::array kSecretSettings{"api-token", "console-password", "join-token",
                                     "metrics-token"};

void collect_settings(CLI::App& command, std::multimap<std::string, CLI::Option*>& settings) {
  for (CLI::Option* option : command.get_options()) {
    if (!option->get_envname().empty()) settings.emplace(option->get_lnames().at(0), option);
  }
  for (CLI::App* child : command.get_subcommands(nullptr)) collect_settings(*child, settings);
}

// CLI11 would only say that a command is required.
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

Task<> store_exit_code(Task<int> command, int& exit_code) {
  exit_code = co_await std::move(command);
}

}  // namespace

std::vector<CLI::App*> visible_commands(CLI::App& parent) {
  return parent.get_subcommands([](CLI::App* each) { return !each->get_group().empty(); });
}

CLI::App& CommandTree::add(const std::string& name, const std::string& help, Command command,
                           CLI::App* parent) {
  CLI::App& added = *(parent == nullptr ? app : *parent).add_subcommand(name, help);
  // This runs before CLI11 looks for the required flags, which the file may supply.
  added
      .add_option_function<std::string>(
          "--config", [this](const std::string& path) { load_settings(path); },
          "A TOML file of settings")
      ->envname("SPACE_CONFIG")
      ->type_name("PATH")
      ->default_str(kUsualSettingsFile)
      ->force_callback();
  // With any other kind of callback, CLI11 reads the variables of commands that were not chosen
  // too, and they override the flags of the one that was.
  return *added.parse_complete_callback([this, &added, command = std::move(command)] {
    apply_settings(added);
    chosen = command;
  });
}

void CommandTree::parse(std::vector<std::string> words) {
  if (words.empty() || words[0] == "help") {
    std::erase(words, "help");
    words.emplace_back("--help");
  }
  check_command_words(app, words);
  std::ranges::reverse(words);
  app.parse(words);
}

void CommandTree::load_settings(const std::string& path) {
  if (path == kUsualSettingsFile && ::access(kUsualSettingsFile, R_OK) != 0) return;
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
      ::setenv(variable_for(cat("--", key)).c_str(), join(entry->values, "").c_str(), 0);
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
      throw Error(Code::invalid_argument, entry->place, ": ", error.what());
    }
  }
}

int main(int argc, char** argv, std::string_view version, std::string_view agent,
         std::string_view packer) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  // Engines live on after us, and must not hold whatever our parent left open.
  ::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  ::umask(022);  // Every private file states its own mode.

  CommandTree tree;
  tree.app.set_version_flag("--version", cat("space ", version));
  tree.app.require_subcommand(1);
  const std::array settings{add_host_commands(tree, agent, packer),
                            add_client_commands(tree),
                            add_image_commands(tree),
                            add_pool_commands(tree),
                            add_node_commands(tree),
                            add_account_commands(tree)};
  add_completion_commands(tree);
  add_examples(tree.app);
  int exit_code = 2;
  try {
    tree.parse({argv + std::min(argc, 1), argv + argc});
    exit_code = 1;
    run_loop([&](const Executor& executor) {
      return store_exit_code(tree.chosen(executor), exit_code);
    });
  } catch (const CLI::ParseError& error) {
    if (tree.app.exit(error) == 0) return 0;
    if (error.get_exit_code() == static_cast<int>(CLI::ExitCodes::ExtrasError) &&
        std::ranges::any_of(std::array{"run", "exec", "shell"},
                            [&](const char* name) { return tree.app.got_subcommand(name); }))
      complain("a command's own flags go after --");
  } catch (...) {
    const Error error = Error::from();
    if (error.code() == Code::cancelled) return 128 + SIGINT;
    complain(error.what());
  }
  return exit_code;
}

}  // namespace space::cli
