// Shell completion. Each shell's script only asks `space complete`, so none falls out of date.
#include "cli/client/api_client.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/flags.hpp"

namespace space::cli {
namespace {

constexpr const char* kBash = R"sh(_space() {
  mapfile -t COMPREPLY < <("$1" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _space space)sh";

constexpr const char* kZsh = R"sh(#compdef space
_space() {
  local -a found=(${(f)"$($words[1] complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  (( $#found )) && compadd -a found || _files
}
compdef _space space)sh";

constexpr const char* kFish =
    R"sh(complete -c space -a '(space complete -- (commandline -opc)[2..] (commandline -ct | string collect -a) 2>/dev/null)')sh";

Task<> add_sandbox_names(const fs::path& data_dir, std::vector<std::string>& words) {
  ApiClient api{ClientOptions{data_dir, secret_variable("SPACE_API_URL"), "",
                              secret_variable("SPACE_API_TOKEN")}};
  for (const json::value& sandbox : co_await api.list("/sandboxes")) {
    // A shell puts the word on the command line as it is.
    const bool has_plain_name =
        sandbox.at("name").is_string() && is_alphanumeric_or(text_at(sandbox, "name"), "._-");
    words.push_back(text_at(sandbox, has_plain_name ? "name" : "id"));
  }
}

// The last of `typed` is the word under the cursor.
Task<int> complete(CommandTree& tree, std::vector<std::string> typed) {
  const std::string partial = typed.empty() ? "" : typed.back();
  if (!typed.empty()) typed.pop_back();
  CLI::App* command = &tree.app;
  size_t arguments = 0;
  for (const std::string& word : typed) {
    const auto found =
        command->get_subcommands([&](CLI::App* each) { return each->check_name(word); });
    found.empty() ? (void)++arguments : (void)(command = found[0]);
  }

  std::vector<std::string> words;
  if (partial.starts_with('-')) {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
    }
  } else if (command->get_option_no_throw("sandboxes") != nullptr ||
             (command->get_option_no_throw("sandbox") != nullptr && arguments == 0)) {
    co_await finishes_within(2s, add_sandbox_names(tree.data_dir, words));
  } else {
    for (const CLI::App* each : visible_commands(*command)) words.push_back(each->get_name());
  }
  for (const std::string& word : words) {
    if (word.starts_with(partial)) print(word);
  }
  co_return 0;
}

Task<int> print_script(std::string shell) {
  const std::map<std::string, const char*> scripts{{"bash", kBash}, {"fish", kFish}, {"zsh", kZsh}};
  print(scripts.at(shell));
  co_return 0;
}

}  // namespace

void add_completion_commands(CommandTree& tree) {
  const auto shell = std::make_shared<std::string>();
  tree.add("completion", "Print a shell's completion script",
           [shell](const Executor&) { return print_script(*shell); })
      .add_option("shell", *shell)
      ->required()
      ->check(CLI::IsMember({"bash", "fish", "zsh"}));

  const auto typed = std::make_shared<std::vector<std::string>>();
  CLI::App& command = tree.add("complete", "Called by those scripts",
                               [&tree, typed](const Executor&) { return complete(tree, *typed); });
  command.group("")->add_option("words", *typed);
  tree.add_data_dir(command);
}

}  // namespace space::cli
