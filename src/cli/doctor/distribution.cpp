#include "cli/doctor/distribution.hpp"

#include <sys/utsname.h>

#include <algorithm>

#include "base/error.hpp"

namespace space::cli {

Distribution::Distribution(std::string_view os_release, fs::path modules)
    : modules_(std::move(modules)) {
  for (const std::string_view line : split(os_release, '\n')) {
    const std::string_view key = line.substr(0, line.find('='));
    std::string value{trim(line.substr(std::min(key.size() + 1, line.size())))};
    std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
    if (key == "PRETTY_NAME") name_ = value;
    if (key == "ID" || key == "ID_LIKE") ids_ += ' ' + value;
  }
}

Distribution Distribution::of_this_host() {
  utsname kernel{};
  check(::uname(&kernel), "find the kernel's version");
  return {read_file_or_empty("/etc/os-release"), fs::path{"/lib/modules"} / kernel.release};
}

bool Distribution::is_like(std::string_view id) const {
  return std::ranges::count(split(ids_, ' '), id) > 0;
}

std::string Distribution::install(const Package& package) const {
  const auto named = [&](std::string_view name) { return name.empty() ? package.debian : name; };
  if (is_like("debian")) return cat("sudo apt-get install ", package.debian);
  if (is_like("fedora") || is_like("rhel")) return cat("sudo dnf install ", named(package.fedora));
  if (is_like("arch")) return cat("sudo pacman -S ", named(package.arch));
  if (is_like("suse")) return cat("sudo zypper install ", named(package.suse));
  return cat("install what Debian calls ", package.debian);
}

std::string Distribution::provide_module(std::string_view module) const {
  // The kernel loads a module by itself, unless a blacklist or a container is in the way.
  std::string load = cat("sudo modprobe ", module);
  const std::string index = read_file_or_empty(modules_ / "modules.dep");
  // A container has no modules, and an upgrade may have removed those of the running kernel.
  if (index.empty()) return cat(load, ", outside any container; after a kernel upgrade, reboot");
  if (index.find(cat('/', module, ".ko")) != std::string::npos) return load;
  // These distributions split their kernel, and leave a part out of their cloud images.
  if (is_like("ubuntu"))
    return cat("sudo apt-get install linux-modules-extra-", kernel(), " && ", load);
  if (is_like("fedora") || is_like("rhel"))
    return cat("sudo dnf install kernel-modules-", kernel(), " kernel-modules-extra-", kernel(),
               " && ", load);
  return cat(install({"linux-image-amd64", "kernel", "linux", "kernel-default"}),
             " && sudo reboot");
}

}  // namespace space::cli
