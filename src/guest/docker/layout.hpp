// The files through which the agent and the programs around Docker find each other.
#pragma once

#include "base/files.hpp"
#include "protocol/messages.hpp"

namespace space::guest::docker {

constexpr const char* kSocket = "/var/run/docker.sock";
constexpr const char* kPidFile = "/var/run/docker.pid";

inline fs::path own_file(const char* name) {
  return fs::path{protocol::kAgentFolder} / "docker" / name;
}
// This folder comes first on the daemon's PATH. Its links lead to the agent's program, which then
// acts as a wrapper of the image's program with the same name.
inline fs::path wrappers() { return own_file("bin"); }
// This file exists only on gVisor.
inline fs::path gvisor_mark() { return own_file("gvisor"); }
// A copy of the gateway's root certificate, which the sandbox's user has not edited.
inline fs::path anchor_file() { return own_file("anchor.crt"); }

}  // namespace space::guest::docker
