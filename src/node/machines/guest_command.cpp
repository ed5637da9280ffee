#include "node/machines/guest_command.hpp"

#include <fcntl.h>

#include <algorithm>
#include <optional>

#include "node/machines/machine_table.hpp"
#include "node/machines/output_tail.hpp"

namespace space::node {

namespace {

Task<> feed_input(MachineTable& table, const SandboxId& id, const std::string& process, int input) {
  if (input >= 0) {
    const auto guest = co_await table.call(id);
    guest->channel().queue(protocol::OpenInput{process});
    std::string buffer(protocol::kDataBytes, '\0');
    try {
      while (const size_t count = co_await offload([&] {
               return check(::read(input, buffer.data(), buffer.size()), "read a command's input");
             })) {
        co_await guest->send_data({buffer.data(), count});
        co_await guest->expect<protocol::Ok>();
      }
      co_await guest->ask(protocol::Ok{});
    } catch (const Error& error) {
      // EBADF means that the process has closed its input or exited. Its exit status will say
      // whether it failed.
      if (error.system_errno() != EBADF) throw;
    }
  }
  co_await sleep_forever();
}

Task<protocol::Exited> read_to_exit(guest_client::GuestCall& guest, const OutputHandler& handle) {
  for (;;) {
    const protocol::Frame frame = co_await guest.receive();
    if (frame.is<protocol::Exited>()) co_return frame.as<protocol::Exited>();
    if (!frame.is<protocol::Heartbeat>() && handle) co_await handle(frame.as<protocol::Output>());
  }
}

Task<> keep_tail(std::string& tail, protocol::Output output) {
  add_output_tail(tail, output.data);
  co_return;
}

Task<> follow_app(MachineTable& table, const SandboxId& id, const App& app, std::string& tail) {
  const auto guest = co_await table.call(id);
  const protocol::Attach request{protocol::app_process_id(app.name)};
  co_await guest->send(request);
  co_await guest->expect<protocol::Attached>();
  const OutputHandler handle = [&](protocol::Output output) { return keep_tail(tail, output); };
  co_await read_to_exit(*guest, handle);
}

Task<bool> is_ready(MachineTable& table, const SandboxId& id, const App& app,
                    const Environment& env) {
  if (app.readiness.command.empty()) {
    // The wait is long enough for a broken program to exit, and too short for it to be restarted.
    if (app.is_required()) co_await sleep_for(1s);
    const auto guest = co_await table.call(id);
    const protocol::ListProcesses request{protocol::app_process_id(app.name)};
    co_await guest->send(request);
    const auto process = co_await guest->expect<protocol::ProcessInfo>();
    if (!process.outcome || (process.outcome->signal == 0 && process.outcome->exit_code == 0))
      co_return true;
    if (!app.is_required()) co_return false;
    std::string output;
    co_await finishes_within(1s, follow_app(table, id, app, output));
    throw Error(Code::failed_precondition, "the app ", quote(app.name), " failed as it started",
                output.empty() ? "" : ": ", trim(output));
  }
  protocol::ProcessSpec spec{.argv = app.readiness.command,
                             .env = variables_of(env, app.env),
                             .cwd = app.working_directory,
                             .user = app.user,
                             .timeout_us = Duration{app.startup_timeout_secs * 1s}.count(),
                             .without_sandbox_env = true};
  const protocol::Exited exit = co_await run_in_guest(table, id, std::move(spec));
  co_return exit.cause == protocol::Cause::exit&& exit.exit_code == 0;
}

// Polls with backoff until the app is ready, since an app does not announce that.
Task<> until_ready(MachineTable& table, const SandboxId& id, const App& app, const Environment& env,
                   std::string& last_error) {
  for (Duration pause = 50ms;; pause = std::min<Duration>(pause * 3 / 2, 1s)) {
    try {
      if (co_await is_ready(table, id, app, env)) co_return;
    } catch (const Error& error) {
      if (error.system_errno() == 0) throw;
      if (error.system_errno() == ESRCH && app.is_required())
        throw Error(Code::failed_precondition, "the app ", quote(app.name),
                    " was not ready: its command could not be started");
      last_error = error.what();
    }
    co_await sleep_for(pause);
  }
}

}  // namespace

std::vector<protocol::Variable> variables_of(const Environment& defaults,
                                             const Environment& overrides) {
  std::vector<protocol::Variable> variables;
  for (const Environment* env : {&defaults, &overrides}) {
    for (const auto& [name, value] : *env) variables.push_back({name, value});
  }
  return variables;
}

Task<protocol::Exited> run_in_guest(MachineTable& table, SandboxId id, protocol::ProcessSpec spec,
                                    OutputHandler handle, int input) {
  spec.open_input = input >= 0;
  const protocol::Attach request{"tool_" + new_uuid(), std::move(spec)};
  const auto guest = co_await table.call(id);
  co_await guest->send(request);
  co_await guest->expect<protocol::Attached>();
  std::optional<protocol::Exited> exit;
  co_await race(store_result(read_to_exit(*guest, handle), exit),
                feed_input(table, id, request.process_id, input));
  co_return exit.value();
}

Task<> warm_up(MachineTable& table, SandboxId id) {
  // Start two shells, because gVisor keeps the host processes of finished commands for reuse.
  protocol::ProcessSpec spec{.argv = {"sh", "-c", "sh -c :; :"},
                             .timeout_us = Duration{10s}.count()};
  try {
    co_await run_in_guest(table, std::move(id), std::move(spec));
  } catch (const Error& error) {
    // An errno means that the guest could not start the shell. The image may have none, and warming
    // up is optional.
    if (error.system_errno() == 0) throw;
  }
}

Task<> until_apps_ready(MachineTable& table, SandboxId id, std::vector<App> apps, Environment env) {
  const Time start = now();
  for (const App& app : apps) {
    std::string output;
    const Duration limit = std::max<Duration>(start + app.startup_timeout_secs * 1s - now(), 2s);
    if (co_await finishes_within(limit, until_ready(table, id, app, env, output)) ||
        !app.is_required())
      continue;
    if (output.empty()) co_await finishes_within(1s, follow_app(table, id, app, output));
    throw Error(Code::failed_precondition, "the app ", quote(app.name), " was not ready within ",
                app.startup_timeout_secs, " s", output.empty() ? "" : ": ", trim(output));
  }
}

}  // namespace space::node
