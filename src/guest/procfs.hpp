// Reading the files that the kernel makes up.
#pragma once

#include <vector>

#include "base/files.hpp"

namespace space::guest {

// The first 4 KiB of a file that is kept open, in one system call.
std::string read_head(const Fd& file);

// `key` is a name in /proc/meminfo, with its colon.
int64_t meminfo_bytes(std::string_view key);
// All but the agent.
std::vector<pid_t> user_processes();
// True once all its threads have ended, whether or not it has been reaped.
bool has_exited(pid_t pid);

}  // namespace space::guest
