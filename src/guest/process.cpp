#include "guest/process.hpp"

#include <sys/ioctl.h>
#include <sys/wait.h>

#include <array>

namespace space::guest {

using protocol::Cause;
using protocol::Source;

std::shared_ptr<Process> Process::start(const System& system, const protocol::ProcessSpec& spec,
                                        std::function<void(OutputLog&)> output_grew) {
  std::shared_ptr<Process> self{new Process{system, std::move(output_grew)}};
  self->tree_ = system.workload.make_tree();
  try {
    self->launch(spec);
  } catch (const Error&) {
    system.workload.retire_tree(self->tree_);
    throw;
  }
  system.reaper.watch(self->pid_, [self](int status) { self->finish(status); });
  for (const auto& outlet : self->outlets_) system.tasks.spawn("output", collect(self, outlet));
  if (spec.timeout_us > 0) {
    system.tasks.spawn("timeout", enforce_timeout(self, Duration{spec.timeout_us}));
  }
  return self;
}

void Process::launch(const protocol::ProcessSpec& spec) {
  const User user = system_.profile.user(spec.user);
  const fs::path home = fs::is_directory(user.home) ? user.home : "/";
  const Fd membership = Workload::open_membership(tree_);
  Launch launch{.argv = spec.argv,
                .env = system_.profile.environment(user, spec.env),
                .cwd = spec.cwd.empty() ? home : home / spec.cwd,
                .fds = {-1},
                .cgroups = {membership.get()},
                .user = user.credentials};
  std::vector<Fd> child_ends;
  for (const Source source : {Source::out, Source::err}) {
    Pipe pipe = make_pipe();
    // Opening /dev/stdout checks the pipe's owner.
    check(::fchown(pipe.write.get(), user.credentials.uid, user.credentials.gid),
          "hand over a pipe");
    outlets_.push_back(std::make_shared<Outlet>(source, Stream{std::move(pipe.read)}));
    launch.fds.push_back(pipe.write.get());
    child_ends.push_back(std::move(pipe.write));
  }
  memory_kills_at_start_ = system_.workload.memory_kills();
  pid_ = spawn(launch);
}

// Goes on after the exit, discarding, so that a background child neither blocks nor gets SIGPIPE.
Task<> Process::collect(std::shared_ptr<Process> self, std::shared_ptr<Outlet> outlet) {
  do {
    co_await outlet->stream.until_readable();
    co_await self->changed_.until(
        [&] { return self->outcome_ || !self->log_.is_ahead_of_readers(); });
  } while (self->read_once(*outlet) != 0);
}

std::optional<size_t> Process::read_once(Outlet& outlet) {
  static std::array<char, OutputLog::kChunkBytes> buffer;  // Shared: nothing here awaits.
  const std::optional<size_t> got = outlet.stream.try_read(buffer);
  if (got > 0 && !outcome_) {
    log_.append(outlet.source, {buffer.data(), *got});
    output_grew_(log_);
    changed_.notify_all();
  }
  return got;
}

Task<> Process::enforce_timeout(std::shared_ptr<Process> self, Duration timeout) {
  Task<> exit = self->changed_.until([&] { return self->outcome_.has_value(); });
  if (co_await finishes_within(timeout, std::move(exit))) co_return;
  self->timed_out_ = true;
  co_await Workload::kill_tree(self->tree_);
}

void Process::finish(int wait_status) {
  // All that the leader wrote is in the pipes by now. Take that much and no more: a child that
  // lives on may never stop writing.
  for (const auto& outlet : std::exchange(outlets_, {})) {
    int waiting = 0;
    ::ioctl(outlet->stream.fd(), FIONREAD, &waiting);
    for (size_t taken = 0, got = 1; got > 0 && std::cmp_less(taken, waiting); taken += got) {
      got = read_once(*outlet).value_or(0);
    }
  }

  protocol::Exited outcome{.unix_time_us = now().time_since_epoch().count()};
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
  }
  outcome_ = outcome;
  system_.workload.retire_tree(tree_);
  changed_.notify_all();
}

}  // namespace space::guest
