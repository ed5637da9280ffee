#include "control/shutdown.hpp"

#include "control/ledger.hpp"

namespace space::control {

using store::Records;

Task<size_t> stop_machines(store::Store* store, worker::Worker& worker) {
  std::vector<SandboxId> running;
  std::vector<SandboxId> residents;
  // Together, since each silent guest takes its whole time limit. A paused one has flushed already.
  std::vector<SandboxId> unflushed;
  for (const SandboxId& id : co_await offload([&] { return worker.residents(); })) {
    std::optional<Sandbox> sandbox = Sandbox{.state = SandboxState::running};
    bool is_slot = false;
    if (store != nullptr) {
      co_await store->read([&](Records& records) {
        sandbox = records.sandbox(id);
        is_slot = records.slot(id).has_value();
      });
    }
    const bool runs = worker.is_running(id);
    if (is_slot || (runs && worker.machine(id)->readiness() != worker::Readiness::in_use)) {
      co_await worker.destroy(id);
      continue;
    }
    residents.push_back(id);
    if (!sandbox) continue;  // The next server removes it.
    if (runs) running.push_back(id);
    if (runs && sandbox->state != SandboxState::paused &&
        !worker.cgroup().child(id.str()).is_frozen())
      unflushed.push_back(id);
  }
  TaskGroup flushes{co_await boost::asio::this_coro::executor};
  for (const SandboxId& id : unflushed) flushes.spawn("flushing " + id.str(), worker.flush(id));
  co_await finally(flushes.until_below(1), flushes.stop());
  for (const SandboxId& id : residents) co_await worker.stop(id);
  if (store == nullptr) co_return running.size();
  co_await store->write([&](Records& records) {
    for (const SandboxId& id : running) ledger::lose_machine(records, id, SandboxState::stopped);
  });
  co_return running.size();
}

}  // namespace space::control
