#include "node/api/guest_service.hpp"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/defer.hpp"
#include "base/log.hpp"

namespace space::node {

namespace {

// Copies the caller's bytes to the guest. A failed write does not end the tunnel, because a guest
// that has stopped reading may still have output to send.
Task<> pass_to_guest(Stream& caller, Stream& guest, Use& use) {
  bool guest_accepts_data = true;
  for (ReadBuffer buffer; co_await buffer.fill(caller); buffer.consume(buffer.data().size())) {
    try {
      if (guest_accepts_data) co_await guest.write(buffer.data());
    } catch (const Error&) {
      guest_accepts_data = false;
    }
  }
  guest.shutdown_write();
  set_reset_on_close(guest.fd(), false);
  // Stop counting the call as activity, since a half-close looks the same as a caller that has
  // gone.
  use = Use::inspection;
}

Task<> pass_to_caller(Stream& guest, Stream& caller) {
  try {
    for (ReadBuffer buffer; co_await buffer.fill(guest); buffer.consume(buffer.data().size()))
      co_await caller.write(buffer.data());
    caller.shutdown_write();
    set_reset_on_close(caller.fd(), false);
    co_return;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The guest has reset the call, which is passed on below.
  }
  // Resetting the caller's connection would discard the bytes that are still in its send queue, and
  // the guest may no longer have them. So wait for the queue to drain.
  for (int unsent = 0; ::ioctl(caller.fd(), SIOCOUTQ, &unsent) == 0 && unsent > 0;) {
    pollfd gone{caller.fd(), 0};
    if (::poll(&gone, 1, 0) > 0) break;
    co_await sleep_for(20ms);
  }
  throw Error(Code::unavailable, "the call has been reset");
}

// Returns when the caller has closed its socket fully, as opposed to only its sending half. Such a
// caller answers the kernel's keepalive probe with a reset, which shows as POLLERR.
Task<> until_caller_is_gone(Stream& caller) {
  for (pollfd gone{caller.fd(), 0}; ::poll(&gone, 1, 0) == 0 || (gone.revents & POLLERR) == 0;)
    co_await sleep_for(30s);
}

}  // namespace

void GuestService::add_calls(rpc::Table& table) {
  table.add_all<Inspect, Measure, AskUses, MarkCall, AskCut>(
      [this](auto request) { return serve(std::move(request)); });
}

Task<Status> GuestService::serve(Inspect request) {
  if (!table_.is_running(request.id)) co_return Status{};
  co_return Status{true, table_.machine(request.id)->has_fragile_calls()};
}

Task<Stats> GuestService::serve(Measure request) { co_return co_await table_.stats(request.id); }

Task<ActivityTimes> GuestService::serve(AskUses request) {
  ActivityTimes uses;
  try {
    if (request.counts_computing && co_await is_computing(request.id)) uses.guest = now();
    const Time command = co_await last_command(request.id);
    uses.note(Use::command, command);
  } catch (const Error& error) {
    // A held guest is frozen and cannot say whether a command is running, so assume that one is.
    if (table_.health(request.id).held_for || error.has_reason("sandbox_held")) {
      uses.note(Use::command, now());
    } else {
      log::warn(request.id, " counts as idle: ", error.what());
    }
  }
  for (const auto& [number, tunnel] : tunnels_) {
    if (tunnel.id == request.id && tunnel.call != nullptr && tunnel.use != Use::inspection)
      uses.note(Use::command, now());
  }
  co_return uses;
}

// Returns when a command last ran: now, if one is still running. Terminals do not count, because a
// terminal that a client has abandoned would keep its sandbox awake for ever.
Task<Time> GuestService::last_command(const SandboxId& id) {
  const auto guest = co_await table_.call(id);
  co_await guest->send(protocol::ListProcesses{.include_ended = true});
  std::vector<protocol::ProcessInfo> processes;
  co_await with_deadline(table_.settings().agent_timeout, "listing its commands",
                         guest->collect<protocol::Ok>(processes, protocol::kMaxProcesses));
  Time last;
  for (const protocol::ProcessInfo& process : processes) {
    if (!process.process_id.starts_with(SessionTag::kPrefix)) continue;
    last = std::max(last,
                    process.outcome ? Time{Duration{process.outcome->unix_time_us}} : Time::max());
  }
  co_return std::min(last, now());
}

Task<bool> GuestService::is_computing(const SandboxId& id) {
  constexpr Duration kSample = 500ms;
  const Stats before = co_await table_.stats(id);
  co_await sleep_for(kSample);
  const Stats after = co_await table_.stats(id);
  co_return Duration{after.usage.cpu_us - before.usage.cpu_us} > kSample / 10;
}

Task<> GuestService::tunnel(const rpc::Incoming& incoming) {
  const auto request = from_json<CallGuest>(incoming.body);
  const auto call = co_await table_.call(request.id);
  // Send the Hello from here, so that the agent's secret never leaves this node.
  co_await call->channel().flush();
  const int64_t number = ++last_number_;
  tunnels_[number] = {request.id, call->group(), call.get(), static_cast<Use>(request.use)};
  const Defer done{[&] { close(number); }};

  // The caller enforces its own timeouts. A reset from either side is passed on to the other.
  Stream& guest = call->channel().raw();
  guest.set_read_timeout(std::nullopt);
  guest.set_write_timeout(std::nullopt);
  Stream& caller =
      *co_await incoming.accept_tunnel(to_json(OpenCall{number, table_.settings().agent_timeout}));
  set_reset_on_close(caller.fd(), true);
  Task<> passing =
      both(pass_to_guest(caller, guest, tunnels_.at(number).use), pass_to_caller(guest, caller));
  co_await race(std::move(passing), until_caller_is_gone(caller));
}

void GuestService::close(int64_t number) {
  tunnels_.at(number).call = nullptr;
  closed_.emplace_back(now(), number);
  while (now() - closed_.front().first > 1min) {
    tunnels_.erase(closed_.front().second);
    closed_.pop_front();
  }
}

Task<> GuestService::serve(MarkCall request) {
  const auto found = tunnels_.find(request.number);
  if (found == tunnels_.end()) co_return;
  const Tunnel& tunnel = found->second;
  tunnel.group->unreachable = false;
  if (tunnel.call != nullptr)
    request.is_resumable ? tunnel.call->mark_resumable() : tunnel.call->mark_long_lived();
}

Task<guest_client::CallGroup::Cut> GuestService::serve(AskCut request) {
  const auto found = tunnels_.find(request.number);
  if (found == tunnels_.end()) co_return guest_client::CallGroup::Cut::none;
  guest_client::CallGroup& group = *found->second.group;
  group.unreachable |= request.was_silent && group.state == guest_client::CallGroup::Cut::none;
  co_return group.state;
}

}  // namespace space::node
