#include "control/sandboxes/command_history.hpp"

#include "base/log.hpp"
#include "control/sandboxes/transitions.hpp"

namespace space::control {

using protocol::ProcessInfo;
using store::Records;

namespace {

// A guest remembers a command for 15 minutes after its end, or until 128 others have ended.
constexpr Duration kFollowInterval = 30s;
constexpr int64_t kStartsBetweenChecks = 32;

Task<std::vector<ProcessInfo>> list_processes(Fleet& fleet, const Sandbox& sandbox,
                                              protocol::ListProcesses request) {
  const auto guest = co_await fleet.call_guest(sandbox.node_id, sandbox.id, Use::inspection);
  co_await guest->send(request);
  std::vector<ProcessInfo> found;
  co_await guest->collect<protocol::Ok>(found, protocol::kMaxProcesses);
  co_return found;
}

}  // namespace

void CommandHistory::note(CommandObservation observation) {
  constexpr size_t kMaxQueued = 50'000;
  if (queue_.size() >= kMaxQueued) {
    log::warn("the history of ", observation.process_id, " is dropped: the database is behind");
    return;
  }
  has_queued_start_ |= std::holds_alternative<protocol::ProcessSpec>(observation.what);
  queue_.push_back(std::move(observation));
  changed_.notify_all();
}

Task<> CommandHistory::run() { return race(write_behind(), relieve_crowded()); }

// A start is written at once, because nothing else would remember it after a crash. An end can be
// asked for again, so it waits to share a commit.
Task<> CommandHistory::write_behind() {
  for (;;) {
    co_await changed_.until([this] { return !queue_.empty(); });
    if (!has_queued_start_)
      co_await finishes_within(200ms, changed_.until([this] { return has_queued_start_; }));
    try {
      co_await flush();
      continue;
    } catch (const Error& error) {
      log::warn("cannot write the history of commands yet: ", error.what());
    }
    co_await sleep_for(1s);
  }
}

Task<> CommandHistory::flush() {
  const Semaphore::Permit turn = co_await flushing_.acquire();
  if (queue_.empty()) co_return;
  std::vector<CommandObservation> batch = std::exchange(queue_, {});
  has_queued_start_ = false;
  std::set<SandboxId> crowded;
  const auto write = [&](Records& records) {
    for (const CommandObservation& each : batch) {
      try {
        if (each.apply(records, sealer_).value_or(1) % kStartsBetweenChecks == 0)
          crowded.insert(each.sandbox);
      } catch (const Error& error) {
        if (error.code() != Code::failed_precondition) throw;
        log::warn("the history of ", each.process_id, " is dropped: ", error.what());
      }
    }
  };
  try {
    co_await store_.write(store::Sync::later, write);
  } catch (...) {
    queue_.insert(queue_.begin(), batch.begin(), batch.end());
    throw;
  }
  crowded_.merge(crowded);
  changed_.notify_all();
}

Task<> CommandHistory::relieve_crowded() {
  for (;;) {
    co_await changed_.until([this] { return !crowded_.empty(); });
    const SandboxId next = crowded_.extract(crowded_.begin()).value();
    co_await catch_up(next);
  }
}

Task<> CommandHistory::follow() {
  for (;;) {
    co_await sleep_for(kFollowInterval);
    try {
      for (const SandboxId& id : co_await store_.read(
               [](Records& records) { return records.commands.sandboxes_to_follow(); }))
        co_await catch_up(id);
    } catch (const Error& error) {
      log::warn("cannot follow the running commands: ", error.what());
    }
  }
}

Task<> CommandHistory::catch_up(SandboxId sandbox) {
  try {
    co_await flush();
    co_await finishes_within(2s, ask_guest(sandbox));
    co_await flush();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The guest is frozen, gone or unreachable. What has been noted stays queued.
  }
}

Task<> CommandHistory::ask_guest(SandboxId id) {
  // A command is noted just before it starts, so a guest may not know a new one yet.
  constexpr Duration kLongestStart = 1min;
  Sandbox sandbox;
  const auto running = co_await store_.look_up([&](Records& records) {
    sandbox = store::referenced(records.sandboxes.find(id));
    return records.commands.list_running(id);
  });
  if (running.empty()) co_return;
  const protocol::ListProcesses everything{.include_ended = true};
  const std::vector<ProcessInfo> known = co_await list_processes(fleet_, sandbox, everything);
  for (const store::StoredCommand& command : running) {
    const auto found = std::ranges::find(known, command.id, &ProcessInfo::process_id);
    if (found == known.end()) {
      if (now() - command.started_at > kLongestStart)
        note({id, command.id, CommandObservation::Lost{}});
      continue;
    }
    const CommandDetails details = CommandRecord::open(sealer_, sandbox.org_id, command).details;
    if (found->output_bytes > details.output_bytes) {
      const protocol::ListProcesses one{command.id, true, CommandDetails::kTailBytes};
      for (ProcessInfo& info : co_await list_processes(fleet_, sandbox, one))
        note({id, command.id, std::move(info)});
    } else if (found->outcome || !details.is_place_known) {
      note({id, command.id, *found});
    }
  }
}

Task<> CommandHistory::prepare_to_read(OrgId org, SandboxId sandbox) {
  const SandboxState state = co_await store_.look_up(
      [&](Records& records) { return transitions::visible_sandbox(records, org, sandbox).state; });
  if (state == SandboxState::running) co_await catch_up(sandbox);
}

Task<std::vector<CommandRecord>> CommandHistory::list(OrgId org, SandboxId sandbox, int64_t before,
                                                      size_t limit) {
  co_await prepare_to_read(org, sandbox);
  co_return co_await store_.read([&](Records& records) {
    std::vector<CommandRecord> found;
    for (store::StoredCommand& each : records.commands.list(sandbox, before, limit))
      found.push_back(CommandRecord::open(sealer_, org, std::move(each)));
    return found;
  });
}

Task<std::optional<CommandRecord>> CommandHistory::find(OrgId org, SandboxId sandbox,
                                                        std::string process_id) {
  check_text("process_id", process_id, 128);
  co_await prepare_to_read(org, sandbox);
  auto found = co_await store_.look_up(
      [&](Records& records) { return records.commands.find(sandbox, process_id); });
  if (!found) co_return std::nullopt;
  co_return CommandRecord::open(sealer_, org, std::move(*found));
}

}  // namespace space::control
