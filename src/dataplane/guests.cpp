#include "dataplane/guests.hpp"

namespace space::dataplane {

Task<Call> Guests::call(Target target) {
  co_await sandboxes_.until_running(target.org, target.sandbox);
  Call call{limits_.take(target.org, target.sandbox)};
  call.guest = co_await worker_.call(target.sandbox);
  co_return call;
}

Task<std::unique_ptr<worker::GuestCall>> Guests::call_briefly(Target target) {
  co_await sandboxes_.until_running(target.org, target.sandbox);
  co_return co_await worker_.call(target.sandbox);
}

Task<Call> Guests::dial(Target target, int64_t port) {
  Call connection = co_await call(std::move(target));
  try {
    co_await connection->ask(protocol::Dial{static_cast<uint16_t>(port)});
  } catch (const Error& error) {
    if (error.system_errno() == ECONNREFUSED) throw Error(Code::bad_upstream, error.what());
    throw;
  }
  // A service owes us no heartbeats, and may take its time to read. What we write must all arrive.
  Stream& stream = connection->channel().raw();
  stream.limit_reads(std::nullopt);
  stream.limit_writes(10min);
  set_reset_on_close(stream.fd(), false);
  co_return connection;
}

Task<std::pair<worker::Stats, Size>> Guests::stats(Target target) {
  const Sandbox sandbox = co_await sandboxes_.get(target.org, target.sandbox);
  if (sandbox.state != SandboxState::running) throw not_running(sandbox);
  const worker::Stats stats = co_await worker_.stats(sandbox.id);
  co_return std::pair{stats, sandbox.spec.resources.size()};
}

}  // namespace space::dataplane
