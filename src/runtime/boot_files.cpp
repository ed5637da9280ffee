#include "runtime/boot_files.hpp"

#include <sys/stat.h>

#include <array>
#include <cstdio>

#include "base/crypto.hpp"
#include "base/error.hpp"

namespace space::runtime {
namespace {

// Appends one file to a cpio archive in the "newc" format, which the kernel uses for an initramfs.
void append_cpio(std::string& archive, std::string_view name, size_t mode, std::string_view data) {
  const auto align = [&archive] { archive.resize((archive.size() + 3) / 4 * 4); };
  archive += "070701";
  // The header's fields: inode, mode, owner, group, link count, time, size, four device numbers,
  // size of the name, and checksum.
  for (const size_t field :
       std::array<size_t, 13>{0, mode, 0, 0, 1, 0, data.size(), 0, 0, 0, 0, name.size() + 1, 0}) {
    std::array<char, 17> hex{};
    (void)std::snprintf(hex.data(), hex.size(), "%08zx", field);
    archive += hex.data();
  }
  archive += cat(name, '\0');
  align();
  archive += data;
  align();
}

}  // namespace

BootFiles BootFiles::prepare(const fs::path& folder, const fs::path& system_dir,
                             std::string_view agent) {
  const fs::path kernel = system_dir / "kernel";
  BootFiles files{folder / "space-guest", kernel / "vmlinux", folder / "initramfs",
                  cat(trim(read_file_or_empty(kernel / "version")), '/', sha256_hex(agent))};
  make_folder(folder, 0700);
  replace_file(files.agent, agent, {.mode = 0755, .durable = false});
  if (fs::exists(files.kernel)) {
    // The kernel unpacks concatenated archives in turn, so the agent can be appended as a second
    // one.
    std::string archive = read_file(kernel / "modules.cpio");
    append_cpio(archive, "init", S_IFREG | 0755, agent);
    append_cpio(archive, "TRAILER!!!", 0, "");
    replace_file(files.initramfs, archive, {.mode = 0644, .durable = false});
  }
  return files;
}

void BootFiles::require_kernel() const {
  if (!fs::exists(kernel)) {
    throw Error(Code::failed_precondition, "the guest kernel ", kernel,
                " is missing: run `sudo scripts/setup`");
  }
}

void require_kvm() {
  try {
    open_file("/dev/kvm", O_RDWR);
  } catch (const Error& error) {
    throw Error(
        Code::failed_precondition, "this host has no KVM (", error.what(),
        "): turn on virtualisation in its firmware, or nested virtualisation if it is a VM");
  }
}

}  // namespace space::runtime
