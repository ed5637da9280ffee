#include "node/machines/node_core.hpp"

#include <thread>

namespace space::node {
namespace {

// More concurrent starts would only make each one slower, until some of them timed out.
size_t max_concurrent_starts() {
  return size_t{2} * std::max(std::thread::hardware_concurrency(), 1U);
}

}  // namespace

NodeCore::NodeCore(const Executor& executor, Settings node_settings)
    : settings(std::move(node_settings)),
      cgroup(runtime::Cgroup::for_server(settings.data_dir, settings.detaches_cgroups)),
      cow(settings.data_dir,
          [this] {
            for (const std::string& name : cgroup.children()) cgroup.child(name).destroy();
          }),
      memory(cgroup, settings.capacity.memory_mib),
      admission({memory.total_mib(), settings.capacity.overcommit, settings.capacity.wait_timeout},
                max_concurrent_starts(), [this] { return memory.free_mib(); }),
      table(executor, settings, cgroup, admission),
      background_(executor) {
  background_.spawn("making links", netns_pool.run());
  background_.spawn("admitting", admission.run());
}

Task<> NodeCore::detach() { return finally(background_.stop(), leave_machines()); }

Task<> NodeCore::leave_machines() {
  const bool is_idle = cgroup.children().empty();
  co_await table.detach();
  if (is_idle) cow.unmount();
}

}  // namespace space::node
