#pragma once

#include <variant>

#include "control/sandboxes.hpp"
#include "control/sessions.hpp"
#include "dataplane/stream_limits.hpp"

namespace space::dataplane {

// One reader's connection to a process. The output lives in the guest, so the server holds no more
// of it than the piece in hand, and a slow client slows the process down.
class Attachment {
 public:
  using Event = std::variant<protocol::Output, protocol::Heartbeat, protocol::Exited>;

  Attachment(std::unique_ptr<worker::GuestCall> call, StreamLimits::Slot slot,
             protocol::Attached start)
      : call_(std::move(call)), slot_(std::move(slot)), start_(start) {}

  const protocol::Attached& start() const { return start_; }
  // An Output is valid until the next call. Nothing follows Exited.
  Task<Event> next();

 private:
  std::unique_ptr<worker::GuestCall> call_;
  StreamLimits::Slot slot_;
  protocol::Attached start_;
};

// Joins clients to the processes of guests.
class Processes {
 public:
  Processes(const Executor& executor, control::Sandboxes& sandboxes, control::Sessions& sessions,
            worker::Worker& worker)
      : sandboxes_(sandboxes), sessions_(sessions), worker_(worker), background_(executor) {}

  // Starts the session's command, unless it has been started, and follows its output from `offset`.
  Task<Attachment> attach(const Session& session, uint64_t offset);

  Task<> stop() { return background_.stop(); }

 private:
  control::Sandboxes& sandboxes_;
  control::Sessions& sessions_;
  worker::Worker& worker_;
  StreamLimits limits_;
  TaskGroup background_;
};

}  // namespace space::dataplane
