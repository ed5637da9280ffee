#pragma once

#include <memory>

#include "base/stream.hpp"
#include "guest/awake_clock.hpp"
#include "guest/output_log.hpp"
#include "guest/profile.hpp"
#include "guest/reaper.hpp"
#include "guest/workload.hpp"

namespace space::guest {

// The parts of the agent that are needed to run commands.
struct AgentContext {
  Profile& profile;
  Workload& workload;
  Reaper& reaper;
  TaskGroup& tasks;
  AwakeClock& clock;
};

// One command, from its start until its record is dropped. It runs whether or not a reader is
// attached. The "leader" is the process that the agent started, as opposed to its descendants.
class Process {
 public:
  // Starts a command. `on_output` is called after each append to the log, so that the caller can
  // trim the log. Only one start may be in progress at a time.
  static Task<std::shared_ptr<Process>> start(const AgentContext& context,
                                              const protocol::ProcessSpec& spec,
                                              std::function<void(OutputLog&)> on_output);

  pid_t pid() const { return info_.pid; }
  OutputLog& log() { return log_; }
  // How the command ended. Set once the leader has exited and all its output is in the log.
  const std::optional<protocol::Exited>& outcome() const { return info_.outcome; }
  // Notified on new output and on exit. Readers also notify it when they advance or detach, to wake
  // the task that waits for room in the log.
  Notifier& changed() { return changed_; }
  protocol::Attached attached_at(uint64_t offset) const {
    return {info_.pid, offset, info_.cwd, info_.user};
  }
  protocol::ProcessInfo describe(const std::string& id, size_t tail_bytes);

  // Sends SIGKILL to all of the command's processes, or any other signal to its process group.
  void signal(int number);
  // Signals only the leader. For SIGKILL, waits a few seconds for the leader to exit.
  Task<> signal_leader(int number);
  // Writes `bytes` to stdin, or ends the input if `bytes` is nullopt. Does nothing if the message
  // is a retry, which `writer` and `number` show. Waits while the process is not reading. A write
  // that has begun cannot be cancelled, so it is never half done.
  Task<> deliver_input(std::string_view writer, uint64_t number,
                       std::optional<std::string_view> bytes);

  // If a reader is attached, keeps all buffered output until `release_output` or a timeout, so that
  // the reader can resume after a pause cuts it off. The process soon blocks if it writes more.
  static void hold_output(const std::shared_ptr<Process>& self);
  void release_output();
  // `resize` and `hang_up` throw if the process has no terminal.
  void resize(protocol::WindowSize size);
  void hang_up();

 private:
  struct OutputPipe {
    protocol::Source source;
    std::shared_ptr<Stream> stream;
  };

  Process(const AgentContext& context, std::function<void(OutputLog&)> on_output)
      : context_(context), on_output_(std::move(on_output)) {}

  Task<> launch(const protocol::ProcessSpec& spec);
  // These return the descriptors that become the child's stdin, stdout and stderr, in that order.
  std::vector<Fd> open_pipes(bool with_input);
  std::vector<Fd> open_terminal(protocol::WindowSize size);
  Stream* terminal() const;

  Task<> write_input(std::string_view bytes);
  Task<> end_input();
  static Task<> expire_hold(std::shared_ptr<Process> self, uint64_t hold);
  static Task<> read_output(std::shared_ptr<Process> self, OutputPipe pipe);
  static Task<> enforce_timeout(std::shared_ptr<Process> self, Duration timeout);
  static Task<> clean_up(std::shared_ptr<Process> self);
  std::optional<size_t> read_once(const OutputPipe& pipe);
  void copy_to_file(std::string_view bytes);
  void handle_exit(int wait_status);
  void stop_waiting_for_output();
  void finish(int wait_status);

  AgentContext context_;
  std::function<void(OutputLog&)> on_output_;
  protocol::ProcessInfo info_;
  fs::path cgroup_;
  int64_t oom_kills_at_start_ = 0;
  bool timed_out_ = false;
  bool killed_ = false;
  bool waits_for_output_ = false;
  size_t open_pipe_count_ = 0;
  // The leader's wait status, once it has exited. The outcome may still wait for the pipes to
  // close.
  std::optional<int> leader_status_;
  // With a terminal, this is the same stream as the only entry of `output_pipes_`.
  std::shared_ptr<Stream> input_;
  std::vector<OutputPipe> output_pipes_;
  OutputLog log_;
  std::optional<OutputLog::Reader> hold_;
  // Counts holds, so that the timer of an earlier hold does not release a later one.
  uint64_t hold_generation_ = 0;
  Semaphore input_mutex_{1};
  std::string last_writer_;
  uint64_t last_input_number_ = 0;
  Fd output_file_;
  std::string output_file_error_;
  Notifier changed_;
};

}  // namespace space::guest
