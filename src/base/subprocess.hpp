#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/time.hpp"

namespace space {

struct ProcessUser {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

constexpr std::string_view kStandardPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct SpawnOptions {
  std::vector<std::string> argv;  // A bare argv[0] is looked up in the PATH of `env`.
  std::vector<std::string> env;   // Each is "NAME=value". Ours are not inherited.
  std::string cwd = "/";
  std::vector<int> fds;  // The child's descriptors 0, 1, 2, ... -1 stands for /dev/null.
  // Open cgroup membership files (cgroup.procs or tasks), through which the child joins before
  // exec.
  std::vector<int> cgroups;
  // The open folder of a cgroup v2 group. The child is born in it, which avoids the lock that makes
  // moving a process take milliseconds.
  int cgroup_folder = -1;
  std::optional<ProcessUser> user;
  // Enters `cwd` before becoming `user`, so the child can start in a folder that is closed to it.
  bool enters_cwd_first = false;
  bool no_new_privileges = false;
  bool stdin_is_terminal = false;  // Makes stdin the child's controlling terminal.
  // If false, the child stays in our session and joins a new process group that it does not lead.
  bool leads_session = true;
};

// Starts a program and returns its pid once exec has succeeded. By default it leads a new session,
// so it is independent of our terminal and can outlive us. On failure, throws an error that names
// the failed step and carries its errno.
pid_t spawn(const SpawnOptions& options);

// Returns a null-terminated array of pointers to the strings, as exec expects.
std::vector<char*> pointers_to(const std::vector<std::string>& strings);

struct Pipe {
  Fd read;
  Fd write;
};
Pipe make_pipe();

// Returns the file that `spawn` would run for `name` with the environment `env`.
std::optional<std::string> find_executable(const std::string& name,
                                           const std::vector<std::string>& env);
// Returns the first executable called `name` in this process's PATH or in kStandardPath.
std::optional<fs::path> find_program(std::string_view name);
// Runs a program to completion and returns the start of its output (stdout and stderr). Blocks.
// Throws if the program fails or runs longer than `limit`. `extra_fds` become its descriptors 3, 4
// and so on.
std::string run_tool(const std::vector<std::string>& argv, Duration limit = 60s,
                     const std::vector<int>& extra_fds = {});

}  // namespace space
