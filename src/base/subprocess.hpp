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
  std::vector<std::string> env;   // "NAME=value". Nothing is inherited.
  std::string cwd = "/";
  std::vector<int> fds;      // The child's descriptors 0, 1, 2, ... -1 stands for /dev/null.
  std::vector<int> cgroups;  // Open membership files. The child joins before it runs anything.
  std::optional<ProcessUser> user;
  bool no_new_privileges = false;
  bool stdin_is_terminal = false;  // Makes it the controlling terminal.
  // If not, it stays in our session, as a plain member of a new process group.
  bool leads_session = true;
};

// Starts a program, by default as the leader of a new session, so that it is not tied to our
// terminal or our life. Returns once it runs; if it cannot, throws the step that failed, with its
// errno.
pid_t spawn(const SpawnOptions& options);

// The strings as exec takes them, with a null at the end.
std::vector<char*> pointers_to(const std::vector<std::string>& strings);

struct Pipe {
  Fd read;
  Fd write;
};
Pipe make_pipe();

// The file that `spawn` would run for `name`, given those variables.
std::optional<std::string> find_executable(const std::string& name,
                                           const std::vector<std::string>& env);
// The first executable of that name in PATH or the system's own folders.
std::optional<fs::path> find_program(std::string_view name);
// Runs a helper to its end and returns what it printed. Blocks. Throws if it fails or overruns.
// It gets `extra_fds` as its descriptors from 3 on.
std::string run_tool(const std::vector<std::string>& argv, Duration limit = 60s,
                     const std::vector<int>& extra_fds = {});

}  // namespace space
