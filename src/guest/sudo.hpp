// `sudo` without the setuid bit, which gVisor ignores and images may lack. The guest program, run
// under that name, hands its descriptors to the agent, which starts the command as the target user
// in the caller's own process tree. Root and the sandbox's user may do so, with no password.
#pragma once

#include "base/socket.hpp"
#include "guest/process.hpp"

namespace space::guest {

constexpr const char* kSudoSocket = "/.space/sudo.sock";

// Follows one byte that carries the three standard descriptors. Answered by Exited.
struct SudoRequest {
  static constexpr uint8_t kType = 200;
  std::vector<std::string> argv;
  std::vector<protocol::Variable> env;
  std::string cwd;
  std::string user = "root";
  bool shell = false;  // Run argv through the user's shell, or just the shell if argv is empty.
  bool login = false;
};

struct SudoSignal {
  static constexpr uint8_t kType = 201;
  int32_t number = 0;
};

// Puts `sudo` on the PATH, and serves it for ever.
Task<> serve_sudo(System system);
// The `sudo` command itself.
int sudo_main(std::vector<std::string> arguments);

}  // namespace space::guest
