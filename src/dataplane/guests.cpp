#include "dataplane/guests.hpp"

#include "model/lifecycle.hpp"

namespace space::dataplane {

Task<std::unique_ptr<guest_client::GuestCall>> Guests::connect(Target target, Use use) {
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

Task<Call> Guests::open(Target target, Use use, StreamOwner party) {
  auto guest = co_await connect(target, use);
  co_return Call{limits_.take(target.org, target.sandbox, party), target,
                 activity_.hold(target.sandbox, use), std::move(guest)};
}

Task<Call> Guests::call(Target target, Use use) {
  return open(std::move(target), use, StreamOwner::owner);
}

Task<> Guests::redial(Call& call) {
  // The old call goes first: its reset is what tells the guest that it has ended.
  call.guest.reset();
  // A sandbox that is held or preempted goes on once its node has room, so its readers wait.
  constexpr Duration kRoomLimit = 1h;
  for (const Time give_up = now() + kRoomLimit;;) {
    co_await sandboxes_.until_stable(call.target.org, call.target.sandbox);
    try {
      call.guest = co_await connect(call.target, Use::inspection);
      break;
    } catch (const Error& error) {
      const bool awaits_room = error.code() == Code::no_capacity || error.code() == Code::not_ready;
      if (!awaits_room || now() > give_up) throw;
    }
    co_await sleep_for(kRetryInterval);
  }
  call->mark_resumable();
}

Task<std::unique_ptr<guest_client::GuestCall>> Guests::call_briefly(Target target) {
  return connect(std::move(target), Use::inspection);
}

Task<Call> Guests::dial(Target target, int64_t port, StreamOwner party) {
  Call connection = co_await open(std::move(target), Use::access, party);
  try {
    co_await connection->ask(protocol::Dial{static_cast<uint16_t>(port)});
  } catch (const Error& error) {
    if (error.system_errno() == ECONNREFUSED) throw Error(Code::bad_upstream, error.what());
    throw;
  }
  // A service owes us no heartbeats, and may take its time to read. What we write must all arrive.
  connection->mark_lasting();
  Stream& stream = connection->channel().raw();
  stream.limit_reads(std::nullopt);
  stream.limit_writes(10min);
  set_reset_on_close(stream.fd(), false);
  co_return connection;
}

Task<std::pair<node::Stats, Size>> Guests::stats(Target target) {
  const Sandbox sandbox = co_await sandboxes_.get(target.org, target.sandbox);
  if (sandbox.state != SandboxState::running) throw not_running(sandbox);
  const node::Stats stats = co_await fleet_.ask(sandbox.node_id, node::Measure{sandbox.id});
  Size size = stats.size.value_or(sandbox.spec.size());
  size.vcpu = sandbox.cpu_quota.value_or(size.vcpu);
  co_return std::pair{stats, size};
}

}  // namespace space::dataplane
