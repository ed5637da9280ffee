#include "cli/client/mirrors.hpp"

#include <set>

#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "model/destination.hpp"

namespace space::cli {
namespace {

std::string env_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Returns the hosts of the URLs in a package manager's settings, skipping comment lines.
std::vector<std::string> hosts_in(std::string_view settings, std::string_view tool) {
  std::set<std::string> hosts;
  for (const std::string_view line : split(settings, '\n')) {
    const size_t scheme = line.find("://");
    if (scheme == std::string_view::npos || trim(line).starts_with('#')) continue;
    std::string_view authority = line.substr(scheme + 3);
    authority = authority.substr(0, authority.find_first_of("/ \t\r"));
    authority.remove_prefix(authority.rfind('@') + 1);
    if (const auto host = host_name(authority.substr(0, authority.find(':')))) hosts.insert(*host);
  }
  if (hosts.empty()) {
    throw Error(Code::invalid_argument, "this machine has no settings for ", tool,
                ": name its registry's host instead of the preset");
  }
  return {hosts.begin(), hosts.end()};
}

}  // namespace

// The system images are built from this machine's apt sources, so their guests use the same hosts.
std::vector<std::string> apt_hosts() {
  std::string sources = read_file_or_empty("/etc/apt/sources.list");
  std::error_code ignored;
  for (const char* folder : {"/etc/apt/sources.list.d", "/etc/apt/mirrors"}) {
    for (const auto& file : fs::directory_iterator{folder, ignored})
      sources += '\n' + read_file_or_empty(file.path());
  }
  return hosts_in(sources, "apt");
}

std::vector<std::string> npm_hosts() {
  std::string registry = env_or_empty("NPM_CONFIG_REGISTRY");
  if (registry.empty() && find_program("npm")) {
    registry = run_tool({"env", "PATH=" + env_or_empty("PATH"), "HOME=" + env_or_empty("HOME"),
                         "npm", "config", "get", "registry"});
  }
  return hosts_in(registry, "npm");
}

}  // namespace space::cli
