#include "guest/profile.hpp"

#include <fcntl.h>
#include <linux/random.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "base/error.hpp"
#include "base/sparse.hpp"
#include "guest/image_additions.hpp"
#include "guest/procfs.hpp"
#include "guest/trust.hpp"

namespace space::guest {

namespace {

// At first, glibc's malloc returns freed memory to the kernel as soon as it has 128 KiB, and must
// then fault it in again. Page faults are so slow on gVisor that `git add` spends most of its time
// in them. So this raises the thresholds, at most to where malloc raises them by itself once a
// program has freed a large block. Whoever sets any of malloc's variables gets only their own.
void tune_malloc(std::map<std::string, std::string>& env) {
  static const int64_t trim_bytes = std::min(total_memory_bytes() / 32, 64 * kMiB);
  const auto is_for_malloc = [](const auto& entry) { return entry.first.starts_with("MALLOC_"); };
  if (std::ranges::any_of(env, is_for_malloc)) return;
  env["MALLOC_TRIM_THRESHOLD_"] = cat(trim_bytes);
  env["MALLOC_MMAP_THRESHOLD_"] = cat(trim_bytes / 2);
}

// Mixes `entropy` into the kernel's pool, and makes the random generator reseed from it at once.
void reseed_kernel(std::string_view entropy) {
  const Fd device = open_file("/dev/urandom", O_WRONLY);
  if (::write(device.get(), entropy.data(), entropy.size()) > 0)
    ::ioctl(device.get(), RNDRESEEDCRNG);
}

// Replaces the sandbox host name that follows the text `before` in `file` by `name`. All such names
// have the same length, so it is overwritten in place, which is faster and works on a full disk.
// Returns false if the file has no such name.
bool replace_host_name_in(const fs::path& file, std::string_view before, const std::string& name) {
  const std::string text = read_file_or_empty(file);
  const std::string marker = cat(before, "sbx-");
  const size_t found = text.find(marker);
  if (found == std::string::npos) return false;
  const size_t at = found + before.size();
  const size_t end = text.find_first_not_of("0123456789abcdef", found + marker.size());
  if (const std::string old = text.substr(at, end - at); old != name && old.size() == name.size())
    write_at(open_file(file, O_WRONLY), static_cast<int64_t>(at), name);
  return true;
}

// Writes /etc/hosts, /etc/hostname and /etc/resolv.conf. If a sandbox has used this disk before,
// only the host name is updated, so that the user's edits to these files are kept.
void write_network_files(const std::string& name) {
  const FileOptions options{.mode = 0644, .durable = false};
  if (replace_host_name_in("/etc/hosts", "127.0.1.1 ", name)) {
    if (!replace_host_name_in("/etc/hostname", "", name) &&
        read_file_or_empty("/etc/hostname").empty())
      replace_file("/etc/hostname", name + '\n', options);
    return;
  }
  make_folder("/etc");
  replace_file("/etc/hostname", name + '\n', options);
  replace_file("/etc/resolv.conf", cat("nameserver ", protocol::kHostIp, '\n'), options);
  replace_file("/etc/hosts", cat("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 ", name, '\n'),
               options);
}

}  // namespace

void Profile::apply_identity(protocol::Identity identity) {
  const bool is_new_sandbox = identity.host_name != identity_.host_name;
  const bool is_boot = identity_.host_name.empty();
  identity_ = std::move(identity);
  set_clock(identity_.unix_time_us);
  // gVisor gets all its random bytes from the host.
  if (kernel_ == Kernel::linux_vm) reseed_kernel(identity_.entropy);
  if (!identity_.trust_anchor.empty()) trust_variables_ = trust_variables();
  // Publish the sandbox's variables in a file. Apps cannot get them in their environment, because
  // they may have started before the snapshot that this sandbox was restored from.
  std::string variables;
  for (const auto& [name, value] : identity_.env) variables += cat(name, '=', value, '\0');
  if (is_boot || variables != published_variables_)
    replace_file(protocol::agent_file("environ"), variables, {.durable = false});
  published_variables_ = std::move(variables);
  if (is_boot && !identity_.only_inspects) add_to_image(identity_);
  // A guest that only inspects its disk must not touch /etc/hosts either, so that the file keeps
  // the change time that it had in the sandbox.
  if (!is_new_sandbox || identity_.only_inspects) return;
  const std::string& name = identity_.host_name;
  check(::sethostname(name.data(), name.size()), "set the host name");
  try {
    write_network_files(name);
    if (installed_anchor_ != identity_.trust_anchor) install_trust_anchor(identity_.trust_anchor);
    installed_anchor_ = identity_.trust_anchor;
    if (std::error_code ignored; is_boot) fs::create_directories(identity_.workdir, ignored);
  } catch (const Error& error) {
    // A sandbox with a full disk must still start, or nobody could delete files from it.
    if (is_boot && error.system_errno() != ENOSPC) throw;
  }
}

void Profile::set_clock(int64_t unix_time_us) {
  // gVisor follows the host's clock.
  const timespec time{unix_time_us / 1'000'000, unix_time_us % 1'000'000 * 1000};
  if (kernel_ == Kernel::linux_vm) ::clock_settime(CLOCK_REALTIME, &time);
  awake_since_ = now();
}

bool Profile::accepts(std::string_view secret) const {
  return secrets_equal(secret, identity_.secret);
}

User Profile::user(const std::string& name) const {
  return find_user(name.empty() ? identity_.user : name);
}

fs::path Profile::resolve_path(const User& user, const std::string& path, RelativeTo base) const {
  if (path.starts_with('/') || (base == RelativeTo::home && !path.empty()))
    return resolve(user, path);
  if (path == "~" || path.starts_with("~/")) return resolve(user, '.' + path.substr(1));
  const fs::path folder = resolve(user, identity_.workdir);
  std::error_code ignored;
  return resolve(user, (fs::is_directory(folder, ignored) ? folder : "/") / path);
}

std::pair<User, fs::path> Profile::locate(const protocol::UserPath& place) const {
  User found = user(place.user);
  found.privileged = place.privileged;
  const RelativeTo base = place.privileged ? RelativeTo::home : RelativeTo::workdir;
  return {found, resolve_path(found, place.path, base)};
}

std::vector<std::string> Profile::environment(const User& user,
                                              const std::vector<protocol::Variable>& extra,
                                              bool with_sandbox) const {
  std::map<std::string, std::string> merged{{"PATH", std::string{kStandardPath}},
                                            {"HOME", user.home},
                                            {"USER", user.name},
                                            {"LOGNAME", user.name},
                                            {"SHELL", user.shell}};
  for (const auto& [name, value] : trust_variables_) merged[name] = value;
  for (const auto& [name, value] : identity_.env) {
    if (with_sandbox) merged[name] = value;
  }
  for (const auto& [name, value] : extra) merged[name] = value;
  interception_.add_variables(merged);
  if (kernel_ == Kernel::gvisor) tune_malloc(merged);
  if (merged.at("PATH") != kStandardPath) merged[kLoginPathVariable] = merged.at("PATH");
  std::vector<std::string> env;
  env.reserve(merged.size());
  for (const auto& [name, value] : merged) env.push_back(cat(name, '=', value));
  return env;
}

}  // namespace space::guest
