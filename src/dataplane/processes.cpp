#include "dataplane/processes.hpp"

#include "base/log.hpp"
#include "node/machines/guest_command.hpp"

namespace space::dataplane {
namespace {

constexpr size_t kTailBytes = control::CommandDetails::kTailBytes;

// The other processes are a template's apps, and the server's own helpers such as tar.
bool is_command(const std::string& process_id) { return SessionId::is_valid(process_id); }

// Returns whether the guest has said that it cannot start a command. After any other error, the
// command may be running.
bool is_refusal(const Error& error) {
  constexpr std::array kRefusals{Code::invalid_argument, Code::forbidden,
                                 Code::not_found,        Code::too_large,
                                 Code::rate_limited,     Code::failed_precondition};
  return std::ranges::count(kRefusals, error.code()) > 0;
}

protocol::WindowSize window_of(const TerminalSize& size) {
  return {static_cast<uint16_t>(size.cols), static_cast<uint16_t>(size.rows)};
}

// Throws a copy of `error` with a `reason` detail, if the guest could not execute the program. The
// agent reports only an errno and a message, and ENOENT may also mean a missing working folder.
// Released agents live on in snapshots, so the message that `spawn` writes is the only sign.
void throw_if_exec_failed(const Error& error) {
  if (!std::string_view{error.what()}.starts_with("cannot run ")) return;
  throw Error{error}.with(
      "reason", error.code() == Code::not_found ? "program_not_found" : "program_not_executable");
}

// Sends the Attach request, and sends it again after each interruption. Retrying is safe, because
// the guest starts each process id only once.
Task<protocol::Attached> attach_with_retry(GuestDialer& guests, GuestConnection& connection,
                                           const protocol::Attach& request) {
  for (;;) {
    try {
      co_await connection->send(request);
      auto start = co_await connection->expect<protocol::Attached>();
      connection->mark_resumable();
      co_return start;
    } catch (const Error& error) {
      throw_if_exec_failed(error);
      if (!guest_client::is_interruption(error)) throw;
    }
    co_await guests.reconnect(connection);
  }
}

}  // namespace

protocol::ProcessSpec to_process_spec(const CommandSpec& command) {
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

Task<protocol::Frame> ProcessAttachment::receive() {
  for (;;) {
    try {
      co_return co_await connection_->receive();
    } catch (const Error& error) {
      if (!guest_client::is_interruption(error)) throw;
    }
    co_await guests_.reconnect(connection_);
    const protocol::Attach request{.process_id = process_id_, .offset = offset_};
    const protocol::Attached again = co_await attach_with_retry(guests_, connection_, request);
    if (again.offset != offset_)
      throw Error(Code::unavailable,
                  "output was dropped while the sandbox was frozen: attach again to go on");
  }
}

Task<ProcessAttachment::Event> ProcessAttachment::next() {
  protocol::Frame frame;
  try {
    frame = co_await receive();
  } catch (const Error&) {
    if (!connection_.guest || !connection_->has_stopped()) throw;
    note_in_history(std::nullopt);
    co_return protocol::Exited{.cause = protocol::Cause::sandbox_stopped};
  }
  if (frame.is<protocol::Heartbeat>()) co_return protocol::Heartbeat{};
  if (frame.is<protocol::Exited>()) {
    note_in_history(frame.as<protocol::Exited>());
    co_return frame.as<protocol::Exited>();
  }
  const auto output = frame.as<protocol::Output>();
  if (output.data.empty())
    throw Error(Code::unavailable, "the sandbox sent output with nothing in it");
  offset_ += output.data.size();
  add_to_tail(tail_,
              output.data.substr(output.data.size() - std::min(output.data.size(), kTailBytes)),
              kTailBytes);
  co_return output;
}

void ProcessAttachment::note_in_history(std::optional<protocol::Exited> outcome) {
  // A reader that joined late has not seen enough, so the history asks the guest instead.
  if (!is_command(process_id_) || (start_.offset > 0 && tail_.size() < kTailBytes)) return;
  history_.note({connection_.target.sandbox, process_id_,
                 protocol::ProcessInfo{.cwd = start_.cwd,
                                       .user = start_.user,
                                       .outcome = std::move(outcome),
                                       .output_bytes = offset_,
                                       .output_tail = tail_}});
}

StdinWriter::StdinWriter(GuestDialer& guests, GuestConnection connection,
                         protocol::OpenInput request)
    : guests_(guests), connection_(std::move(connection)), request_(std::move(request)) {
  connection_->mark_resumable();
  connection_->channel().queue(request_);
}

Task<> StdinWriter::write(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += protocol::kDataBytes)
    co_await deliver(bytes.substr(at, protocol::kDataBytes));
}

Task<> StdinWriter::deliver(std::optional<std::string_view> bytes) {
  for (;;) {
    try {
      Task<> sent = bytes ? connection_->send_data(*bytes) : connection_->send(protocol::Ok{});
      co_await std::move(sent);
      // `expect` would time out eventually, and a process may leave its input unread for hours. So
      // skip heartbeats here, with no overall timeout.
      protocol::Frame frame = co_await connection_->receive();
      while (frame.is<protocol::Heartbeat>()) frame = co_await connection_->receive();
      frame.as<protocol::Ok>();
      ++request_.first_number;
      co_return;
    } catch (const Error& error) {
      if (!guest_client::is_interruption(error)) throw;
    }
    co_await guests_.reconnect(connection_);
    connection_->channel().queue(request_);
  }
}

Task<ProcessAttachment> Processes::attach(const Session& session, uint64_t offset,
                                          store::Sync created) {
  // Two things keep a command from running twice. The guest refuses to start a process id again
  // while it has a record of it, and after that the stored session is no longer `pending`. So the
  // session's state can be written after the start, without delaying the command.
  protocol::Attach request{.process_id = session.id.str(), .offset = offset};
  if (session.state == SessionState::pending)
    request.spec = to_process_spec(sessions_.command_of(session));
  const Use use = request.spec ? Use::command : Use::access;
  ProcessAttachment attachment = co_await attach(SandboxRef::of(session), std::move(request), use);
  if (created == store::Sync::now) {
    record_attachment(session);
    co_return attachment;
  }
  try {
    // The write must happen even if this task is cancelled, because the command has started.
    co_await finally(yield(), sessions_.record_attachment(session.id));
  } catch (const Error& error) {
    // The command runs all the same, and its caller needs the output.
    log::warn("cannot record the start of ", session.id, ": ", error.what());
  }
  co_return attachment;
}

Task<ProcessAttachment> Processes::attach(SandboxRef target, protocol::Attach request, Use use) {
  GuestConnection connection = co_await guests_.connect(std::move(target), use);
  const SandboxId sandbox = connection.target.sandbox;
  const bool is_recorded = request.spec && is_command(request.process_id);
  if (is_recorded) history_.note({sandbox, request.process_id, *request.spec});
  try {
    protocol::Attached start = co_await attach_with_retry(guests_, connection, request);
    co_return ProcessAttachment{guests_, history_, std::move(connection), request.process_id,
                                std::move(start)};
  } catch (const Error& error) {
    if (is_recorded && is_refusal(error))
      history_.note(
          {sandbox, request.process_id, control::CommandObservation::Refused{error.what()}});
    throw;
  }
}

Task<StdinWriter> Processes::open_input(SandboxRef target, std::string process_id) {
  GuestConnection connection = co_await guests_.connect(std::move(target), Use::inspection);
  co_return StdinWriter{guests_, std::move(connection), {std::move(process_id), new_uuid(), 1}};
}

Task<> Processes::send_input(SandboxRef target, std::string process_id, Input input) {
  if (input.bytes.empty() && !input.closes) co_return;
  GuestConnection connection = co_await guests_.connect(std::move(target), Use::inspection);
  const bool is_single = input.bytes.size() <= (input.closes ? 0 : protocol::kDataBytes);
  StdinWriter writer{
      guests_, std::move(connection), {std::move(process_id), input.key, 1, is_single}};
  co_await writer.write(input.bytes);
  if (input.closes) co_await writer.end();
}

Task<std::vector<protocol::ProcessInfo>> Processes::list(SandboxRef target,
                                                         std::optional<std::string> process_id) {
  const bool wants_one = process_id.has_value();
  check_text("process_id", process_id.value_or(""), 128);
  const GuestConnection connection = co_await guests_.connect(std::move(target), Use::inspection);
  co_await connection->send(protocol::ListProcesses{std::move(process_id)});
  std::vector<protocol::ProcessInfo> found;
  co_await connection->collect<protocol::Ok>(found, protocol::kMaxProcesses);
  if (wants_one && found.size() != 1)
    throw Error(Code::unavailable, "the sandbox's answer makes no sense");
  std::erase_if(found,
                [&](const auto& process) { return !wants_one && !is_command(process.process_id); });
  std::ranges::sort(found, {}, &protocol::ProcessInfo::process_id);
  co_return found;
}

Task<std::vector<protocol::ProcessInfo>> Processes::list_all(SandboxRef target) {
  const GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await connection->send(protocol::ListProcesses{.include_ended = true});
  std::vector<protocol::ProcessInfo> found;
  co_await connection->collect<protocol::Ok>(found, protocol::kMaxProcesses);
  co_return found;
}

Task<std::vector<protocol::ProcessInfo>> Processes::list_with_apps(SandboxRef target) {
  std::vector<protocol::ProcessInfo> found = co_await list_all(std::move(target));
  std::erase_if(found, [](const protocol::ProcessInfo& process) {
    return !is_command(process.process_id) &&
           !process.process_id.starts_with(protocol::app_process_id(""));
  });
  std::ranges::sort(found, {}, &protocol::ProcessInfo::process_id);
  co_return found;
}

// The agent of SPACE 0.1 tells the length of the output only to a reader that starts at its end.
Task<Processes::Extent> Processes::extent_of(SandboxRef target, std::string process_id) {
  protocol::Attach request{.process_id = process_id, .from_now = true};
  const uint64_t end = (co_await attach(target, std::move(request))).start().offset;
  const std::vector<protocol::ProcessInfo> found = co_await list(target, process_id);
  co_return Extent{end, found.at(0).outcome.has_value()};
}

Task<> Processes::control(SandboxRef target, protocol::Control request) {
  check_text("process_id", request.process_id, 128);
  const auto connection = co_await guests_.connect_without_slot(std::move(target));
  co_await connection->ask(std::move(request));
}

Task<> Processes::signal(SandboxRef target, std::string process_id, int64_t number) {
  check_range("signal", number, 1, 64);
  return control(std::move(target),
                 {std::move(process_id), protocol::Action::signal, static_cast<int32_t>(number)});
}

Task<> Processes::resize(SandboxRef target, std::string process_id, TerminalSize size) {
  validate(size);
  return control(std::move(target),
                 {std::move(process_id), protocol::Action::resize, 0, window_of(size)});
}

Task<> Processes::hang_up(SandboxRef target, std::string process_id) {
  return control(std::move(target), {std::move(process_id), protocol::Action::hang_up});
}

void Processes::record_attachment(const Session& session) {
  background_.spawn("opening " + session.id.str(), sessions_.record_attachment(session.id));
}

void Processes::hang_up_if_terminal(const Session& session) {
  if (session.kind != SessionKind::terminal) return;
  background_.spawn("hanging up " + session.id.str(),
                    hang_up(SandboxRef::of(session), session.id.str()));
}

Task<> Processes::stop() {
  co_await finishes_within(2s, background_.until_below(1));
  co_await background_.stop();
}

}  // namespace space::dataplane
