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

Error no_input() {
  return Error(Code::failed_precondition, "the process's input is closed").with_errno(EBADF);
}

// Records outlive their processes, and must fit in a message.
std::vector<std::string> abridged(const std::vector<std::string>& argv) {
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

Task<std::shared_ptr<Process>> Process::start(const System& system,
                                              const protocol::ProcessSpec& spec,
                                              std::function<void(OutputLog&)> output_grew) {
  std::shared_ptr<Process> self{new Process{system, std::move(output_grew)}};
  self->tree_ = system.workload.make_tree();
  try {
    co_await self->launch(spec);
  } catch (...) {
    system.workload.retire_tree(self->tree_);
    throw;
  }
  self->open_outlets_ = self->outlets_.size();
  for (const OutputPipe& outlet : self->outlets_)
    system.tasks.spawn("output", collect(self, outlet));
  if (spec.timeout_us > 0)
    system.tasks.spawn("timeout", enforce_timeout(self, Duration{spec.timeout_us}));
  system.reaper.watch(self->pid(), [self](int status) { self->note_exit(status); });
  co_return self;
}

Task<> Process::launch(const protocol::ProcessSpec& spec) {
  const Profile& profile = system_.profile;
  const User user = profile.user(spec.user);
  const RelativeTo base = spec.cwd_is_from_home ? RelativeTo::home : RelativeTo::workdir;
  const fs::path cwd = profile.resolve_path(user, spec.cwd, base);
  info_ = {.cwd = cwd, .user = user.name, .note = spec.note};
  waits_for_output_ = spec.waits_for_output && !spec.terminal;
  std::vector<protocol::Variable> env = spec.env;
  if (spec.terminal) env.insert(env.begin(), {"TERM", "xterm-256color"});
  if (!spec.output_file.empty()) {
    const ActingAs as_user{user};
    output_file_ = open_file(profile.resolve_path(user, spec.output_file),
                             O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0666);
  }

  const Fd membership = Workload::open_membership(tree_);
  SpawnOptions launch{.argv = spec.argv,
                      .env = profile.environment(user, env, !spec.without_sandbox_env),
                      .cwd = info_.cwd,
                      .cgroups = {membership.get()},
                      .user = user.credentials,
                      .stdin_is_terminal = spec.terminal.has_value(),
                      // A terminal's shell must lead, to have job control. No other command leads
                      // even its group, or `setsid PROGRAM` would fork and report success at once.
                      .leads_session = spec.terminal.has_value()};
  if (spec.prefers_bash && find_executable("bash", launch.env)) launch.argv.at(0) = "bash";
  info_.argv = abridged(launch.argv);
  const std::vector<Fd> ends =
      spec.terminal ? open_terminal(*spec.terminal) : open_pipes(spec.open_input);
  for (const Fd& end : ends) {
    // Opening /dev/stdout checks the owner.
    if (end) check(::fchown(end.get(), user.credentials.uid, -1), "hand over a standard stream");
    launch.fds.push_back(end.get());
  }
  memory_kills_at_start_ = system_.workload.memory_kills();
  info_.pid = co_await system_.reaper.spawn(launch);
}

std::vector<Fd> Process::open_pipes(bool with_input) {
  std::vector<Fd> ends(1);
  if (with_input) {
    Pipe pipe = make_pipe();
    input_ = std::make_shared<Stream>(std::move(pipe.write));
    ends[0] = std::move(pipe.read);
  }
  for (const Source source : {Source::out, Source::err}) {
    Pipe pipe = make_pipe();
    // Fewer, larger reads. A pipe takes only the memory that it holds.
    if (source == Source::out)
      ::fcntl(pipe.read.get(), F_SETPIPE_SZ, static_cast<int>(kMaxPipeBytes));
    outlets_.push_back({source, std::make_shared<Stream>(std::move(pipe.read))});
    ends.push_back(std::move(pipe.write));
  }
  return ends;
}

std::vector<Fd> Process::open_terminal(protocol::WindowSize size) {
  Fd master = open_file("/dev/ptmx", O_RDWR | O_NOCTTY);
  int locked = 0;
  unsigned number = 0;
  check(::ioctl(master.get(), TIOCSPTLCK, &locked), "unlock a terminal");
  check(::ioctl(master.get(), TIOCGPTN, &number), "name a terminal");
  set_window_size(master.get(), size);
  std::vector<Fd> ends;
  ends.push_back(open_file(cat("/dev/pts/", number), O_RDWR | O_NOCTTY));
  // So that erasing a character erases all its bytes.
  if (termios modes{}; ::tcgetattr(ends[0].get(), &modes) == 0) {
    modes.c_iflag |= IUTF8;
    ::tcsetattr(ends[0].get(), TCSANOW, &modes);
  }
  while (ends.size() < 3)
    ends.emplace_back(check(::fcntl(ends[0].get(), F_DUPFD_CLOEXEC, 0), "share a terminal"));
  info_.has_terminal = true;
  input_ = std::make_shared<Stream>(std::move(master));
  outlets_.push_back({Source::out, input_});
  return ends;
}

protocol::ProcessInfo Process::describe(const std::string& id) const {
  protocol::ProcessInfo info = info_;
  info.process_id = id;
  return info;
}

void Process::signal(int number) {
  // The tree may have members even after the leader has gone. Its pid may be someone else's by
  // then.
  if (number == SIGKILL) {
    killed_ = true;
    Workload::kill_tree(tree_);
  } else if (!outcome() && !early_status_) {
    if (const pid_t group = ::getpgid(pid()); group > 1) ::kill(-group, number);
  }
  stop_waiting_for_output();
}

Task<> Process::signal_leader(int number) {
  if (!outcome() && !early_status_) ::kill(pid(), number);
  killed_ |= number == SIGKILL && !early_status_;
  stop_waiting_for_output();
  if (number == SIGKILL)
    co_await finishes_within(5s, changed_.until([this] { return outcome().has_value(); }));
}

void Process::note_exit(int wait_status) {
  early_status_ = wait_status;
  if (!waits_for_output_ || open_outlets_ == 0 || WIFSIGNALED(wait_status))
    stop_waiting_for_output();
}

void Process::stop_waiting_for_output() {
  waits_for_output_ = false;
  if (early_status_ && !outcome()) finish(*early_status_);
}

Task<> Process::take_input(std::string_view writer, uint64_t number,
                           std::optional<std::string_view> bytes) {
  const Semaphore::Permit turn = co_await input_turn_.acquire();
  if (!writer.empty() && writer == last_input_.first && number <= last_input_.second) co_return;
  last_input_ = {std::string{writer}, number};
  Task<> delivery = bytes ? write_input(*bytes) : end_input();
  co_await finally(yield(), std::move(delivery));
}

void Process::hold_output(const std::shared_ptr<Process>& self) {
  if (!self->log_.has_readers()) return;
  self->hold_.emplace(self->log_, self->log_.begin());
  self->system_.tasks.spawn("hold", limit_hold(self, ++self->holds_));
}

void Process::release_output() {
  hold_.reset();
  changed_.notify_all();
}

Task<> Process::limit_hold(std::shared_ptr<Process> self, uint64_t hold) {
  co_await self->system_.clock.sleep_for(30s);
  if (self->holds_ == hold) self->release_output();
}

Task<> Process::write_input(std::string_view bytes) {
  const std::shared_ptr<Stream> input = input_;
  if (!input) throw no_input();
  try {
    co_await input->write(bytes);
  } catch (...) {
    if (input_ && Error::from().code() == Code::cancelled) throw;
    throw no_input();
  }
}

Task<> Process::end_input() {
  if (!input_) co_return;
  if (info_.has_terminal) co_return co_await write_input("\x04");  // Ctrl-D.
  std::exchange(input_, nullptr)->close();
}

// Null once it has been hung up.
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
  outlets_.clear();
  std::exchange(input_, nullptr)->close();
}

