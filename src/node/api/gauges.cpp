#include "node/api/gauges.hpp"

#include "base/free_space.hpp"
#include "telemetry/metrics.hpp"

namespace space::node {
namespace {

const telemetry::Gauge kNodeMemory{
    "space_node_memory_bytes", "For sandboxes: in all, really free, and the sum of their sizes"};
const telemetry::Gauge kNodeDisk{"space_node_disk_free_bytes",
                                 "On the file system of the data folder"};
const telemetry::Gauge kHeldMachines{"space_node_held_machines",
                                     "Frozen until the node has disk space or memory again"};
const telemetry::Gauge kNodeMachines{"space_node_machines", "On this node, pooled ones included"};
const telemetry::Gauge kAdmissionQueue{"space_admission_queue",
                                       "Machines that wait on this node for memory or a turn"};
const telemetry::Counter kVerdicts{"space_egress_verdicts_total",
                                   "Lookups, connections and requests that the gateway has judged"};

Task<> sample_node(NodeCore& core, NetworkService& network) {
  kNodeMemory.set({{"kind", "total"}}, core.memory.total_mib() * kMiB);
  kNodeMemory.set({{"kind", "free"}}, core.memory.free_mib() * kMiB);
  kNodeMemory.set({{"kind", "committed"}}, core.admission.committed_mib() * kMiB);
  kNodeDisk.set({}, free_bytes(core.settings.data_dir));
  for (const Shortage shortage : {Shortage::disk, Shortage::memory}) {
    kHeldMachines.set({{"reason", name_of(shortage)}},
                      std::ranges::count_if(core.table.machines(), [&](const auto& entry) {
                        return entry.second->health().held_for == shortage;
                      }));
  }
  kNodeMachines.set({}, std::ssize(core.table.machines()));
  kAdmissionQueue.set({}, static_cast<int64_t>(core.admission.waiting()));
  const gateway::VerdictCounts tally =
      (co_await network.tally()).tally.value_or(gateway::VerdictCounts{});
  for (const auto& [protocol, count] : tally.allowed)
    kVerdicts.add({{"verdict", "allow"}, {"protocol", protocol}}, count);
  for (const auto& [protocol, count] : tally.denied)
    kVerdicts.add({{"verdict", "deny"}, {"protocol", protocol}}, count);
}

}  // namespace

Task<> export_gauges(NodeCore& core, NetworkService& network) {
  return telemetry::sample_for_scrapes([&] { return sample_node(core, network); });
}

}  // namespace space::node
