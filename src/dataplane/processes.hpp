#pragma once

#include <variant>

#include "control/sandboxes/sessions.hpp"
#include "dataplane/guests.hpp"

namespace space::dataplane {

// One reader's connection to a process. The output lives in the guest, so the server holds no more
// of it than the piece in hand, and a slow client slows the process down.
class ProcessAttachment {
 public:
  using Event = std::variant<protocol::Output, protocol::Heartbeat, protocol::Exited>;

  ProcessAttachment(Guests& guests, GuestConnection connection, std::string process_id,
                    protocol::Attached start)
      : guests_(guests),
        connection_(std::move(connection)),
        process_id_(std::move(process_id)),
        start_(start),
        offset_(start.offset) {}

  const protocol::Attached& start() const { return start_; }
  // An Output is valid until the next call. Nothing follows Exited. A checkpoint goes unnoticed.
  Task<Event> next();

 private:
  Task<protocol::Frame> receive();

  Guests& guests_;
  GuestConnection connection_;
  std::string process_id_;
  protocol::Attached start_;
  uint64_t offset_;
};

// A process's standard input. Each call returns once the process can read what it was given.
class StdinWriter {
 public:
  StdinWriter(Guests& guests, GuestConnection connection, std::string process_id);

  Task<> write(std::string_view bytes);
  Task<> end() { return deliver(std::nullopt); }

 private:
  // Exactly once, even across a checkpoint.
  Task<> deliver(std::optional<std::string_view> bytes);

  Guests& guests_;
  GuestConnection connection_;
  protocol::OpenInput request_;
};

protocol::ProcessSpec to_process_spec(const CommandSpec& command);

// Joins clients to the processes of guests.
class Processes {
 public:
  Processes(const Executor& executor, Guests& guests, control::Sessions& sessions)
      : guests_(guests), sessions_(sessions), background_(executor) {}

  // Starts the session's command, unless it has been started, and follows its output from `offset`.
  Task<ProcessAttachment> attach(const Session& session, uint64_t offset);
  // The same with no session, for work of our own.
  Task<ProcessAttachment> attach(SandboxRef target, protocol::Attach request,
                                 Use use = Use::access);
  Task<StdinWriter> open_input(SandboxRef target, std::string process_id);

  // Those that run, by id; or the one named, whether it runs or has ended.
  Task<std::vector<protocol::ProcessInfo>> list(SandboxRef target,
                                                std::optional<std::string> process_id = {});
  // Also those that have ended, oldest first. It counts as access.
  Task<std::vector<protocol::ProcessInfo>> list_all(SandboxRef target);
  Task<> control(SandboxRef target, protocol::Control request);
  Task<> signal(SandboxRef target, std::string process_id, int64_t number);
  Task<> resize(SandboxRef target, std::string process_id, TerminalSize size);
  Task<> hang_up(SandboxRef target, std::string process_id);

  // Off the caller's path, since nothing waits for it.
  void note_attachment(const Session& session);
  // Likewise: hangs up a terminal that no one can attach to any more.
  void hang_up_if_terminal(const Session& session);
  Task<> stop();

 private:
  Guests& guests_;
  control::Sessions& sessions_;
  TaskGroup background_;
};

}  // namespace space::dataplane
