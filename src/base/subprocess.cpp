#include "base/subprocess.hpp"

#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "base/error.hpp"

namespace space {
namespace {

std::vector<std::string> candidate_paths(const std::string& name,
                                         const std::vector<std::string>& env) {
  if (name.empty() || name.find('/') != std::string::npos) return {name};
  std::string_view path = kStandardPath;
  for (const std::string_view variable : env) {
    if (variable.starts_with("PATH=")) path = variable.substr(5);
  }
  std::vector<std::string> candidates;
  for (const std::string_view folder : split(path, ':'))
    candidates.push_back(cat(folder, '/', name));
  return candidates;
}

// Returns the signals that this process ignores. A child must reset them, because unlike handlers
// they stay ignored across exec. The list is cached, because sigaction is slow under gVisor.
const std::vector<int>& ignored_signals() {
  static const std::vector<int> ignored = [] {
    std::vector<int> numbers;
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action{};
      if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
        numbers.push_back(number);
    }
    return numbers;
  }();
  return ignored;
}

// The code that runs between vfork and exec. The child shares our memory, which avoids copying a
// large address space and lets the child report an error through a member. It must not allocate or
// take locks, so the constructor prepares everything that it needs.
class Child {
 public:
  explicit Child(const SpawnOptions& options)
      : options_(options),
        argv_(pointers_to(options.argv)),
        env_(pointers_to(options.env)),
        candidates_(candidate_paths(options.argv.at(0), options.env)),
        fds_(options.fds),
        chdir_action_(cat("enter the folder ", quote(options.cwd))),
        exec_action_(cat("run ", quote(options.argv.at(0)))) {
    fds_.resize(std::max<size_t>(fds_.size(), 3), -1);
  }

  // Starts the child inside `cgroup_folder`. Returns -1 if that is refused, as clone3 is by the
  // seccomp filters of some container engines.
  [[gnu::noinline]] pid_t start_in_cgroup() {
    alignas(16) std::array<char, 64 * kKiB> stack;
    const clone_args arguments{.flags = CLONE_VM | CLONE_VFORK | CLONE_INTO_CGROUP,
                               .exit_signal = SIGCHLD,
                               .stack = reinterpret_cast<uintptr_t>(stack.data()),
                               .stack_size = stack.size(),
                               .cgroup = static_cast<uint64_t>(options_.cgroup_folder)};
    void (*const entry)(Child*) = [](Child* child) { child->run(); };
    is_in_cgroup_ = true;
    // glibc has no wrapper for clone3. The child wakes on the new stack, where it has no frame to
    // return to, so the call to `entry` cannot be written in C++.
    long result = SYS_clone3;
    asm volatile(
        "syscall\n"
        "test %%rax, %%rax\n"
        "jnz 1f\n"
        "mov %[child], %%rdi\n"
        "call *%[entry]\n"
        "1:"
        : "+a"(result)
        : "D"(&arguments), "S"(sizeof(arguments)), [child] "d"(this), [entry] "b"(entry)
        : "rcx", "r11", "cc", "memory");
    is_in_cgroup_ = result > 0;
    return result > 0 ? static_cast<pid_t>(result) : -1;
  }

  [[noreturn]] [[gnu::noinline]] void run() {
    for (const int number : ignored_) (void)std::signal(number, SIG_DFL);
    if (options_.leads_session) {
      check_step(::setsid(), "start a session");
    } else {
      join_new_group();
    }
    for (const int cgroup : options_.cgroups) check_step(::write(cgroup, "0", 1), "join a cgroup");
    if (options_.cgroup_folder >= 0 && !is_in_cgroup_) {
      const int members = ::openat(options_.cgroup_folder, "cgroup.procs", O_WRONLY | O_CLOEXEC);
      check_step(members < 0 ? -1 : ::write(members, "0", 1), "join a cgroup");
    }
    arrange_descriptors();
    if (options_.stdin_is_terminal) check_step(::ioctl(0, TIOCSCTTY, 0), "take the terminal");
    // If this fails, the user tries again below. A user's FUSE mount is closed even to root.
    const bool has_entered = options_.enters_cwd_first && ::chdir(options_.cwd.c_str()) == 0;
    if (const auto& user = options_.user) {
      // Use raw system calls, because glibc's wrappers would also change every thread of the
      // parent.
      check_step(::syscall(SYS_setgroups, user->groups.size(), user->groups.data()),
                 "set the groups");
      check_step(::syscall(SYS_setresgid, user->gid, user->gid, user->gid), "set the group");
      check_step(::syscall(SYS_setresuid, user->uid, user->uid, user->uid), "set the user");
    }
    if (options_.no_new_privileges)
      check_step(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "drop privileges");
    if (!has_entered) check_step(::chdir(options_.cwd.c_str()), chdir_action_.c_str());
    sigset_t none;
    ::sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    int error = ENOENT;
    for (const std::string& candidate : candidates_) {
      ::execve(candidate.c_str(), argv_.data(), env_.data());
      if (errno != ENOENT && errno != ENOTDIR) error = errno;
    }
    fail(error, exec_action_.c_str());
  }

