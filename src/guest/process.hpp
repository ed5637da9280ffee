#pragma once

#include <memory>

#include "base/stream.hpp"
#include "guest/awake_clock.hpp"
#include "guest/output_log.hpp"
#include "guest/profile.hpp"
#include "guest/reaper.hpp"
#include "guest/workload.hpp"

namespace space::guest {

// What every part of the agent works with.
struct AgentContext {
  Profile& profile;
  Workload& workload;
  Reaper& reaper;
  TaskGroup& tasks;
  AwakeClock& clock;
};

// One command, from its start until its record is dropped. It runs whether or not anyone follows
// it.
class Process {
 public:
  // `on_output` is called after each addition to the log, so that its owner can trim it.
  // Starts must not overlap.
  static Task<std::shared_ptr<Process>> start(const AgentContext& context,
                                              const protocol::ProcessSpec& spec,
                                              std::function<void(OutputLog&)> on_output);

  pid_t pid() const { return info_.pid; }
  OutputLog& log() { return log_; }
  // Set once the leader has ended and all that it wrote is in the log.
  const std::optional<protocol::Exited>& outcome() const { return info_.outcome; }
  // Signalled on new output and on exit. Readers signal it when they have moved on or left.
  Notifier& changed() { return changed_; }
  protocol::ProcessInfo describe(const std::string& id) const;

  void signal(int number);
  // To the leader alone. One that it kills is gone when this returns.
  Task<> signal_leader(int number);
  // Writes `bytes`, or with none ends the input, unless that is a repeat of the writer's last.
  // Waits while the process is not reading. Once begun it is not cancelled, so it is never half
  // done.
  Task<> deliver_input(std::string_view writer, uint64_t number,
                       std::optional<std::string_view> bytes);

  // Keeps all the output that there is, and lets the process add no more, for a reader that is
  // about to be cut off.
  static void hold_output(const std::shared_ptr<Process>& self);
  void release_output();
  // These two throw unless it has a terminal.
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
  // Each returns the child's ends, in order.
  std::vector<Fd> open_pipes(bool with_input);
  std::vector<Fd> open_terminal(protocol::WindowSize size);
  Stream* terminal() const;

  Task<> write_input(std::string_view bytes);
  Task<> end_input();
  static Task<> expire_hold(std::shared_ptr<Process> self, uint64_t hold);
  static Task<> read_output(std::shared_ptr<Process> self, OutputPipe pipe);
  static Task<> enforce_timeout(std::shared_ptr<Process> self, Duration timeout);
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
  std::optional<int> leader_status_;  // Of a leader that has ended before its output.
  std::shared_ptr<Stream> input_;     // With a terminal, the same stream as the one outlet.
  std::vector<OutputPipe> output_pipes_;
  OutputLog log_;
  std::optional<OutputLog::Reader> hold_;
  uint64_t hold_generation_ = 0;
  Semaphore input_mutex_{1};
  std::string last_writer_;
  uint64_t last_input_number_ = 0;
  Fd output_file_;
  std::string output_file_error_;
  Notifier changed_;
};

}  // namespace space::guest
