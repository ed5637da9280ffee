#include "guest/profile.hpp"

#include <ctime>
#include <map>

#include "base/error.hpp"

namespace space::guest {

void Profile::become(protocol::Identity identity) {
  identity_ = std::move(identity);
  // gVisor refuses, and need not: it follows the host's clock.
  const timespec time{identity_.unix_time_us / 1'000'000,
                      identity_.unix_time_us % 1'000'000 * 1000};
  ::clock_settime(CLOCK_REALTIME, &time);

  const std::string& name = identity_.host_name;
  check(::sethostname(name.data(), name.size()), "set the host name");
  make_folder("/etc");
  const FileOptions options{.mode = 0644, .durable = false};
  replace_file("/etc/hostname", name + '\n', options);
  replace_file("/etc/hosts", cat("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 ", name, '\n'),
               options);
  replace_file("/etc/resolv.conf", cat("nameserver ", protocol::kHostIp, '\n'), options);
}

bool Profile::accepts(std::string_view secret) const {
  return secrets_equal(secret, identity_.secret);
}

User Profile::user(const std::string& name) const {
  return find_user(name.empty() ? identity_.user : name);
}

std::vector<std::string> Profile::environment(const User& user,
                                              const std::vector<protocol::Variable>& extra) const {
  std::map<std::string, std::string> merged{{"PATH", std::string{kStandardPath}},
                                            {"HOME", user.home},
                                            {"USER", user.name},
                                            {"LOGNAME", user.name},
                                            {"SHELL", user.shell}};
  for (const auto& [name, value] : identity_.env) merged[name] = value;
  for (const auto& [name, value] : extra) merged[name] = value;
  std::vector<std::string> env;
  env.reserve(merged.size());
  for (const auto& [name, value] : merged) env.push_back(cat(name, '=', value));
  return env;
}

}  // namespace space::guest
