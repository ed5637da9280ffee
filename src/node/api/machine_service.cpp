#include "node/api/machine_service.hpp"

#include "base/fault.hpp"
#include "node/machines/guest_command.hpp"

namespace space::node {

using worker::BootRequest;

namespace {

BootRequest boot_request(const SandboxId& id, const Tenant& tenant) {
  return {.id = id, .size = tenant.size, .env = tenant.env, .org = tenant.org};
}

}  // namespace

// A call whose caller has gone may still be winding up when the next comes.
template <class Reply>
Task<Reply> Machines::in_turn(SandboxId id, Task<Reply> work) {
  const worker::Hold held = turns_.hold(id);
  const Semaphore::Permit turn = co_await held->acquire();
  const worker::Hold exemption = on_.pressure.exempt_from_memory_holds(id);
  co_return co_await std::move(work);
}

void Machines::add_calls(rpc::Table& table) {
  table.add_all<Create, Start, Restore, Freeze, Thaw, Capture, Secure, Discard, Unpack, Stop,
                Destroy, LimitCpus>(
      [this](const auto& request) { return in_turn(request.machine, serve(request)); });
  table.add_all<CheckSnapshot>([this](const CheckSnapshot& request) {
    return on_.snapshots.check(on_.runtime, request.snapshot);
  });
  table.add_all<EnsureBase>([this](EnsureBase request) { return ensure_base(std::move(request)); });
}

Task<std::string> Machines::serve(Create request) {
  const Release release = co_await on_.system.localise(request.release);
  const worker::Library::Loan loan = co_await on_.library.borrow(release);
  BootRequest boot = boot_request(request.machine, request.tenant);
  std::tie(boot.image, boot.drives, boot.readiness) =
      std::tie(loan.image, request.drives, request.readiness);
  if (boot.readiness != worker::Readiness::in_use) {
    co_await make_slot(std::move(boot));
  } else if (!co_await on_.worker.unshelve(on_.runtime, boot)) {
    co_await on_.bases.create(on_.runtime, std::move(boot));
  } else if (request.has_network) {
    co_await on_failure(on_.network.refresh(boot.id), on_.worker.destroy(boot.id));
  }
  co_return loan.image.digest;
}

Task<> Machines::make_slot(BootRequest request) {
  // After the boots that someone waits for, but a steady stream of those cannot put it off for
  // ever.
  for (const Time limit = now() + 1s; now() < limit && !on_.worker.admission().is_quiet();)
    co_await sleep_for(50ms);
  co_await on_.bases.create(on_.runtime, request);
  if (request.readiness == worker::Readiness::pooled) {
    co_await worker::warm_up(on_.worker, request.id);
    co_await on_.worker.shelve(on_.runtime, request);
  }
  fault_point("slot.made");
}

Task<> Machines::ensure_base(EnsureBase request) {
  const Release release = co_await on_.system.localise(request.release);
  const worker::Library::Loan loan = co_await on_.library.borrow(release);
  BootRequest boot{.size = request.size, .image = loan.image};
  co_await on_.bases.ensure(on_.runtime, std::move(boot));
}

Task<> Machines::serve(Start request) {
  if (request.engine != on_.runtime.traits().engine) {
    throw Error(Code::failed_precondition, "the sandbox's disk is for ", name_of(request.engine),
                ": start the server with --runtime ", name_of(request.engine));
  }
  BootRequest boot = boot_request(request.machine, request.tenant);
  boot.drives = request.drives;
  if (const auto origin = co_await on_.worker.origin_of(boot.id)) {
    boot.image = origin->image;
  } else {
    // Sandboxes had no origin only while `seed` was the one template.
    boot.image = worker::seed_image(on_.worker.settings().system_dir);
    if (boot.image.digest != request.digest)
      throw Error(Code::failed_precondition,
                  "the sandbox's release of seed is no longer installed");
  }
  co_await on_.worker.start(on_.runtime, std::move(boot));
}

Task<std::string> Machines::serve(Restore request) {
  BootRequest boot = boot_request(request.machine, request.tenant);
  boot.may_preempt = request.may_preempt;
  const worker::Origin origin =
      co_await on_.snapshots.restore(on_.runtime, request.snapshot, std::move(boot));
  co_return origin.image.digest;
}

Task<> Machines::serve(Freeze request) {
  if (!co_await on_.worker.origin_of(request.machine))
    throw Error(Code::failed_precondition,
                "the sandbox was started by an older SPACE: stop and start it first");
  runtime::Runtime& engine = on_.engines.runtime_for(request.engine);
  if (request.may_be_frozen)
    co_await on_.worker.thaw(engine, request.machine);  // Its agent must answer.
  co_await on_.worker.freeze(engine, request.machine);
}

Task<> Machines::serve(Thaw request) {
  co_await on_.worker.thaw(on_.engines.runtime_for(request.engine), request.machine);
}

Task<Captured> Machines::serve(Capture request) {
  worker::Draft draft = co_await on_.snapshots.capture(on_.engines.runtime_for(request.engine),
                                                       request.machine, request.snapshot);
  const worker::Origin& origin =
      drafts_.insert_or_assign(request.machine, std::move(draft)).first->second.origin();
  co_return Captured{origin.size.memory_mib, origin.host()};
}

Task<int64_t> Machines::serve(Secure request) {
  auto draft = drafts_.extract(request.machine);
  if (!draft || draft.mapped().folder().filename() != request.snapshot.str())
    throw rpc::unreachable("the node has restarted since it took the snapshot");
  using enum worker::Draft::Use;
  co_return co_await on_.snapshots.secure(request.snapshot, std::move(draft.mapped()),
                                          request.stays_on_node ? shared : lasting);
}

Task<> Machines::serve(Discard request) {
  drafts_.erase(request.machine);
  co_await on_.snapshots.discard(request.snapshot);
}

Task<> Machines::serve(Unpack request) {
  co_await on_.snapshots.unpack(request.snapshot, request.machine);
}

Task<std::string> Machines::serve(Stop request) {
  const bool is_running = on_.worker.is_running(request.machine);
  const std::string ending = is_running ? "" : on_.worker.explain_loss(request.machine);
  if (request.flushes && is_running) {
    on_.worker.machine(request.machine)->require_not_held();  // It could not write out its files.
    co_await on_.worker.flush(request.machine);
  }
  co_await on_.worker.stop(request.machine);
  co_return ending;
}

Task<> Machines::serve(Destroy request) {
  const SandboxId& id = request.machine;
  drafts_.erase(id);
  // A frozen guest has flushed already.
  if (request.flushes && on_.worker.is_running(id) && !on_.worker.machine(id)->is_frozen())
    co_await on_.worker.flush(id);
  co_await on_.worker.destroy(id);
  if (!request.keeps_egress_log) co_await on_.network.forget(id);
}

Task<> Machines::serve(LimitCpus request) {
  co_await on_.worker.limit_cpus(request.machine, request.count);
}

}  // namespace space::node