  void throw_if_failed(pid_t pid) const {
    if (failed_step_ == nullptr) return;
    ::waitpid(pid, nullptr, 0);
    throw Error::from_errno(errno_, cat("cannot ", failed_step_));
  }

 private:
  // Joins a new process group without becoming its leader. A group takes the pid of the process
  // that creates it, so a short-lived helper process creates the group.
  void join_new_group() {
    const auto create_group = [](void*) { return ::setpgid(0, 0); };
    const pid_t leader = ::clone(create_group, stack_.data() + stack_.size(),
                                 CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_FS, nullptr);
    check_step(leader, "start a process group");
    check_step(::setpgid(0, leader), "join a process group");
    ::waitpid(leader, nullptr, __WALL);
  }

  // Moves the descriptors to 0, 1, 2 and so on. Those that have such a number already are first
  // duplicated to higher ones, so that none is overwritten before it has been copied.
  void arrange_descriptors() {
    const int count = static_cast<int>(fds_.size());
    for (int& fd : fds_) {
      if (fd < 0) fd = ::open("/dev/null", O_RDWR | O_CLOEXEC);
      if (fd < count) fd = ::fcntl(fd, F_DUPFD_CLOEXEC, count);
      check_step(fd, "pass a descriptor");
    }
    for (int i = 0; i < count; ++i) check_step(::dup2(fds_[i], i), "pass a descriptor");
  }

  void check_step(long result, const char* what) {
    if (result < 0) fail(errno, what);
  }

  [[noreturn]] void fail(int error, const char* what) {
    errno_ = error;
    failed_step_ = what;
    ::_exit(127);
  }

  const SpawnOptions& options_;
  const std::vector<int>& ignored_ = ignored_signals();
  std::vector<char*> argv_;
  std::vector<char*> env_;
  std::vector<std::string> candidates_;
  std::vector<int> fds_;
  std::string chdir_action_;
  std::string exec_action_;
  volatile bool is_in_cgroup_ = false;
  const char* volatile failed_step_ = nullptr;
  volatile int errno_ = 0;
  alignas(16) std::array<char, 8 * kKiB> stack_{};
};

}  // namespace

pid_t spawn(const SpawnOptions& options) {
  Child child{options};
  pid_t pid = options.cgroup_folder >= 0 ? child.start_in_cgroup() : -1;
  if (pid < 0) pid = ::vfork();  // NOLINT(bugprone-unsafe-functions): see Child.
  if (pid == 0) child.run();
  check(pid, "cannot start a process");
  child.throw_if_failed(pid);
  return pid;
}

std::optional<std::string> find_executable(const std::string& name,
                                           const std::vector<std::string>& env) {
  for (const std::string& candidate : candidate_paths(name, env)) {
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  return {Fd{ends[0]}, Fd{ends[1]}};
}

std::optional<fs::path> find_program(std::string_view name) {
  const char* path = std::getenv("PATH");
  const std::string folders = cat(path == nullptr ? "" : path, ':', kStandardPath);
  for (const std::string_view folder : split(folders, ':')) {
    fs::path candidate = fs::absolute(fs::path{folder} / name);
    if (::access(candidate.c_str(), X_OK) == 0 && fs::is_regular_file(candidate)) return candidate;
  }
  return std::nullopt;
}

std::string run_tool(const std::vector<std::string>& argv, Duration limit,
                     const std::vector<int>& extra_fds) {
  constexpr size_t kMaxOutputBytes = 16 * kKiB;
  Pipe pipe = make_pipe();
  SpawnOptions options{.argv = argv, .fds = {-1, pipe.write.get(), pipe.write.get()}};
  options.fds.insert(options.fds.end(), extra_fds.begin(), extra_fds.end());
  const pid_t pid = spawn(options);
  pipe.write = Fd{};
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::string output;
  std::array<char, 4096> buffer{};
  bool timed_out = false;
  for (;;) {
    pollfd readable{pipe.read.get(), POLLIN};
    const auto left = static_cast<int>((deadline - std::chrono::steady_clock::now()) / 1ms);
    timed_out = left <= 0 || ::poll(&readable, 1, left) == 0;
    const ssize_t got = timed_out ? 0 : ::read(pipe.read.get(), buffer.data(), buffer.size());
    if (got <= 0) break;
    if (output.size() < kMaxOutputBytes) output.append(buffer.data(), got);
  }
  if (timed_out) ::kill(-pid, SIGKILL);
  int status = 0;
  ::waitpid(pid, &status, 0);
  if (timed_out) throw Error(Code::deadline, argv[0], " took longer than ", format_duration(limit));
  if (status != 0) throw Error(Code::internal, argv[0], " failed: ", trim(output));
  return output;
}

}  // namespace space
