#include "worker/worker.hpp"

#include <thread>

#include "base/log.hpp"

namespace space::worker {
namespace {

// A sandbox uses far less than its size at first, so this only refuses what could not even boot.
void check_memory_is_free(const Size& size) {
  constexpr int64_t kNeededToBootMib = 256;
  const std::string meminfo = read_file("/proc/meminfo");
  const int64_t total_mib = number_after(meminfo, "MemTotal:").value_or(0) / kKiB;
  const int64_t free_mib = number_after(meminfo, "MemAvailable:").value_or(0) / kKiB;
  if (size.memory_mib <= total_mib && free_mib >= kNeededToBootMib) return;
  throw Error(Code::no_capacity, "the node has ", free_mib, " of ", total_mib,
              " MiB free, too little for a sandbox of ", size.memory_mib, " MiB")
      .with("reason", "node_memory_capacity");
}

}  // namespace

Worker::Worker(const Executor& executor, Settings settings)
    : settings_(std::move(settings)),
      cgroup_(runtime::Cgroup::for_server(settings_.data_dir)),
      // More at once would only make each slower, until some ran out of time.
      boots_(size_t{2} * std::max(std::thread::hardware_concurrency(), 1U)),
      watchers_(executor) {
  make_folder(settings_.data_dir / "sandboxes", 0700);
  make_folder(settings_.data_dir / "cache", 0700);
  for (const SandboxId& id : residents()) {
    const Site site = site_of(id);
    try {
      if (auto machine = Machine::adopt(site)) {
        machines_[id] = machine;
        watchers_.spawn("watching " + id.str(), watch(id, machine));
        continue;
      }
      site.cgroup.destroy();
    } catch (const Error& error) {
      log::warn("cannot take over ", id, ": ", error.what());  // The others must not suffer for it.
    }
  }
}

Site Worker::site_of(const SandboxId& id) const {
  return {settings_.data_dir / "sandboxes" / id.str(), cgroup_.child(id.str())};
}

std::set<SandboxId> Worker::residents() const {
  std::vector<std::string> names = cgroup_.children();
  for (const auto& entry : fs::directory_iterator{settings_.data_dir / "sandboxes"}) {
    names.push_back(entry.path().filename());
  }
  std::set<SandboxId> ids;
  for (const std::string& name : names) {
    if (SandboxId::is_valid(name)) ids.insert(SandboxId::parse(name));
  }
  return ids;
}

Task<Image> Worker::find_image(TemplateRef ref) const {
  return offload(
      [this, ref = std::move(ref)] { return worker::find_image(settings_.system_dir, ref); });
}

Task<> Worker::create(runtime::Runtime& runtime, BootRequest request,
                      std::optional<Duration> limit) {
  request.output_bytes_per_process = settings_.output_mib_per_process * kMiB;
  co_await destroy(request.id);  // Whatever an interrupted attempt left.
  std::exception_ptr failure;
  try {
    co_return co_await on_failure(boot(runtime, request, limit.value_or(settings_.boot_limit)),
                                  destroy(request.id));
  } catch (const Error&) {
    failure = std::current_exception();
  }
  // If the host has changed under us, as when a program is replaced, this throws the real cause.
  co_await offload([&] { runtime.inspect(); });
  std::rethrow_exception(failure);
}

Task<> Worker::boot(runtime::Runtime& runtime, const BootRequest& request, Duration limit) {
  const Site site = site_of(request.id);
  const Semaphore::Permit turn = co_await boots_.acquire();
  const std::shared_ptr<Machine> machine = co_await offload([&] {
    check_memory_is_free(request.size);
    make_folder(site.folder, 0700);
    if (request.snapshot) {
      clone_file(request.snapshot->disk(), site.disk());
    } else {
      create_disk(site.disk(), request.size.disk_mib, settings_.data_dir / "cache");
    }
    return Machine::launch(site, runtime, request, settings_.throttle);
  });
  machines_[request.id] = machine;
  co_await machine->greet(runtime, request, limit);
  watchers_.spawn("watching " + request.id.str(), watch(request.id, machine));
}

Task<> Worker::watch(SandboxId id, std::shared_ptr<Machine> machine) {
  co_await machine->run();
  const auto found = machines_.find(id);
  if (found != machines_.end() && found->second == machine && on_loss_) on_loss_(id);
}

Task<> Worker::save(runtime::Runtime& runtime, SandboxId id, Snapshot into,
                    std::optional<Snapshot> previous) {
  const std::shared_ptr<Machine> saved = machine(id);
  co_await on_failure(saved->save(runtime, into, std::move(previous)),
                      offload([&] { fs::remove_all(into.folder()); }));
}

Task<> Worker::flush(SandboxId id) {
  try {
    const auto guest = co_await call(id);
    co_await with_deadline(30s, "flushing", guest->ask(protocol::Sync{}));
  } catch (const Error& error) {
    log::warn(id, " did not flush its disk: ", error.what());
  }
}

Task<> Worker::stop(SandboxId id) {
  const Site site = site_of(id);
  if (const auto found = machines_.find(id); found != machines_.end()) found->second->end_calls();
  co_await offload([&] {
    site.cgroup.destroy();
    fs::remove(site.record());
  });
  if (const auto entry = machines_.extract(id)) co_await entry.mapped()->collect();
}

Task<> Worker::destroy(SandboxId id) {
  co_await stop(id);
  co_await offload([site = site_of(id)] { fs::remove_all(site.folder); });
}

std::shared_ptr<Machine> Worker::machine(const SandboxId& id) const {
  const auto found = machines_.find(id);
  if (found == machines_.end()) throw Error(Code::unavailable, "the sandbox has stopped");
  return found->second;
}

Task<std::unique_ptr<GuestCall>> Worker::call(SandboxId id) {
  const std::shared_ptr<Machine> called = machine(id);
  co_return co_await called->call(settings_.agent_limit);
}

Task<Stats> Worker::stats(SandboxId id) const {
  const std::shared_ptr<Machine> measured = machine(id);
  co_return co_await offload([&] { return measured->stats(); });
}

bool Worker::is_unreachable(const SandboxId& id) const {
  const auto found = machines_.find(id);
  return found != machines_.end() && found->second->is_unreachable();
}

bool Worker::is_running(const SandboxId& id) const {
  const auto found = machines_.find(id);
  return found != machines_.end() && !found->second->has_ended();
}

std::string Worker::explain_loss(const SandboxId& id) {
  const auto found = machines_.find(id);
  if (found != machines_.end()) return found->second->post_mortem();
  return "the engine ended while no server was running, or the host restarted";
}

Task<> Worker::detach() {
  co_await watchers_.stop();
  machines_.clear();
  if (cgroup_.children().empty()) cgroup_.destroy();
}

}  // namespace space::worker
