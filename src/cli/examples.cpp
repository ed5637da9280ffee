// The examples in --help. A command shows those that use it, or else those of its group.
#include "cli/framework/flags.hpp"

namespace space::cli {
namespace {

constexpr std::string_view kFirstSteps = R"(First steps:
  sudo space up                                  # a server on this machine
  space run -- python3 -c 'print(6 * 7)'         # in another terminal
  space sandbox create --name dev && space shell dev

Each command has --help, with examples.)";

constexpr std::string_view kExamples = R"(
sudo space up
sudo space up --runtime gvisor --listen 0.0.0.0:8080 --log-format json
sudo space up --config space.toml
space serve api --listen 0.0.0.0:8080
space serve controller --placement kubernetes
sudo space serve worker --controller controller.example:8070
sudo space migrate --database-url postgresql://space@db.example/space
space down
space env --json
sudo space doctor --runtime firecracker
sudo space bench --runtime gvisor --rounds 100
space run -- python3 -c 'print(6 * 7)'
space run --image node:22 --allow npm -- npm view left-pad version
space sandbox create --name dev --allow pip,github --memory-mib 2048
space sandbox create --metadata job=42 --idle-timeout 10m --idle-action delete
space sandbox list --where job=42
space sandbox get dev --json
space sandbox suspend dev
space sandbox wake dev
space sandbox fork dev --count 3
space sandbox update dev --allow pip,npm
space sandbox set-timeout dev 30m
space sandbox delete --where job=42
space checkpoint create dev before-upgrade
space checkpoint diff dev before-upgrade /home
space checkpoint rollback dev before-upgrade
space checkpoint schedule dev 15m --keep 4
space egress log dev
space credential add github --preset github < token.txt
space credential rotate github < new-token.txt
space exec dev -- ls -l
space exec -i dev -- wc -l < notes.txt
space shell dev
space shell dev --user root
space cp ./project dev:
space cp dev:report.pdf .
space port-forward dev 8000:3000
space mcp --template code-runtime --allow pip,github --credential github
space template import python docker://python:3.13
space template build my-app ./my-app --allow pip
space template build code-runtime
space template base-snapshot my-app --state true
space template tag my-app:latest stable
space volume create notes --size-gib 10
space warm-pool create --template my-app --target-ready-slots 5 --wait
space warm-pool set-policy --template my-app --min-ready-slots 2 --max-ready-slots 20
space quota set acme --sandboxes 100 --memory-mib 65536
space node list
space node drain worker-2
space login --api-url https://space.example:8080 --email admin@example.com
space logout
space org create Acme
space user create admin@example.com --org acme < password.txt
space user set-role admin@example.com organization_admin --org acme
space key create ci --org acme
space key revoke ci --org acme
space audit --limit 20
space completion bash > /etc/bash_completion.d/space
)";

std::string examples_with(const std::string& words) {
  std::string shown;
  for (const std::string_view line : split(kExamples, '\n')) {
    if (cat(line, ' ').find(words) != std::string::npos) shown += cat("\n  ", line);
  }
  return shown;
}

void add_examples_beneath(CLI::App& parent, const std::string& path) {
  for (CLI::App* command : visible_commands(parent)) {
    const std::string words = cat(path, command->get_name(), ' ');
    // On demand, since every command pays for what is done before the parse.
    command->footer([words, path] {
      const std::string own = examples_with(words);
      return "Examples:" + (own.empty() ? examples_with(path) : own);
    });
    add_examples_beneath(*command, words);
  }
}

}  // namespace

void add_examples(CLI::App& app) {
  app.footer(std::string{kFirstSteps});
  add_examples_beneath(app, "space ");
}

}  // namespace space::cli
