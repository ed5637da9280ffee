#include "runtime/runtime.hpp"

#include <fcntl.h>

#include "base/socket.hpp"
#include "base/subprocess.hpp"

namespace space::runtime {

Task<Stream> connect_in_jail(pid_t engine, std::string name) {
  // O_NOFOLLOW keeps a symlink in the jail from redirecting the connection. O_PATH is the only way
  // to open a socket file, and connecting through the descriptor reaches exactly that file.
  const Fd socket = open_file(cat("/proc/", engine, "/root/", name), O_PATH | O_NOFOLLOW);
  co_return co_await connect(Address::of_path(path_of(socket)));
}

Bindings vm_bindings(const LaunchPlan& plan, const fs::path& root) {
  Bindings contents;
  for (const char* name : {"vmlinux", "initramfs"})
    contents.emplace_back(root / name, Binding{plan.engine_files.at(name), Access::read_only});
  contents.emplace_back(root / "image", Binding{plan.image, Access::read_only});
  const auto add_disk = [&](const std::string& name, const fs::path& file, Access access) {
    const uid_t owner = plan.link.owner();
    if (access == Access::read_write)
      check(::chown(file.c_str(), owner, owner), "hand over ", file);
    contents.emplace_back(root / name, Binding{file, access});
  };
  add_disk("disk", plan.disk, Access::read_write);
  for (size_t index = 0; const Drive& drive : plan.drives)
    add_disk(Drive::name(index++), drive.file, drive.access());
  return contents;
}

fs::path locate_engine(const fs::path& named, const fs::path& system_dir, std::string_view name,
                       std::string_view variable) {
  if (!named.empty()) {
    if (::access(named.c_str(), X_OK) == 0 && fs::is_regular_file(named))
      return fs::canonical(named);
    throw Error(Code::failed_precondition, variable, " names ", named,
                ", which is not a program: correct or unset it");
  }
  if (const fs::path ours = system_dir / "bin" / name; fs::exists(ours)) return fs::canonical(ours);
  if (const auto found = find_program(name)) return fs::canonical(*found);
  throw Error(Code::failed_precondition, name,
              " is not installed: run `sudo scripts/setup`, or name it in ", variable);
}

pid_t spawn_engine(const LaunchPlan& plan, std::vector<std::string> argv, std::optional<uid_t> user,
                   const std::vector<int>& extra_fds) {
  SpawnOptions options{.argv = std::move(argv), .fds = {-1, plan.console, plan.console}};
  options.fds.insert(options.fds.end(), extra_fds.begin(), extra_fds.end());
  plan.cgroup_entrance.add_to(options);
  if (user) {
    options.user = ProcessUser{*user, *user};
    options.no_new_privileges = true;
  }
  return spawn(options);
}

}  // namespace space::runtime
