#include "model/quota.hpp"

#include <algorithm>

#include "model/lifecycle.hpp"

namespace space {

ResourceUsage ResourceUsage::of(const Sandbox& sandbox) {
  using enum SandboxState;
  const SandboxState state = sandbox.state;
  const Size size = sandbox.spec.size();
  ResourceUsage usage{
      .sandboxes = state == failed || state == deleted ? 0 : 1,
      .starting =
          state == creating || state == SandboxState::starting || state == restoring ? 1 : 0};
  // A failed sandbox keeps its disk, if it ever had one.
  if (state != deleted && (state != failed || sandbox.template_digest))
    usage.storage_mib = size.disk_mib;
  // A preempted sandbox keeps counting its vCPUs and memory, so that the quota cannot refuse its
  // wake.
  if (usage.sandboxes == 0 || (state == suspended && !sandbox.preemption) || state == stopping ||
      state == stopped || state == deleting)
    return usage;
  usage.vcpu = std::max(size.vcpu, sandbox.cpu_quota.value_or(0));
  usage.memory_mib = std::max(size.memory_mib, sandbox.held_memory_mib.value_or(0));
  return usage;
}

ResourceUsage ResourceUsage::operator+(const ResourceUsage& other) const {
  return {sandboxes + other.sandboxes, starting + other.starting, vcpu + other.vcpu,
          memory_mib + other.memory_mib, storage_mib + other.storage_mib};
}

ResourceUsage ResourceUsage::operator*(int64_t times) const {
  return {sandboxes * times, starting * times, vcpu * times, memory_mib * times,
          storage_mib * times};
}

Quota Quota::or_else(const Quota& fallback) const {
  return {sandboxes ? sandboxes : fallback.sandboxes, vcpu ? vcpu : fallback.vcpu,
          memory_mib ? memory_mib : fallback.memory_mib,
          storage_mib ? storage_mib : fallback.storage_mib};
}

void Quota::require_room(const ResourceUsage& held, const ResourceUsage& more) const {
  const auto require = [&](const char* name, std::optional<int64_t> limit,
                           int64_t ResourceUsage::* part, const char* fix) {
    if (!limit || more.*part <= 0 || held.*part + more.*part <= *limit) return;
    const bool never_fits = more.*part > *limit;
    Error error = Error(Code::quota_exceeded, "the organisation's quota of ", name, " is ", *limit,
                        ", it uses ", held.*part, ", and this needs ", more.*part,
                        " more: ", never_fits ? "ask for less, or have the quota raised" : fix)
                      .with("quota", name);
    throw never_fits ? std::move(error).with("reason", "larger_than_quota") : std::move(error);
  };
  require("sandboxes", sandboxes, &ResourceUsage::sandboxes, "delete a sandbox");
  require("vcpu", vcpu, &ResourceUsage::vcpu, "suspend or delete a sandbox");
  require("memory_mib", memory_mib, &ResourceUsage::memory_mib, "suspend or delete a sandbox");
  require("storage_mib", storage_mib, &ResourceUsage::storage_mib,
          "delete a sandbox, a volume, a checkpoint or a template");
}

void validate(const Quota& quota) {
  for_each_member(quota, [](const char* name, const std::optional<int64_t>& limit) {
    if (limit) check_range(name, *limit, 0, int64_t{1} << 48);
  });
}

ResourceUsage cost_of(const Sandbox& sandbox, OperationKind kind, const Arguments& arguments) {
  const Transition plan = transition(kind, sandbox.state);
  Sandbox after = sandbox;
  switch (plan.step) {
    case Step::fork:
      after.state = SandboxState::creating;
      return ResourceUsage::of(after) * arguments.count;
    case Step::checkpoint:
      // The size is known only afterwards, so just require that some storage is left.
      return {.storage_mib = 1};
    case Step::update:
      after.cpu_quota = arguments.resources.vcpu;
      after.spec.resources.memory_mib =
          arguments.resources.memory_mib.value_or(sandbox.spec.size().memory_mib);
      break;
    case Step::start:
      after.held_memory_mib.reset();
      after.state = SandboxState::running;
      break;
    case Step::restore:
      after.state = SandboxState::restoring;
      break;
    case Step::rollback:
      after.state = arguments.auto_restart ? SandboxState::running : SandboxState::suspended;
      break;
    default:
      break;
  }
  return ResourceUsage::of(after) - ResourceUsage::of(sandbox);
}

}  // namespace space
