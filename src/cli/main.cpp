#include "cli/program.hpp"

// Embeds the two guest executables, which the build makes first, in this binary's read-only data.
asm(".pushsection .rodata\n"
    "space_guest_begin: .incbin \"" SPACE_PROGRAMS
    "/space-guest\"\n"
    "space_packer_begin: .incbin \"" SPACE_PROGRAMS
    "/space-packer\"\n"
    "space_packer_end:\n"
    ".popsection");
extern "C" const char space_guest_begin;
extern "C" const char space_packer_begin;
extern "C" const char space_packer_end;

int main(int argc, char** argv) {
  const space::cli::GuestPrograms programs{.agent = {&space_guest_begin, &space_packer_begin},
                                           .packer = {&space_packer_begin, &space_packer_end}};
  return space::cli::main(argc, argv, SPACE_VERSION, programs);
}
