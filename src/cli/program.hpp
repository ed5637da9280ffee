// The `space` program. Its folders are:
//   framework/  parses the command line and the settings file, and prints results
//   client/     calls a server's API
//   commands/   defines the commands, with one file for each noun
//   mcp/        implements `space mcp`
//   bench/      implements `space bench`
#pragma once

#include <string_view>

namespace space::cli {

// The executables that run inside guests. Their bytes are embedded in the `space` binary.
struct GuestPrograms {
  std::string_view agent;
  std::string_view packer;
};

// Parses the command line, runs the chosen command, and returns the process's exit code.
int main(int argc, char** argv, std::string_view version, const GuestPrograms& programs);

}  // namespace space::cli
