#include "node/changes/guest_files.hpp"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "runtime/host/mounts.hpp"

namespace space::node {
namespace {

bool means_no_file(int number) {
  return number == ENOENT || number == ENOTDIR || number == EISDIR || number == ELOOP;
}

std::optional<std::string> read_mounted_file(const fs::path& root, const std::string& path,
                                             uint64_t offset, size_t length) {
  // The guest may swap in a symlink or a device at any moment. So links resolve inside its root,
  // and O_PATH opens nothing until the file's type is known.
  const open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const Fd top = open_file(root, O_PATH | O_DIRECTORY);
  const long result = ::syscall(SYS_openat2, top.get(), path.c_str(), &how, sizeof(how));
  if (result < 0 && means_no_file(errno)) return std::nullopt;
  const Fd found{static_cast<int>(check(result, "find a guest's file"))};
  struct stat info{};
  check(::fstat(found.get(), &info), "inspect ", quote(path));
  if (!S_ISREG(info.st_mode)) return std::nullopt;
  const Fd file = open_file(path_of(found), O_RDONLY | O_NOATIME);
  const auto size = static_cast<uint64_t>(info.st_size);
  std::string bytes(std::min(length, size - std::min(size, offset)), '\0');
  bytes.resize(check(::pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)),
                     "read ", quote(path)));
  return bytes;
}

Task<std::string> read_through_agent(guest_client::GuestCall& guest, protocol::ReadFile request) {
  co_await guest.ask(request);
  for (std::string bytes;;) {
    const protocol::Frame frame = co_await guest.next();
    if (frame.is<protocol::Ok>()) co_return bytes;
    const std::string_view piece = frame.as<protocol::Data>().bytes;
    if (piece.empty() || bytes.size() + piece.size() > request.length)
      throw Error(Code::unavailable, "the sandbox's answer does not fit the question");
    bytes += piece;
  }
}

}  // namespace

bool GuestFiles::can_host_read(const MachineConfig& config) const {
  const runtime::Traits traits = runtime_.traits();
  return !traits.layers_on_host.empty() && config.engine == traits.engine;
}

Task<> GuestFiles::open_sandbox(SandboxId id) {
  guest_ = std::move(id);
  is_on_host_ = can_host_read(co_await core_.table.config_of(guest_));
}

Task<> GuestFiles::open_snapshot(SnapshotStore& snapshots, SnapshotId id) {
  guest_ = SandboxId::generate();
  is_temporary_ = true;
  co_await snapshots.unpack(id, guest_);
  MachineConfig origin = co_await core_.table.config_of(guest_);
  origin.kit.clear();  // The engine that took the snapshot is not needed.
  is_on_host_ = can_host_read(origin);
  if (!is_on_host_) {
    BootRequest request{guest_, origin.size, origin.image};
    request.only_inspects = true;
    co_await core_.launcher.start(runtime_, std::move(request));
    co_return;
  }
  const SandboxDir dir = core_.table.dir_of(guest_);
  const Artifacts& artifacts =
      artifacts_.emplace(co_await core_.artifacts.lease(origin, dir.folder));
  co_await offload([&] {
    artifacts.verify_image();
    runtime_.with_disk_mounted(artifacts.image, dir.disk(), [&](const fs::path& root) {
      mounted_ = open_file(root, O_PATH | O_DIRECTORY);
    });
  });
}

Task<> GuestFiles::open_template_of(const GuestFiles& other, SandboxId sandbox) {
  const MachineConfig origin = co_await core_.table.config_of(other.guest_);
  guest_ = SandboxId::generate();
  is_temporary_ = true;
  is_on_host_ = can_host_read(origin);
  BootRequest request{.id = guest_, .image = origin.image, .named_as = std::move(sandbox)};
  request.image.apps.clear();
  request.image.containers = false;
  co_await core_.launcher.create(runtime_, std::move(request));
}

Task<> GuestFiles::close() {
  if (!is_temporary_) co_return;
  co_await offload([&] { mounted_ = Fd{}; });  // This unmounts the disk, which blocks.
  co_await core_.table.destroy(guest_);
}

// A running sandbox's root is looked up for each use. Keeping it open would keep the disk busy
// after the sandbox has stopped.
fs::path GuestFiles::root_on_host() const {
  if (mounted_) return path_of(mounted_);
  return cat("/proc/", core_.table.machine(guest_)->pid(), "/root",
             runtime_.traits().layers_on_host, "/root");
}

Task<guest_client::Survey> GuestFiles::survey(std::string path) {
  if (!is_on_host_) {
    const auto call = co_await core_.table.call(guest_);
    co_return co_await guest_client::survey_files(*call, std::move(path));
  }
  const fs::path root = root_on_host();
  guest_client::Survey found;
  co_await offload([&] {
    runtime::in_private_mounts([&] { found = guest_client::survey_mounted_files(root, path); });
  });
  co_return found;
}

Task<std::optional<std::string>> GuestFiles::read(std::string path, uint64_t offset,
                                                  size_t length) {
  if (is_on_host_) {
    const fs::path root = root_on_host();
    co_return co_await offload([&] { return read_mounted_file(root, path, offset, length); });
  }
  const auto call = co_await core_.table.call(guest_);
  protocol::ReadFile request{{"root", std::move(path)}, offset, length};
  try {
    co_return co_await read_through_agent(*call, std::move(request));
  } catch (const Error& error) {
    if (!means_no_file(error.system_errno())) throw;
  }
  co_return std::nullopt;
}

}  // namespace space::node
