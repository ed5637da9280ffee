#pragma once

#include <variant>

#include "control/sandboxes/sessions.hpp"
#include "dataplane/guests.hpp"

namespace space::dataplane {

// One client's connection to the output of a process. Output is buffered in the guest, and the
// server holds only the current chunk, so a slow client applies backpressure to the process.
class ProcessAttachment {
 public:
  using Event = std::variant<protocol::Output, protocol::Heartbeat, protocol::Exited>;

  ProcessAttachment(GuestDialer& guests, control::CommandHistory& history,
                    GuestConnection connection, std::string process_id, protocol::Attached start)
      : guests_(guests),
        history_(history),
        connection_(std::move(connection)),
        process_id_(std::move(process_id)),
        start_(std::move(start)),
        offset_(start_.offset) {}

  const protocol::Attached& start() const { return start_; }
  // Returns the next event. The data of an Output is valid until the next call, and Exited is the
  // last event. If the sandbox is frozen, for example for a checkpoint, the stream resumes at the
  // same offset. Throws if the guest has dropped that output meanwhile.
  Task<Event> next();

 private:
  Task<protocol::Frame> receive();
  void note_in_history(std::optional<protocol::Exited> outcome);

  GuestDialer& guests_;
  control::CommandHistory& history_;
  GuestConnection connection_;
  std::string process_id_;
  protocol::Attached start_;
  uint64_t offset_;
  std::string tail_;  // The end of the output, for the history.
};

// Writes to a process's standard input. Each call returns once the guest has made the bytes
// available to the process.
class StdinWriter {
 public:
  StdinWriter(GuestDialer& guests, GuestConnection connection, protocol::OpenInput request);

  Task<> write(std::string_view bytes);
  Task<> end() { return deliver(std::nullopt); }

 private:
  // Sends one chunk, or end-of-file for nullopt. Chunks are numbered, so that the guest applies
  // each exactly once even if it is sent again after a checkpoint.
  Task<> deliver(std::optional<std::string_view> bytes);

  GuestDialer& guests_;
  GuestConnection connection_;
  protocol::OpenInput request_;
};

protocol::ProcessSpec to_process_spec(const CommandSpec& command);

// Starts processes inside guests, attaches clients to their input and output, and controls them.
class Processes {
 public:
  Processes(const Executor& executor, GuestDialer& guests, control::Sessions& sessions,
            control::CommandHistory& history)
      : guests_(guests), sessions_(sessions), history_(history), background_(executor) {}

  // Starts the session's command if it has not started yet, and streams its output from `offset`.
  // If the session was `created` with Sync::later, it is made durable while the command runs, and
  // before this returns. If that write fails, the failure is only logged, as the command has begun.
  Task<ProcessAttachment> attach(const Session& session, uint64_t offset, store::Sync created);
  // Attaches to a process that has no session, such as the tar helper or a command of the E2B API.
  // Starts the process if `request` has a spec.
  Task<ProcessAttachment> attach(SandboxRef target, protocol::Attach request,
                                 Use use = Use::access);
  Task<StdinWriter> open_input(SandboxRef target, std::string process_id);
  struct Input {
    std::string_view bytes;
    bool closes = false;
    // The guest drops a repeat of the last input that it was given, which it knows by this key.
    std::string key = new_uuid();
  };
  // Writes to a process's input once. For a few keys, that costs less than `open_input`.
  Task<> send_input(SandboxRef target, std::string process_id, Input input);

  // Returns the running processes, sorted by id, without the server's own helpers such as tar. With
  // `process_id`, returns only that process, whether it is running or has ended.
  Task<std::vector<protocol::ProcessInfo>> list(SandboxRef target,
                                                std::optional<std::string> process_id = {});
  // Returns running and ended processes, oldest first. Unlike `list`, this counts as an access to
  // the sandbox, so it resets the idle timer.
  Task<std::vector<protocol::ProcessInfo>> list_all(SandboxRef target);
  // Returns the commands and the apps that the guest has on record, sorted by id.
  Task<std::vector<protocol::ProcessInfo>> list_with_apps(SandboxRef target);
  struct Extent {
    uint64_t end = 0;  // How much the process has printed so far.
    bool has_ended = false;
  };
  Task<Extent> extent_of(SandboxRef target, std::string process_id);
  Task<> control(SandboxRef target, protocol::Control request);
  Task<> signal(SandboxRef target, std::string process_id, int64_t number);
  Task<> resize(SandboxRef target, std::string process_id, TerminalSize size);
  Task<> hang_up(SandboxRef target, std::string process_id);

  // Records in the store that a client has attached to the session. The write happens in the
  // background, because no response depends on it.
  void record_attachment(const Session& session);
  // Hangs up the terminal of a revoked session, in the background, because no client can attach to
  // it any more. Does nothing for other kinds of session.
  void hang_up_if_terminal(const Session& session);
  Task<> stop();

 private:
  GuestDialer& guests_;
  control::Sessions& sessions_;
  control::CommandHistory& history_;
  TaskGroup background_;
};

}  // namespace space::dataplane
