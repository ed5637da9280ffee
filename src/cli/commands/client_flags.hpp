#pragma once

#include <functional>
#include <vector>

#include "cli/framework/flags.hpp"

namespace space::cli {

// What the groups of commands that speak to a server have in common.
class ClientFlags {
 protected:
  explicit ClientFlags(CommandTree& tree) : tree_(tree) {}

  ClientOptions client() const {
    return {tree_.data_dir, api_url_, data_plane_url_, secret_variable("SPACE_API_TOKEN")};
  }

  CLI::App& add_client_command(const std::string& name, const std::string& help,
                               std::function<Task<int>()> work, CLI::App* parent = nullptr) {
    CLI::App& command =
        tree_.add(name, help, [work = std::move(work)](const Executor&) { return work(); }, parent);
    tree_.add_data_dir(command);
    setting(command, "--api-url", api_url_, "The server, if it is not the data folder's");
    setting(command, "--data-plane-url", data_plane_url_, "Its data plane");
    return command;
  }

  static void repeatable(CLI::App& command, const std::string& flag,
                         std::vector<std::string>& values, const std::string& help) {
    setting(command, flag, values, help + "; may be repeated")
        ->allow_extra_args(false)
        ->default_str("");
  }

  // For a command that changes what exists: a default that is meant for new things must not count.
  static CLI::App& from_flags_alone(CLI::App& command) {
    constexpr std::array kKept{"config", "data-dir", "api-url", "data-plane-url", "json", "org"};
    for (CLI::Option* option : command.get_options()) {
      if (std::ranges::count(kKept, option->get_single_name()) == 0) option->envname("");
    }
    return command;
  }

  // As from an unset shell variable. It would otherwise mean the managing organisation.
  static std::string refuse_empty(const std::string& text) {
    return text.empty() ? "it is empty" : "";
  }

  static void add_size_settings(CLI::App& command, SandboxOptions& sandbox) {
    setting(command, "--vcpu", sandbox.vcpu, "A sandbox's processors");
    setting(command, "--memory-mib", sandbox.memory_mib, "Its memory");
    setting(command, "--disk-mib", sandbox.disk_mib, "Its disk");
  }

  static void add_network_settings(CLI::App& command, SandboxOptions& sandbox) {
    repeatable(
        command, "--allow", sandbox.allow,
        "What it may reach: a domain, *.domain, address or range, or pip, npm, apt, github or all");
    repeatable(command, "--credential", sandbox.credentials,
               "The name of a credential to send to its hosts");
  }

  CommandTree& tree_;

 private:
  std::string api_url_;
  std::string data_plane_url_;
};

}  // namespace space::cli
