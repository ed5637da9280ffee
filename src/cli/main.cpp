#include "cli/commands.hpp"

// The guest program, built first and included here as it is.
asm(".pushsection .rodata\n"
    "space_guest_begin: .incbin \"" SPACE_GUEST_FILE
    "\"\n"
    "space_guest_end:\n"
    ".popsection");
extern "C" const char space_guest_begin;
extern "C" const char space_guest_end;

int main(int argc, char** argv) {
  return space::cli::main(argc, argv, SPACE_VERSION, {&space_guest_begin, &space_guest_end});
}
