#include "model/node.hpp"

#include <algorithm>

namespace space {

std::vector<std::string> HostProfile::missing_cpu_features(const HostProfile& saved) const {
  std::vector<std::string> missing = saved.cpu;
  for (const std::string& present : cpu) std::erase(missing, present);
  return missing;
}

std::string explain_hold(Shortage shortage) {
  if (shortage == Shortage::memory)
    return "the sandbox is held because its node is short of memory. It goes on by itself once "
           "other sandboxes have been suspended or deleted";
  return "the sandbox is held because its node's data folder is nearly full. It goes on by itself "
         "once there is room: delete sandboxes, checkpoints or templates, or enlarge the file "
         "system";
}

void require_fit(const Resources& wanted, const std::vector<Size>& ceilings,
                 std::string_view field) {
  const auto fits = [&](const Size& ceiling) {
    return wanted.vcpu <= ceiling.vcpu && wanted.memory_mib <= ceiling.memory_mib &&
           wanted.disk_mib <= ceiling.disk_mib;
  };
  if (ceilings.empty() || std::ranges::any_of(ceilings, fits)) return;
  const auto check = [&](const char* name, std::optional<int64_t> amount, int64_t Size::* member) {
    const int64_t most = std::ranges::max(ceilings, {}, member).*member;
    if (amount > most)
      throw invalid_field(cat(field, '.', name), "is ", *amount,
                          ", and the most that a node gives one sandbox is ", most);
  };
  check("vcpu", wanted.vcpu, &Size::vcpu);
  check("memory_mib", wanted.memory_mib, &Size::memory_mib);
  check("disk_mib", wanted.disk_mib, &Size::disk_mib);
  const Size largest = std::ranges::max(ceilings, {}, &Size::memory_mib);
  throw invalid_field(cat(field), "fits no single node: the one with the most memory gives ",
                      largest.vcpu, " vCPUs, ", largest.memory_mib, " MiB of memory and ",
                      largest.disk_mib, " MiB of disk");
}

std::optional<int64_t> fit_to_nodes(const Resources& wanted, const std::vector<Size>& ceilings) {
  require_fit(wanted, ceilings);
  if (ceilings.empty()) return std::nullopt;
  const int64_t most = std::ranges::max(ceilings, {}, &Size::disk_mib).disk_mib;
  return wanted.size().disk_mib > most ? std::optional{most} : std::nullopt;
}

std::optional<std::string> filter_node(const PlacementRequest& request, const Node& node) {
  if (request.required && request.required != node.id)
    return "does not have its disk or its volumes";
  if (node.state == NodeState::lost) return "is lost";
  if (node.report.is_leaving) return "is going down";
  if (node.report.is_disk_full && !request.required) return "has a data folder that is nearly full";
  if (request.required ? node.is_draining : !node.is_schedulable()) return "is cordoned";
  if (request.engine.value_or(node.host.engine) != node.host.engine)
    return cat("runs ", name_of(node.host.engine));
  if (request.saved_on && !node.host.can_restore(*request.saved_on))
    return "has another engine or CPU than its snapshot needs";
  if (request.size.memory_mib > node.report.memory_mib)
    return cat("has only ", node.report.memory_mib, " MiB");
  // A ceiling that has been lowered must not strand a sandbox that exists already.
  if (const auto& largest = node.report.largest; largest && request.is_new) {
    const Size& size = request.size;
    if (size.vcpu > largest->vcpu || size.memory_mib > largest->memory_mib ||
        size.disk_mib > largest->disk_mib)
      return "takes no sandbox of that size";
  }
  return std::nullopt;
}

double score_node(const PlacementRequest& request, const Node& node, int64_t pending_mib) {
  constexpr int64_t kMinFreeMib = 256;
  const NodeReport& report = node.report;
  const auto memory = static_cast<double>(std::max<int64_t>(report.memory_mib, 1));
  const double committed =
      static_cast<double>(report.committed_mib + pending_mib + request.size.memory_mib) /
      (memory * report.overcommit);
  const double used = 1 - static_cast<double>(report.free_mib) / memory;
  const bool has_room = committed <= 1 && report.free_mib >= kMinFreeMib;
  const bool has_image = std::ranges::count(report.images, request.file_digest.substr(
                                                               0, NodeReport::kImageDigits)) > 0;
  // The bonus for a cached image is 0.2, and that for the preferred node, such as the one that has
  // the snapshot, is 0.5. They are weighed against how full the node is, as fractions of its
  // memory.
  return (has_room ? 2 : 0) + (request.preferred == node.id ? 0.5 : 0) + (has_image ? 0.2 : 0) -
         std::max(committed, used) - committed;
}

}  // namespace space
