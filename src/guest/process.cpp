#include "guest/process.hpp"

#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

namespace space::guest {

using protocol::Cause;
using protocol::Source;

namespace {

constexpr size_t kMaxPipeBytes = kMiB;

void set_window_size(int terminal, protocol::WindowSize size) {
  const winsize window{size.rows, size.cols};
  check(::ioctl(terminal, TIOCSWINSZ, &window), "resize the terminal");
}

Error input_closed_error() {
  return Error(Code::failed_precondition, "the process's input is closed").with_errno(EBADF);
}

// Returns the start of `argv`, for a process's record. The record stays in memory after the process
// has ended, and must fit in one message.
std::vector<std::string> truncate_argv(const std::vector<std::string>& argv) {
  constexpr size_t kMaxBytes = 256 * kKiB;
  constexpr size_t kMaxCount = 4096;
  std::vector<std::string> start;
  size_t room = kMaxBytes;
  for (const std::string& argument : argv) {
    if (room == 0 || start.size() == kMaxCount) break;
    room -= start.emplace_back(argument.substr(0, room)).size();
  }
  return start;
}

}  // namespace

Task<std::shared_ptr<Process>> Process::start(const AgentContext& context,
                                              const protocol::ProcessSpec& spec,
                                              std::function<void(OutputLog&)> on_output) {
  std::shared_ptr<Process> self{new Process{context, std::move(on_output)}};
  self->cgroup_ = context.workload.create_cgroup();
  try {
    co_await self->launch(spec);
  } catch (...) {
    context.workload.remove_cgroup_when_empty(self->cgroup_);
    throw;
  }
  self->open_pipe_count_ = self->output_pipes_.size();
  for (const OutputPipe& pipe : self->output_pipes_)
    context.tasks.spawn("output", read_output(self, pipe));
  if (spec.timeout_us > 0)
    context.tasks.spawn("timeout", enforce_timeout(self, Duration{spec.timeout_us}));
  context.tasks.spawn("cleanup", clean_up(self));
  context.reaper.watch(self->pid(), [self](int status) { self->handle_exit(status); });
  co_return self;
}

Task<> Process::launch(const protocol::ProcessSpec& spec) {
  const Profile& profile = context_.profile;
  const User user = profile.user(spec.user);
  const RelativeTo base = spec.cwd_is_from_home ? RelativeTo::home : RelativeTo::workdir;
  const fs::path cwd = profile.resolve_path(user, spec.cwd, base);
  info_ = {.cwd = cwd, .user = user.name, .note = spec.note};
  waits_for_output_ = spec.waits_for_output && !spec.terminal;
  std::vector<protocol::Variable> env = spec.env;
  if (spec.terminal) env.insert(env.begin(), {"TERM", "xterm-256color"});
  if (!spec.output_file.empty()) {
    const ScopedUser as_user{user};
    output_file_ = open_file(profile.resolve_path(user, spec.output_file),
                             O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0666);
  }

  const Fd cgroup_procs = Workload::open_cgroup_procs(cgroup_);
  SpawnOptions options{.argv = spec.argv,
                       .env = profile.environment(user, env, !spec.without_sandbox_env),
                       .cwd = info_.cwd,
                       .cgroups = {cgroup_procs.get()},
                       .user = user.credentials,
                       .enters_cwd_first = !spec.checks_cwd_access,
                       .stdin_is_terminal = spec.terminal.has_value(),
                       // A shell with a terminal must lead its session to have job control. Other
                       // commands do not even lead their process group. If they did, `setsid
                       // PROGRAM` would fork and report success at once.
                       .leads_session = spec.terminal.has_value()};
  if (spec.prefers_bash && find_executable("bash", options.env)) options.argv.at(0) = "bash";
  info_.argv = truncate_argv(options.argv);
  const std::vector<Fd> child_fds =
      spec.terminal ? open_terminal(*spec.terminal) : open_pipes(spec.open_input);
  for (const Fd& end : child_fds) {
    // Opening /dev/stdout reopens the pipe or terminal and checks its permissions, so the command's
    // user must own it.
    if (end) check(::fchown(end.get(), user.credentials.uid, -1), "hand over a standard stream");
    options.fds.push_back(end.get());
  }
  oom_kills_at_start_ = context_.workload.oom_kills();
  info_.pid = co_await context_.reaper.spawn(options);
}

std::vector<Fd> Process::open_pipes(bool with_input) {
  std::vector<Fd> child_fds(1);
  if (with_input) {
    Pipe pipe = make_pipe();
    input_ = std::make_shared<Stream>(std::move(pipe.write));
    child_fds[0] = std::move(pipe.read);
  }
  for (const Source source : {Source::out, Source::err}) {
    Pipe pipe = make_pipe();
    // A larger pipe means fewer and larger reads. It uses memory only for the data that is in it.
    if (source == Source::out)
      ::fcntl(pipe.read.get(), F_SETPIPE_SZ, static_cast<int>(kMaxPipeBytes));
    output_pipes_.push_back({source, std::make_shared<Stream>(std::move(pipe.read))});
    child_fds.push_back(std::move(pipe.write));
  }
  return child_fds;
}

std::vector<Fd> Process::open_terminal(protocol::WindowSize size) {
  // This does what openpty does. O_NOCTTY keeps the new terminal from becoming the agent's own
  // controlling terminal.
  Fd master = open_file("/dev/ptmx", O_RDWR | O_NOCTTY);
  int locked = 0;
  unsigned number = 0;
  check(::ioctl(master.get(), TIOCSPTLCK, &locked), "unlock a terminal");
  check(::ioctl(master.get(), TIOCGPTN, &number), "name a terminal");
  set_window_size(master.get(), size);
  std::vector<Fd> child_fds;
  child_fds.push_back(open_file(cat("/dev/pts/", number), O_RDWR | O_NOCTTY));
  // IUTF8 makes backspace erase all the bytes of a multi-byte character.
  if (termios modes{}; ::tcgetattr(child_fds[0].get(), &modes) == 0) {
    modes.c_iflag |= IUTF8;
    ::tcsetattr(child_fds[0].get(), TCSANOW, &modes);
  }
  while (child_fds.size() < 3)
    child_fds.emplace_back(
        check(::fcntl(child_fds[0].get(), F_DUPFD_CLOEXEC, 0), "share a terminal"));
  info_.has_terminal = true;
  input_ = std::make_shared<Stream>(std::move(master));
  output_pipes_.push_back({Source::out, input_});
  return child_fds;
}

protocol::ProcessInfo Process::describe(const std::string& id, size_t tail_bytes) {
  protocol::ProcessInfo info = info_;
  info.process_id = id;
  info.output_bytes = log_.end();
  for (OutputLog::Reader tail{log_, log_.end() - std::min(log_.end(), tail_bytes)}; !tail.at_end();)
    info.output_tail += tail.next().data;
  return info;
}

void Process::signal(int number) {
  // SIGKILL goes to the cgroup, which may still have processes after the leader has exited. Other
  // signals are sent only while the leader lives, because afterwards its pid may be reused.
  if (number == SIGKILL) {
    killed_ = true;
    Workload::kill_cgroup(cgroup_);
  } else if (!outcome() && !leader_status_) {
    if (const pid_t group = ::getpgid(pid()); group > 1) ::kill(-group, number);
  }
  stop_waiting_for_output();
}

Task<> Process::signal_leader(int number) {
  if (!outcome() && !leader_status_) ::kill(pid(), number);
  killed_ |= number == SIGKILL && !leader_status_;
  stop_waiting_for_output();
  if (number == SIGKILL)
    co_await finishes_within(5s, changed_.until([this] { return outcome().has_value(); }));
}

void Process::handle_exit(int wait_status) {
  leader_status_ = wait_status;
  if (!waits_for_output_ || open_pipe_count_ == 0 || WIFSIGNALED(wait_status))
    stop_waiting_for_output();
}

void Process::stop_waiting_for_output() {
  waits_for_output_ = false;
  if (leader_status_ && !outcome()) finish(*leader_status_);
}

Task<> Process::deliver_input(std::string_view writer, uint64_t number,
                              std::optional<std::string_view> bytes) {
  const Semaphore::Permit permit = co_await input_mutex_.acquire();
  if (!writer.empty() && writer == last_writer_ && number <= last_input_number_) co_return;
  last_writer_ = writer;
  last_input_number_ = number;
  Task<> delivery = bytes ? write_input(*bytes) : end_input();
  // `finally` shields its second task from cancellation, so the input is never half written.
  co_await finally(yield(), std::move(delivery));
}

void Process::hold_output(const std::shared_ptr<Process>& self) {
  if (!self->log_.has_readers()) return;
  self->hold_.emplace(self->log_, self->log_.begin());
  self->context_.tasks.spawn("hold", expire_hold(self, ++self->hold_generation_));
}

void Process::release_output() {
  hold_.reset();
  changed_.notify_all();
}

Task<> Process::expire_hold(std::shared_ptr<Process> self, uint64_t hold) {
  co_await self->context_.clock.sleep_for(30s);
  if (self->hold_generation_ == hold) self->release_output();
}

Task<> Process::write_input(std::string_view bytes) {
  const std::shared_ptr<Stream> input = input_;
  if (!input) throw input_closed_error();
  try {
    co_await input->write(bytes);
  } catch (...) {
    if (input_ && Error::from().code() == Code::cancelled) throw;
    throw input_closed_error();
  }
}

Task<> Process::end_input() {
  if (!input_) co_return;
  if (info_.has_terminal) co_return co_await write_input("\x04");  // Ctrl-D.
  std::exchange(input_, nullptr)->close();
}

// Returns the master side of the terminal, or null after a hang-up. Throws if there is no terminal.
Stream* Process::terminal() const {
  if (!info_.has_terminal)
    throw Error(Code::invalid_argument, "the process has no terminal").with_errno(EINVAL);
  return input_.get();
}

void Process::resize(protocol::WindowSize size) {
  if (terminal() == nullptr) return;
  set_window_size(terminal()->fd(), size);
}

void Process::hang_up() {
  if (terminal() == nullptr) return;
  output_pipes_.clear();
  std::exchange(input_, nullptr)->close();
}

// Copies one pipe's output into the log until end of file. After the command has exited, this keeps
// reading and discards the data, so that a background child neither blocks nor gets SIGPIPE.
Task<> Process::read_output(std::shared_ptr<Process> self, OutputPipe pipe) {
  std::optional<size_t> got;
  while (got != 0) {
    Task<> ready = got ? yield() : pipe.stream->until_readable();
    co_await std::move(ready);
    co_await self->changed_.until(
        [&] { return self->outcome() || !self->log_.is_ahead_of_readers(); });
    if (pipe.stream->fd() < 0) co_return;
    got = self->read_once(pipe);
  }
  if (--self->open_pipe_count_ == 0) self->stop_waiting_for_output();
}

// Reads from `pipe` without blocking. Returns the number of bytes, 0 at end of file, or nullopt if
// no data is ready.
std::optional<size_t> Process::read_once(const OutputPipe& pipe) {
  // All processes share this buffer, which is safe because this function never suspends. It starts
  // small, and grows only once a read has filled it.
  static std::string buffer(4 * kKiB, '\0');
  const std::optional<size_t> got = pipe.stream->try_read(buffer);
  if (got > 0 && !outcome()) {
    const std::string_view bytes{buffer.data(), *got};
    copy_to_file(bytes);
    if (*got == OutputLog::kChunkBytes) {
      log_.exchange(pipe.source, buffer);
    } else {
      log_.append(pipe.source, bytes);
    }
    on_output_(log_);
    changed_.notify_all();
  }
  if (got == buffer.size()) buffer.resize(OutputLog::kChunkBytes);
  return got;
}

void Process::copy_to_file(std::string_view bytes) {
  try {
    if (output_file_) write_all(output_file_.get(), bytes);
  } catch (const Error& error) {
    output_file_error_ = error.what();
    output_file_ = Fd{};
  }
}

Task<> Process::enforce_timeout(std::shared_ptr<Process> self, Duration timeout) {
  Task<> exit = self->changed_.until([&] { return self->outcome().has_value(); });
  co_await race(std::move(exit), self->context_.clock.sleep_for(timeout));
  if (self->outcome()) co_return;
  self->timed_out_ = true;
  if (self->leader_status_) self->leader_status_ = SIGKILL;
  self->stop_waiting_for_output();
  Workload::kill_cgroup(self->cgroup_);
}

void Process::finish(int wait_status) {
  // Everything that the leader wrote is in the pipes by now, so drain them. Read no more than a
  // pipe can hold, because a surviving child may never stop writing.
  for (const OutputPipe& pipe : output_pipes_) {
    size_t taken = 0;
    while (taken < kMaxPipeBytes) {
      const size_t got = read_once(pipe).value_or(0);
      if (got == 0) break;
      taken += got;
    }
  }

  protocol::Exited outcome{.unix_time_us = now().time_since_epoch().count(),
                           .output_file_error = output_file_error_};
  if (WIFSIGNALED(wait_status)) {
    outcome.cause = Cause::signal;
    outcome.signal = static_cast<uint8_t>(WTERMSIG(wait_status));
  } else {
    outcome.exit_code = WEXITSTATUS(wait_status);
  }
  // When a shell's child is killed by a signal, the shell exits with 128 plus the signal's number.
  if (outcome.signal == SIGKILL || outcome.exit_code == 128 + SIGKILL) {
    if (context_.workload.oom_kills() > oom_kills_at_start_) outcome.cause = Cause::out_of_memory;
    if (timed_out_) outcome.cause = Cause::timeout;
    if (killed_) {
      outcome.cause = Cause::signal;
      outcome.signal = SIGKILL;
    }
  }
  info_.outcome = outcome;
  output_file_ = Fd{};
  if (input_) std::exchange(input_, nullptr)->close();
  changed_.notify_all();
}

// Waits until the readers have been told of the exit, so that these system calls do not delay that.
Task<> Process::clean_up(std::shared_ptr<Process> self) {
  co_await self->changed_.until([&] { return self->outcome() && !self->log_.has_readers(); });
  self->output_pipes_.clear();
  self->context_.workload.remove_cgroup_when_empty(self->cgroup_);
}

}  // namespace space::guest
