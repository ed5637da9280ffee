#include "runtime/gvisor/quick_start.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstddef>

namespace space::runtime {

void skip_barrier_registration() {
  constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;
  constexpr uint16_t kIfEqual = BPF_JMP | BPF_JEQ | BPF_K;
  std::array<sock_filter, 8> steps{{
      BPF_STMT(kLoad, offsetof(seccomp_data, arch)),
      BPF_JUMP(kIfEqual, AUDIT_ARCH_X86_64, 0, 5),
      BPF_STMT(kLoad, offsetof(seccomp_data, nr)),
      BPF_JUMP(kIfEqual, SYS_membarrier, 0, 3),
      BPF_STMT(kLoad, offsetof(seccomp_data, args)),
      BPF_JUMP(kIfEqual, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO),  // Of 0, which is success.
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  // It confines nothing, so it asks for no mitigation, and if it is refused runsc is only slower.
  ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
}

}  // namespace space::runtime
