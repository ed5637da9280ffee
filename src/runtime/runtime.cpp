#include "runtime/runtime.hpp"

#include "base/subprocess.hpp"

namespace space::runtime {

Error Runtime::no_snapshots() const {
  return Error(Code::failed_precondition, "SPACE cannot pause or save a sandbox on ",
               traits().title);
}

Task<> Runtime::pause(pid_t /*engine*/) { throw no_snapshots(); }
Task<> Runtime::resume(pid_t /*engine*/) { throw no_snapshots(); }
Task<> Runtime::save(pid_t /*engine*/, SnapshotKind /*kind*/, SnapshotFiles /*files*/) {
  throw no_snapshots();
}
Task<> Runtime::restore(pid_t /*engine*/) { throw no_snapshots(); }

Bindings vm_bindings(const Plan& plan, const BootFiles& files, const fs::path& root) {
  Bindings contents;
  contents.emplace_back(root / "vmlinux", Binding{files.kernel, Access::read_only});
  contents.emplace_back(root / "initramfs", Binding{files.initramfs, Access::read_only});
  contents.emplace_back(root / "image", Binding{plan.image, Access::read_only});
  contents.emplace_back(root / "disk", Binding{plan.disk, Access::read_write});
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

pid_t spawn_engine(const Plan& plan, std::vector<std::string> argv, std::optional<uid_t> user) {
  Launch launch{.argv = std::move(argv), .fds = {-1, plan.console, plan.console}};
  for (const Fd& membership : plan.memberships) launch.cgroups.push_back(membership.get());
  if (user) {
    launch.user = Credentials{*user, *user};
    launch.no_new_privileges = true;
  }
  return spawn(launch);
}

}  // namespace space::runtime
