#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli::ssh {

// To OpenSSH, a sandbox is the host NAME.space.
constexpr std::string_view kHostSuffix = ".space";

// The files with which OpenSSH's client reaches sandboxes. They are in the user's settings folder.
class ClientConfig {
 public:
  // Makes the folder and the key, if they are missing.
  ClientConfig();

  std::string public_key() const;
  // Returns the options for a connection to a sandbox, as lines of ssh_config(5).
  std::vector<std::string> options(const ClientOptions& client) const;
  // Writes the options for all sandboxes to a file of their own, which `ssh_config` then includes.
  void install(const ClientOptions& client, const fs::path& ssh_config) const;
  // Sets who logs in to `host` unless ssh is given a user.
  void set_default_user(const std::string& host, const std::string& user) const;

 private:
  fs::path folder_;
};

fs::path home_folder();

}  // namespace space::cli::ssh
