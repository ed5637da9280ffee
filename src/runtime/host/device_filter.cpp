#include "runtime/host/device_filter.hpp"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "base/error.hpp"

namespace space::runtime {
namespace {

struct CharacterDevice {
  int32_t major_number;
  int32_t minor_number;
};

// /dev/null (1:3), and the "whiteout" device (0:0) that overlayfs creates to mark a deleted file.
constexpr std::array<CharacterDevice, 2> kAllowedDevices{{{1, 3}, {0, 0}}};

// Returns a bpf_attr with every byte zero. The kernel rejects a call if any byte that the command
// does not use is set, and `{}` on a union need not clear them all.
bpf_attr blank_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof(attributes));
  return attributes;
}

// Loads the BPF program that decides each device access; cgroup v2 has no files for device rules.
// The program gets a bpf_cgroup_dev_ctx in register 1, and returns 1 to allow or 0 to deny.
Fd load_device_program() {
  constexpr uint8_t kLoad = BPF_LDX | BPF_MEM | BPF_W;
  constexpr uint8_t kSkipUnlessEqual = BPF_JMP | BPF_JNE | BPF_K;
  constexpr uint8_t kSet = BPF_ALU | BPF_MOV | BPF_K;
  constexpr uint8_t kExit = BPF_JMP | BPF_EXIT;
  // Each instruction is an opcode, a destination register, a source register, an offset and a
  // constant. These four load the device's type, major and minor number into registers 2, 3 and 4.
  std::vector<bpf_insn> program{
      {kLoad, BPF_REG_2, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, access_type), 0},
      {BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, 0xffff},  // The low 16 bits are the type.
      {kLoad, BPF_REG_3, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, major), 0},
      {kLoad, BPF_REG_4, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, minor), 0}};
  // For each allowed device, return 1 if all three match. A mismatch jumps to the next device.
  for (const CharacterDevice& device : kAllowedDevices) {
    program.insert(program.end(), {{kSkipUnlessEqual, BPF_REG_2, 0, 4, BPF_DEVCG_DEV_CHAR},
                                   {kSkipUnlessEqual, BPF_REG_3, 0, 3, device.major_number},
                                   {kSkipUnlessEqual, BPF_REG_4, 0, 2, device.minor_number},
                                   {kSet, BPF_REG_0, 0, 0, 1},
                                   {kExit, 0, 0, 0, 0}});
  }
  program.insert(program.end(), {{kSet, BPF_REG_0, 0, 0, 0}, {kExit, 0, 0, 0, 0}});

  bpf_attr load = blank_attributes();
  load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  load.insns = reinterpret_cast<uintptr_t>(program.data());
  load.insn_cnt = static_cast<uint32_t>(program.size());
  load.license = reinterpret_cast<uintptr_t>("Apache-2.0");
  return Fd{static_cast<int>(
      check(::syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)), "load a filter of devices"))};
}

}  // namespace

void deny_devices_v1(const fs::path& cgroup) {
  // Deny all devices, then allow reading and writing /dev/null, and creating overlayfs whiteouts.
  write_file(cgroup / "devices.deny", "a");
  write_file(cgroup / "devices.allow", "c 1:3 rw");
  write_file(cgroup / "devices.allow", "c 0:0 m");
}

void deny_devices_v2(const fs::path& cgroup) {
  const Fd program = load_device_program();
  const Fd folder = open_file(cgroup, O_RDONLY | O_DIRECTORY);
  bpf_attr attach = blank_attributes();
  attach.target_fd = folder.get();
  attach.attach_bpf_fd = program.get();
  attach.attach_type = BPF_CGROUP_DEVICE;
  // With ALLOW_MULTI, this filter applies in addition to the filters of the parent cgroups.
  attach.attach_flags = BPF_F_ALLOW_MULTI;
  check(::syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof(attach)), "filter the devices of ",
        cgroup);
}

}  // namespace space::runtime
