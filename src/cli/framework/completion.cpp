#include "cli/framework/completion.hpp"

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

}  // namespace

const char* completion_script(const std::string& shell) {
  const std::map<std::string, const char*> scripts{{"bash", kBash}, {"fish", kFish}, {"zsh", kZsh}};
  return scripts.at(shell);
}

Completions find_completions(CLI::App& root, std::vector<std::string> typed) {
  Completions result;
  if (!typed.empty()) {
    result.prefix = typed.back();
    typed.pop_back();
  }
  CLI::App* command = &root;
  size_t arguments = 0;
  for (const std::string& word : typed) {
    const auto found =
        command->get_subcommands([&](CLI::App* each) { return each->check_name(word); });
    if (found.empty()) {
      ++arguments;
    } else {
      command = found[0];
    }
  }

  if (result.prefix.starts_with('-')) {
    // CLI11 keeps a group of options as a subcommand without a name.
    auto owners = std::as_const(*command).get_subcommands(
        [](const CLI::App* each) { return each->get_name().empty(); });
    owners.insert(owners.begin(), command);
    for (const CLI::App* owner : owners) {
      for (const CLI::Option* option : owner->get_options()) {
        for (const std::string& name : option->get_lnames()) result.words.push_back("--" + name);
      }
    }
  } else if (command->get_option_no_throw("sandboxes") != nullptr ||
             (command->get_option_no_throw("sandbox") != nullptr && arguments == 0)) {
    result.expects_sandbox = true;
  } else {
    for (const CLI::App* each : visible_commands(*command))
      result.words.push_back(each->get_name());
  }
  return result;
}

}  // namespace space::cli