// Goes on after the exit, discarding, so that a background child neither blocks nor gets SIGPIPE.
Task<> Process::collect(std::shared_ptr<Process> self, OutputPipe outlet) {
  for (std::optional<size_t> got; got != 0; got = self->read_once(outlet)) {
    Task<> turn = got ? yield() : outlet.stream->until_readable();
    co_await std::move(turn);
    co_await self->changed_.until(
        [&] { return self->outcome() || !self->log_.is_ahead_of_readers(); });
    if (outlet.stream->fd() < 0) co_return;
  }
  if (--self->open_outlets_ == 0) self->stop_waiting_for_output();
}

std::optional<size_t> Process::read_once(const OutputPipe& outlet) {
  // Shared, since nothing here awaits. It grows only in a sandbox that has much to say.
  static std::string buffer(4 * kKiB, '\0');
  const std::optional<size_t> got = outlet.stream->try_read(buffer);
  if (got > 0 && !outcome()) {
    const std::string_view bytes{buffer.data(), *got};
    copy_to_file(bytes);
    *got == OutputLog::kChunkBytes ? log_.exchange(outlet.source, buffer)
                                   : log_.append(outlet.source, bytes);
    output_grew_(log_);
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
  co_await race(std::move(exit), self->system_.clock.sleep_for(timeout));
  if (self->outcome()) co_return;
  self->timed_out_ = true;
  if (self->early_status_) self->early_status_ = SIGKILL;
  self->stop_waiting_for_output();
  Workload::kill_tree(self->tree_);
}

void Process::finish(int wait_status) {
  // All that the leader wrote is waiting by now. Take no more than a pipe can hold: a child that
  // lives on may never stop writing.
  for (const OutputPipe& outlet : std::exchange(outlets_, {})) {
    for (size_t taken = 0, got = 1; got > 0 && taken < kMaxPipeBytes; taken += got)
      got = read_once(outlet).value_or(0);
  }

  protocol::Exited outcome{.unix_time_us = now().time_since_epoch().count(),
                           .output_file_error = output_file_error_};
  if (WIFSIGNALED(wait_status)) {
    outcome.cause = Cause::signal;
    outcome.signal = static_cast<uint8_t>(WTERMSIG(wait_status));
  } else {
    outcome.exit_code = WEXITSTATUS(wait_status);
  }
  // A shell whose child was killed passes that on as its own exit code.
  if (outcome.signal == SIGKILL || outcome.exit_code == 128 + SIGKILL) {
    if (system_.workload.memory_kills() > memory_kills_at_start_)
      outcome.cause = Cause::out_of_memory;
    if (timed_out_) outcome.cause = Cause::timeout;
    if (killed_)
      std::tie(outcome.cause, outcome.signal) = std::pair{Cause::signal, uint8_t{SIGKILL}};
  }
  info_.outcome = outcome;
  output_file_ = Fd{};
  if (input_) std::exchange(input_, nullptr)->close();
  system_.workload.retire_tree(tree_);
  changed_.notify_all();
}

}  // namespace space::guest
