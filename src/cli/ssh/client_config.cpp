#include "cli/ssh/client_config.hpp"

#include "base/subprocess.hpp"
#include "cli/framework/console.hpp"

namespace space::cli::ssh {
namespace {

// ssh expands % in commands and in the names of keys.
std::string with_percents_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '%' ? 2 : 1, c);
  return escaped;
}

// Returns the shell command that runs one of our commands against the same server. An editor starts
// ssh with few variables, so all that is known now is spelled out, except for the key.
std::string own_command(std::string_view name, const ClientOptions& client) {
  std::string line = cat(shell_word(fs::canonical("/proc/self/exe").native()), ' ', name,
                         " --data-dir ", shell_word(fs::absolute(client.data_dir).native()));
  if (!client.api_url.empty()) line += " --api-url " + shell_word(client.api_url);
  if (!client.data_plane_url.empty())
    line += " --data-plane-url " + shell_word(client.data_plane_url);
  return with_percents_escaped(line);
}

}  // namespace

fs::path home_folder() {
  const char* home = std::getenv("HOME");
  if (home == nullptr) throw Error(Code::failed_precondition, "set HOME to your home folder");
  return home;
}

ClientConfig::ClientConfig() : folder_(home_folder() / ".config/space/ssh") {
  make_folder(folder_, 0700);
  make_folder(folder_ / "users");
  const Fd lock = open_file(folder_, O_RDONLY | O_DIRECTORY);
  lock_exclusively(lock, "another `space ssh`", 60s);
  if (fs::exists(folder_ / "key") && fs::exists(folder_ / "key.pub")) return;
  const auto keygen = find_program("ssh-keygen");
  if (!keygen)
    throw Error(Code::failed_precondition, "ssh is not installed here: install openssh-client");
  fs::remove(folder_ / "key");
  run_tool({*keygen, "-q", "-t", "ed25519", "-N", "", "-C", "space", "-f", folder_ / "key"});
}

std::string ClientConfig::public_key() const { return cat(trim(read_file(folder_ / "key.pub"))); }

// The API key is what admits the client, and the connection to the server is what proves the
// sandbox. So the client's key is only a formality, and there is no host key to check.
std::vector<std::string> ClientConfig::options(const ClientOptions& client) const {
  return {cat("ProxyCommand ", own_command("ssh-proxy", client), " --user '%r' -- '%h'"),
          cat("IdentityFile \"", with_percents_escaped(cat(folder_ / "key")), '"'),
          "IdentitiesOnly yes",
          "StrictHostKeyChecking no",
          "UserKnownHostsFile /dev/null",
          "UpdateHostKeys no",
          "LogLevel ERROR"};
}

void ClientConfig::install(const ClientOptions& client, const fs::path& ssh_config) const {
  // Without a user, ssh would log in under the local user's name. The command after `exec` writes
  // the sandbox's default user to a file, just in time for the `Include`. It fails for a host that
  // is no sandbox, since .space is also a real domain.
  const std::string text =
      cat("# Written by `space ssh-config`.\nMatch host *", kHostSuffix, " exec \"",
          own_command("ssh-user", client), " -- '%h'\"\n  ", join(options(client), "\n  "),
          "\n  Include \"", folder_ / "users/*", "\"\n");
  replace_file(folder_ / "config", text);

  // The line goes first, because after a `Host` line it would apply to that host alone.
  const std::string include = cat("Include \"", folder_ / "config", '"');
  const fs::path file = fs::weakly_canonical(ssh_config);  // Dotfiles are often links.
  make_folder(file.parent_path(), 0700);
  const std::string old = fs::exists(file) ? read_file(file) : "";
  if (old.find(include) == std::string::npos)
    replace_file(file, cat(include, '\n', without_bom(old)));
}

void ClientConfig::set_default_user(const std::string& host, const std::string& user) const {
  // The user's name comes from the guest, and must not add lines to ssh's configuration.
  if (user.empty() || !is_alphanumeric_or(user, "._-") || !is_alphanumeric_or(host, "._-")) return;
  std::error_code gone;
  for (const auto& old : fs::directory_iterator{folder_ / "users"}) {
    if (old.last_write_time(gone) < fs::file_time_type::clock::now() - 24h) fs::remove(old, gone);
  }
  replace_file(folder_ / "users" / host, cat("Host ", host, "\n  User ", user, '\n'),
               {.durable = false});
}

}  // namespace space::cli::ssh
