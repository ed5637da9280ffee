#include "dataplane/processes.hpp"

namespace space::dataplane {
namespace {

protocol::ProcessSpec for_guest(const CommandSpec& command) {
  protocol::ProcessSpec spec{.argv = command.argv,
                             .cwd = command.cwd.value_or(""),
                             .user = command.user.value_or(""),
                             .timeout_us = command.timeout.value_or(Duration{}).count()};
  for (const auto& [name, value] : command.env) spec.env.push_back({name, value});
  return spec;
}

}  // namespace

Task<Attachment::Event> Attachment::next() {
  const protocol::Frame frame = co_await call_->channel.receive();
  if (frame.is<protocol::Heartbeat>()) co_return protocol::Heartbeat{};
  if (frame.is<protocol::Exited>()) co_return frame.as<protocol::Exited>();
  co_return frame.as<protocol::Output>();
}

Task<Attachment> Processes::attach(const Session& session, uint64_t offset) {
  StreamLimits::Slot slot = limits_.take(session.org_id, session.sandbox_id);
  co_await sandboxes_.until_running(session.org_id, session.sandbox_id);

  // The guest starts an id once for as long as it has its record; the session's state covers the
  // time after that. So the state can be written later, off this request's path.
  const bool may_start = session.state == SessionState::pending;
  protocol::Attach request{.process_id = session.id.str(), .offset = offset};
  if (may_start) request.spec = for_guest(session.command);
  auto call = co_await worker_.call(session.sandbox_id);
  co_await call->channel.send(request);
  const auto start = co_await call->channel.expect<protocol::Attached>();
  if (may_start) background_.spawn("opening " + session.id.str(), sessions_.mark_open(session.id));
  co_return Attachment{std::move(call), std::move(slot), start};
}

}  // namespace space::dataplane
