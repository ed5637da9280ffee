#include "guest/setuid_stub.hpp"

#include <elf.h>

#include <cstdint>

#include "protocol/messages.hpp"

// At a program's entry, the stack holds argc, then argv, and then the environment. The path to run
// must follow this code.
asm(R"(
.pushsection .rodata
space_stub_begin:
  mov (%rsp), %rcx
  lea 8(%rsp), %rsi
  lea 8(%rsi,%rcx,8), %rdx
  lea 1f(%rip), %rax
  mov %rax, (%rsi)  # argv[0] chooses the agent's role, so the caller must not control it.
  lea 2f(%rip), %rdi
  mov $59, %eax     # execve
  syscall
  mov $127, %edi
  mov $60, %eax     # exit
  syscall
1: .asciz "sudo"
2:
space_stub_end:
.popsection)");
extern "C" const char space_stub_begin;
extern "C" const char space_stub_end;

namespace space::guest {

std::string setuid_stub() {
  constexpr uint64_t kLoadAddress = 0x400000;
  struct Headers {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
  };
  const std::string code =
      std::string{&space_stub_begin, &space_stub_end} + protocol::kAgentPath + '\0';
  const uint64_t size = sizeof(Headers) + code.size();
  const Headers headers{
      .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_EXEC,
               .e_machine = EM_X86_64,
               .e_version = EV_CURRENT,
               .e_entry = kLoadAddress + sizeof(Headers),
               .e_phoff = sizeof(Elf64_Ehdr),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 1},
      .segment = {.p_type = PT_LOAD,
                  .p_flags = PF_R | PF_X,
                  .p_vaddr = kLoadAddress,
                  .p_filesz = size,
                  .p_memsz = size,
                  .p_align = 4096}};
  return std::string{reinterpret_cast<const char*>(&headers), sizeof(headers)} + code;
}

}  // namespace space::guest
