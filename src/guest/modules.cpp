#include "guest/modules.hpp"

#include <fnmatch.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "protocol/messages.hpp"

namespace space::guest {
namespace {

std::string read_index(const char* name) {
  return read_file_or_empty(module_folders().first / name);
}

// Hyphens and underscores are the same in a module's name.
std::string normalized(std::string_view name) {
  std::string text{name};
  std::ranges::replace(text, '-', '_');
  return text;
}

// The kernel asks for modules by aliases, such as fs-fuse. Each line is "alias PATTERN MODULE".
std::vector<std::string> modules_for(const std::string& alias) {
  std::vector<std::string> names{normalized(alias)};
  const std::string index = read_index("modules.alias");
  for (const std::string_view line : split(index, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() == 3 && ::fnmatch(cat(words[1]).c_str(), alias.c_str(), 0) == 0)
      names.push_back(normalized(words[2]));
  }
  return names;
}

// Returns false if there is no such module. Each line of the index is "FILE: DEPENDENCY…", where
// the last dependency must be loaded first.
bool load_module(const std::string& name) {
  constexpr int kCompressedFile = 4;  // MODULE_INIT_COMPRESSED_FILE
  const std::string index = read_index("modules.dep");
  for (const std::string_view line : split(index, '\n')) {
    if (normalized(line.substr(0, line.find('.'))) != name) continue;
    std::vector<std::string_view> files = split(line, ' ');
    files[0].remove_suffix(1);
    for (; !files.empty(); files.pop_back()) {
      const Fd file = open_file(module_folders().first / files.back(), O_RDONLY);
      const long result = ::syscall(SYS_finit_module, file.get(), "", kCompressedFile);
      // ENODEV comes from an accelerated driver on a CPU that lacks the feature it needs.
      if (result < 0 && errno != EEXIST && errno != ENODEV) check(result, "load ", files.back());
    }
    return true;
  }
  return false;
}

// Opening one of these devices loads its module. Each line is "MODULE PATH cMAJOR:MINOR".
void create_static_devices() {
  const std::string index = read_index("modules.devname");
  for (const std::string_view line : split(index, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() != 3 || !words[2].starts_with('c')) continue;
    const auto numbers = split(words[2].substr(1), ':');
    const fs::path device = cat("/dev/", words[1]);
    make_folder(device.parent_path());
    ::mknod(device.c_str(), S_IFCHR | 0600,
            makedev(parse_number<unsigned>(numbers.at(0)).value(),
                    parse_number<unsigned>(numbers.at(1)).value()));
  }
  for (const char* for_anyone : {"/dev/fuse", "/dev/net/tun"}) ::chmod(for_anyone, 0666);
}

}  // namespace

std::pair<fs::path, fs::path> module_folders() {
  utsname system{};
  ::uname(&system);
  return {protocol::agent_file("modules"), cat("/lib/modules/", &system.release[0])};
}

void keep_modules(const fs::path& root) {
  const auto [ours, usual] = module_folders();
  const fs::path target = root / ours.relative_path();
  make_folder(target);
  // This fails on a host whose guest kernel was unpacked by an older setup, without modules.
  ::mount(usual.c_str(), target.c_str(), nullptr, MS_BIND, nullptr);
}

void enable_module_loading() {
  const std::string helper = protocol::agent_file("modprobe");
  fs::create_symlink(protocol::kAgentPath, helper);
  write_file("/proc/sys/kernel/modprobe", helper);
  create_static_devices();
}

int modprobe_main(const std::vector<std::string>& arguments) {
  int status = 0;
  for (const std::string& argument : std::span{arguments}.subspan(1)) {
    if (!argument.starts_with('-') &&
        std::ranges::count_if(modules_for(argument), load_module) == 0)
      status = 1;
  }
  return status;
}

}  // namespace space::guest
