// `space ssh` and `space ssh-config`. OpenSSH's client runs `space ssh-proxy` in place of a TCP
// connection, and that starts an sshd for this one connection as a command in the sandbox.
#include <csignal>

#include "api/web/assets.hpp"
#include "base/subprocess.hpp"
#include "cli/client/remote_process.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/ssh/client_config.hpp"

namespace space::cli {
namespace {

struct SshOptions {
  std::string sandbox;
  std::string user;
  std::vector<std::string> arguments;
  std::string file;
};

Task<std::string> find_host(ApiClient& api, std::string host) {
  if (host.ends_with(ssh::kHostSuffix)) host.resize(host.size() - ssh::kHostSuffix.size());
  return find_sandbox(api, std::move(host));
}

Task<> wake_if_asleep(ApiClient& api, std::string id) {
  ApiClient::Request request{"GET", sandbox_path(id)};
  const std::string state = text_at(co_await api.call(std::move(request)), "state");
  if (state.starts_with("paus") || state.starts_with("suspend"))
    co_await api.run_operation("POST", sandbox_path(id) + ":wake");
}

Task<std::string> default_user_of(ApiClient& api, std::string id) {
  co_await wake_if_asleep(api, id);
  std::string name;
  const CommandOptions command{.line = R"(printf %s "$USER")"};
  RemoteProcess process{api, std::move(id), command, RemoteProcess::Mode::output_only,
                        [&](int descriptor, std::string_view bytes) {
                          if (descriptor == STDOUT_FILENO) add_to_tail(name, bytes, 256);
                        }};
  co_await process.run();
  co_return name;
}

Task<int> open_ssh(ClientOptions client, SshOptions options, Format /*format*/) {
  ApiClient api{client};
  const ssh::ClientConfig config;
  if (options.user.empty()) options.user = co_await default_user_of(api, options.sandbox);
  if (!is_alphanumeric_or(options.user, "._-"))
    throw Error(Code::invalid_argument, "ssh cannot log in as ", quote(options.user));
  std::vector<std::string> argv{"ssh", "-l", options.user};
  for (const std::string& option : config.options(client)) argv.insert(argv.end(), {"-o", option});
  argv.push_back(cat(options.sandbox, ssh::kHostSuffix));
  argv.insert(argv.end(), options.arguments.begin(), options.arguments.end());
  ::execvp("ssh", pointers_to(argv).data());
  throw Error::from_errno(errno, "run ssh");
}

Task<int> write_ssh_config(ClientOptions client, SshOptions options, Format /*format*/) {
  const fs::path file =
      options.file.empty() ? ssh::home_folder() / ".ssh/config" : fs::absolute(options.file);
  ssh::ClientConfig{}.install(client, file);
  print_diagnostic("with ", file, ", `ssh NAME", ssh::kHostSuffix, "` reaches the sandbox NAME");
  co_return 0;
}

// Fails only if the server says that there is no such sandbox. ssh then looks the host up in DNS,
// which it must not do merely because the server is down.
Task<int> note_default_user(ClientOptions client, SshOptions options, Format /*format*/) {
  try {
    ApiClient api{client};
    const std::string id = co_await find_host(api, options.sandbox);
    const std::string user = co_await default_user_of(api, id);
    ssh::ClientConfig{}.set_default_user(options.sandbox, user);
  } catch (const Error& error) {
    if (error.code() == Code::not_found) throw;  // The proxy will meet and report any other.
  }
  co_return 0;
}

Task<int> proxy_to_sshd(ClientOptions client, SshOptions options, Format /*format*/) {
  ApiClient api{client};
  const std::string id = co_await find_host(api, options.sandbox);
  co_await wake_if_asleep(api, id);
  // ssh sends SIGHUP as it exits. The end of input says the same, and lets sshd end by itself.
  // Killing it would also kill what the session has left running, such as tmux.
  (void)std::signal(SIGHUP, SIG_IGN);
  // sshd hands each terminal to the group tty. Linux has already done that, but gVisor has not.
  const CommandOptions command{
      .user = options.user + ":+tty",
      .argv = {"/bin/sh", "-c", cat(api::asset("src/cli/ssh/sshd.sh").value()), "sshd",
               ssh::ClientConfig{}.public_key()}};
  RemoteProcess process{api, id, command, RemoteProcess::Mode::with_input};
  try {
    co_await process.run();
  } catch (const Error& error) {
    if (error.system_errno() != EPIPE) throw;
  }
  co_return process.exit_code();
}

}  // namespace

void add_ssh_commands(CommandTree& tree) {
  const ClientCommands<SshOptions> commands{tree};
  SshOptions& options = commands.options();

  CLI::App& open = commands.add_for_sandbox("ssh", "Log in to a sandbox with OpenSSH", open_ssh);
  setting(open, "--user", options.user, "Who logs in");
  open.add_option("arguments", options.arguments, "ssh's own options and command, after --");

  commands
      .add("ssh-config", "Let ssh, scp, rsync and editors reach sandboxes as NAME.space",
           write_ssh_config)
      .add_option("--file", options.file,
                  "The ssh configuration to add to; ~/.ssh/config by default");

  CLI::App& user = commands.add("ssh-user", "Started by ssh", note_default_user);
  CLI::App& proxy = commands.add("ssh-proxy", "Started by ssh", proxy_to_sshd);
  proxy.add_option("--user", options.user);
  for (CLI::App* command : {&user, &proxy}) {
    add_sandbox_argument(*command, options.sandbox);
    hide_from_help(*command);
  }

  tree.add_examples(R"(
space ssh dev
space ssh dev -- -L 8000:localhost:3000 -N
space ssh-config
)");
}

}  // namespace space::cli
