// `space completion`, and the hidden `space complete` that its scripts call.
#include "cli/framework/completion.hpp"

#include "cli/client/api_client.hpp"
#include "cli/commands/commands.hpp"

namespace space::cli {
namespace {

Task<> add_sandbox_names(const fs::path& data_dir, std::vector<std::string>& words) {
  ApiClient api{ClientOptions{data_dir, secret_variable("SPACE_API_URL"), "",
                              secret_variable("SPACE_API_TOKEN")}};
  for (const json::value& sandbox : co_await api.list("/sandboxes")) {
    // The shell inserts a completion without quoting it, so a sandbox whose name has special
    // characters is offered by its id.
    const bool has_plain_name =
        sandbox.at("name").is_string() && is_alphanumeric_or(text_at(sandbox, "name"), "._-");
    words.push_back(text_at(sandbox, has_plain_name ? "name" : "id"));
  }
}

Task<int> print_completions(CommandTree& tree, std::vector<std::string> typed) {
  Completions found = find_completions(tree.app, std::move(typed));
  if (found.expects_sandbox)
    co_await finishes_within(2s, add_sandbox_names(tree.data_dir, found.words));
  for (const std::string& word : found.words) {
    if (word.starts_with(found.prefix)) print(word);
  }
  co_return 0;
}

Task<int> print_script(std::string shell) {
  print(completion_script(shell));
  co_return 0;
}

}  // namespace

void add_completion_commands(CommandTree& tree) {
  auto& shell = tree.make_options<std::string>();
  CLI::App& completion = tree.add("completion", "Print a shell's completion script",
                                  [&shell](const Executor&) { return print_script(shell); });
  completion.add_option("shell", shell)->required()->check(CLI::IsMember({"bash", "fish", "zsh"}));

  auto& typed = tree.make_options<std::vector<std::string>>();
  CLI::App& complete =
      tree.add("complete", "Called by those scripts",
               [&tree, &typed](const Executor&) { return print_completions(tree, typed); });
  complete.add_option("words", typed);
  tree.add_data_dir(complete);
  hide_from_help(complete);

  tree.add_examples("space completion bash > /etc/bash_completion.d/space");
}

}  // namespace space::cli
