// Helpers that read /proc and the kernel's other virtual files.
#pragma once

#include <vector>

#include "base/files.hpp"

namespace space::guest {

// Returns the first 4 KiB of an open file. It takes one system call, and can be repeated on the
// same descriptor to get fresh values.
std::string read_head(const Fd& file);

// Returns a value of /proc/meminfo in bytes. `key` includes the colon, as in "MemTotal:".
int64_t meminfo_bytes(std::string_view key);
// Returns the pids of all processes except the agent.
std::vector<pid_t> user_processes();
// Returns true once all of the process's threads have ended, whether or not it has been reaped.
bool has_exited(pid_t pid);
int64_t total_memory_bytes();

}  // namespace space::guest
