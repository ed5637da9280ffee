#include "dataplane/processes.hpp"

#include "node/machines/guest_command.hpp"

namespace space::dataplane {
namespace {

protocol::WindowSize window_of(const TerminalSize& size) {
  return {static_cast<uint16_t>(size.cols), static_cast<uint16_t>(size.rows)};
}

// Asks again after each interruption, which is safe since a process starts only once.
Task<protocol::Attached> attach_through(Guests& guests, Call& call,
                                        const protocol::Attach& request) {
  for (;; co_await guests.redial(call)) {
    try {
      co_await call->send(request);
      const auto start = co_await call->expect<protocol::Attached>();
      call->mark_resumable();
      co_return start;
    } catch (const Error& error) {
      if (!guest_client::is_interruption(error)) throw;
    }
  }
}

}  // namespace

protocol::ProcessSpec for_guest(const CommandSpec& command) {
  protocol::ProcessSpec spec{.argv = command.argv,
                             .env = node::variables_of(command.env),
                             .cwd = command.cwd.value_or(""),
                             .user = command.user.value_or(""),
                             .timeout_us = command.timeout.value_or(Duration{}).count(),
                             .open_input = command.open_input,
                             .output_file = command.output_file.value_or(""),
                             .prefers_bash = command.prefers_bash};
  if (command.terminal) spec.terminal = window_of(*command.terminal);
  return spec;
}

Task<protocol::Frame> Attachment::receive() {
  for (;;) {
    try {
      co_return co_await call_->receive();
    } catch (const Error& error) {
      if (!guest_client::is_interruption(error)) throw;
    }
    co_await guests_.redial(call_);
    const protocol::Attach request{.process_id = process_id_, .offset = offset_};
    const protocol::Attached again = co_await attach_through(guests_, call_, request);
    if (again.offset != offset_)
      throw Error(Code::unavailable,
                  "output was dropped while the sandbox was frozen: attach again to go on");
  }
}

Task<Attachment::Event> Attachment::next() {
  protocol::Frame frame;
  try {
    frame = co_await receive();
  } catch (const Error&) {
    if (!call_.guest || !call_->has_stopped()) throw;
    co_return protocol::Exited{.cause = protocol::Cause::sandbox_stopped};
  }
  if (frame.is<protocol::Heartbeat>()) co_return protocol::Heartbeat{};
  if (frame.is<protocol::Exited>()) co_return frame.as<protocol::Exited>();
  const auto output = frame.as<protocol::Output>();
  if (output.data.empty())
    throw Error(Code::unavailable, "the sandbox sent output with nothing in it");
  offset_ += output.data.size();
  co_return output;
}

Input::Input(Guests& guests, Call call, std::string process_id)
    : guests_(guests), call_(std::move(call)), request_{std::move(process_id), new_uuid(), 1} {
  call_->mark_resumable();
  call_->channel().queue(request_);
}

Task<> Input::write(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += protocol::kDataBytes)
    co_await deliver(bytes.substr(at, protocol::kDataBytes));
}

Task<> Input::deliver(std::optional<std::string_view> bytes) {
  for (;;) {
    try {
      Task<> sent = bytes ? call_->send_data(*bytes) : call_->send(protocol::Ok{});
      co_await std::move(sent);
      // Not `expect`, which gives up in the end: a process may leave its input unread for hours.
      protocol::Frame frame = co_await call_->receive();
      while (frame.is<protocol::Heartbeat>()) frame = co_await call_->receive();
      frame.as<protocol::Ok>();
      ++request_.first_number;
      co_return;
    } catch (const Error& error) {
      if (!guest_client::is_interruption(error)) throw;
    }
    co_await guests_.redial(call_);
    call_->channel().queue(request_);
  }
}

Task<Attachment> Processes::attach(const Session& session, uint64_t offset) {
  // The guest starts an id once for as long as it has its record; the session's state covers the
  // time after that. So the state can be written later, off this request's path.
  protocol::Attach request{.process_id = session.id.str(), .offset = offset};
  if (session.state == SessionState::pending)
    request.spec = for_guest(sessions_.command_of(session));
  const Use use = request.spec ? Use::command : Use::access;
  Attachment attachment = co_await attach(Target::of(session), std::move(request), use);
  note_attachment(session);
  co_return attachment;
}

Task<Attachment> Processes::attach(Target target, protocol::Attach request, Use use) {
  Call call = co_await guests_.call(std::move(target), use);
  const protocol::Attached start = co_await attach_through(guests_, call, request);
  co_return Attachment{guests_, std::move(call), std::move(request.process_id), start};
}

Task<Input> Processes::open_input(Target target, std::string process_id) {
  Call call = co_await guests_.call(std::move(target), Use::inspection);
  co_return Input{guests_, std::move(call), std::move(process_id)};
}

Task<std::vector<protocol::ProcessInfo>> Processes::list(Target target,
                                                         std::optional<std::string> process_id) {
  const bool wants_one = process_id.has_value();
  check_text("process_id", process_id.value_or(""), 128);
  const Call call = co_await guests_.call(std::move(target), Use::inspection);
  co_await call->send(protocol::ListProcesses{std::move(process_id)});
  std::vector<protocol::ProcessInfo> found;
  co_await call->collect<protocol::Ok>(found, protocol::kMaxProcesses);
  if (wants_one && found.size() != 1)
    throw Error(Code::unavailable, "the sandbox's answer makes no sense");
  // The others are our own helpers.
  std::erase_if(found, [&](const auto& process) {
    return !wants_one && !SessionId::is_valid(process.process_id);
  });
  std::ranges::sort(found, {}, &protocol::ProcessInfo::process_id);
  co_return found;
}

Task<std::vector<protocol::ProcessInfo>> Processes::list_all(Target target) {
  const Call call = co_await guests_.call(std::move(target));
  co_await call->send(protocol::ListProcesses{.include_ended = true});
  std::vector<protocol::ProcessInfo> found;
  co_await call->collect<protocol::Ok>(found, protocol::kMaxProcesses);
  co_return found;
}

Task<> Processes::control(Target target, protocol::Control request) {
  check_text("process_id", request.process_id, 128);
  const auto call = co_await guests_.call_briefly(std::move(target));
  co_await call->ask(std::move(request));
}

Task<> Processes::signal(Target target, std::string process_id, int64_t number) {
  check_range("signal", number, 1, 64);
  return control(std::move(target),
                 {std::move(process_id), protocol::Action::signal, static_cast<int32_t>(number)});
}

Task<> Processes::resize(Target target, std::string process_id, TerminalSize size) {
  validate(size);
  return control(std::move(target),
                 {std::move(process_id), protocol::Action::resize, 0, window_of(size)});
}

Task<> Processes::hang_up(Target target, std::string process_id) {
  return control(std::move(target), {std::move(process_id), protocol::Action::hang_up});
}

void Processes::note_attachment(const Session& session) {
  background_.spawn("opening " + session.id.str(), sessions_.note_attachment(session.id));
}

void Processes::abandon(const Session& session) {
  if (session.kind != SessionKind::terminal) return;
  background_.spawn("hanging up " + session.id.str(),
                    hang_up(Target::of(session), session.id.str()));
}

Task<> Processes::stop() {
  co_await finishes_within(2s, background_.until_below(1));
  co_await background_.stop();
}

}  // namespace space::dataplane
