#include "dataplane/guests.hpp"

#include "model/lifecycle.hpp"

namespace space::dataplane {

Task<std::unique_ptr<guest_client::GuestCall>> GuestDialer::connect_to_agent(SandboxRef target,
                                                                             Use use) {
  constexpr int kMaxAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    const Sandbox sandbox = co_await sandboxes_.until_running(target.org, target.sandbox, use);
    activity_.note(target.sandbox, use);
    try {
      co_return co_await fleet_.call_guest(sandbox.node_id, sandbox.id, use);
    } catch (const Error& error) {
      if (!guest_client::is_interruption(error) || attempt == kMaxAttempts) throw;
    }
  }
}

Task<GuestConnection> GuestDialer::open(SandboxRef target, Use use, StreamOwner stream_owner) {
  auto guest = co_await connect_to_agent(target, use);
  co_return GuestConnection{limits_.acquire(target.org, target.sandbox, stream_owner), target,
                            activity_.hold(target.sandbox, use), std::move(guest)};
}

Task<GuestConnection> GuestDialer::connect(SandboxRef target, Use use) {
  return open(std::move(target), use, StreamOwner::owner);
}

Task<> GuestDialer::reconnect(GuestConnection& connection) {
  // Close the old connection first: its TCP reset is how the guest learns that the old call ended.
  connection.guest.reset();
  // A sandbox that was frozen or preempted because its node ran short of memory or disk continues
  // once the node has capacity again, so keep retrying for up to this long.
  constexpr Duration kCapacityTimeout = 1h;
  for (const Time deadline = now() + kCapacityTimeout;;) {
    co_await sandboxes_.until_stable(connection.target.org, connection.target.sandbox);
    try {
      connection.guest = co_await connect_to_agent(connection.target, Use::inspection);
      break;
    } catch (const Error& error) {
      const bool awaits_capacity =
          error.code() == Code::no_capacity || error.code() == Code::not_ready;
      if (!awaits_capacity || now() > deadline) throw;
    }
    co_await sleep_for(kRetryInterval);
  }
  connection->mark_resumable();
}

Task<std::unique_ptr<guest_client::GuestCall>> GuestDialer::connect_without_slot(
    SandboxRef target) {
  return connect_to_agent(std::move(target), Use::inspection);
}

Task<GuestConnection> GuestDialer::dial(SandboxRef target, int64_t port, StreamOwner stream_owner) {
  GuestConnection connection = co_await open(std::move(target), Use::access, stream_owner);
  try {
    co_await connection->ask(protocol::Dial{static_cast<uint16_t>(port)});
  } catch (const Error& error) {
    if (error.system_errno() == ECONNREFUSED) throw Error(Code::bad_upstream, error.what());
    throw;
  }
  // From here on the connection carries the service's own bytes. A service sends no heartbeats and
  // may read slowly, so relax the timeouts. Close without a TCP reset, which could discard data
  // that has not been delivered yet.
  connection->mark_long_lived();
  Stream& stream = connection->channel().raw();
  stream.set_read_timeout(std::nullopt);
  stream.set_write_timeout(10min);
  set_reset_on_close(stream.fd(), false);
  co_return connection;
}

Task<> GuestDialer::load_image(SandboxRef target, Release release, std::string name) {
  const Sandbox sandbox =
      co_await sandboxes_.until_running(target.org, target.sandbox, Use::command);
  const control::ActivityTracker::Hold in_use = activity_.hold(target.sandbox, Use::command);
  co_await fleet_.ask(sandbox.node_id, node::LoadImage{sandbox.id, release, name});
}

Task<std::pair<node::Stats, Size>> GuestDialer::stats(SandboxRef target) {
  const Sandbox sandbox = co_await sandboxes_.get(target.org, target.sandbox);
  if (sandbox.state != SandboxState::running) throw not_running_error(sandbox);
  const node::Stats stats = co_await fleet_.ask(sandbox.node_id, node::Measure{sandbox.id});
  Size size = stats.size.value_or(sandbox.spec.size());
  size.vcpu = sandbox.cpu_quota.value_or(size.vcpu);
  co_return std::pair{stats, size};
}

}  // namespace space::dataplane
