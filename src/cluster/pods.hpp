#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/field.hpp"
#include "cluster/kubernetes.hpp"
#include "control/bus.hpp"
#include "store/store.hpp"

namespace space::cluster {

// A pod for each machine. It runs nothing of the sandbox, and only holds its place: Kubernetes
// schedules it, quotas and autoscalers count it, and the worker on its node runs the machine.
class Pods {
 public:
  // Throws, naming the flag, unless `file` holds a Pod with a container.
  static json::value read_template(const fs::path& file);

  Pods(Kubernetes& api, json::value pod_template, store::Store& store, control::Bus& bus)
      : api_(api), template_(std::move(pod_template)), store_(store), bus_(bus) {}

  // Returns the one of `nodes` that its pod is on.
  Task<std::string> schedule(SandboxId id, Size size, std::vector<std::string> nodes);
  // It has a machine, and its pod has gone or is going.
  bool is_evicted(const SandboxId& id) const { return evicted_.contains(id); }
  // Follows the pods, removes those whose machine has gone, and reports evictions.
  Task<> run();

 private:
  struct Pod {
    std::string uid;
    std::string node;
    bool is_terminating = false;
    std::string why_unscheduled;
  };

  json::value manifest(const SandboxId& id, const Size& size,
                       const std::vector<std::string>& nodes) const;
  Task<std::string> until_scheduled(const SandboxId& id, const Size& size,
                                    const std::vector<std::string>& nodes);
  Task<> remove(SandboxId id);
  bool has_unschedulable_sandbox() const;
  Task<> watch_pods();
  Task<std::string> list();
  static void update_cache(std::map<SandboxId, Pod>& pods, const Field& pod, bool is_gone);
  Task<> reconcile_periodically();
  Task<> reconcile();

  Kubernetes& api_;
  json::value template_;
  store::Store& store_;
  control::Bus& bus_;
  std::map<SandboxId, Pod> pods_;
  bool is_synced_ = false;  // Whether they have been listed, and watched ever since.
  // Until when each is left alone, so that its placement can be recorded.
  std::map<SandboxId, Time> protected_until_;
  std::set<SandboxId> removing_;
  std::set<SandboxId>
      scheduling_sandboxes_;  // The sandboxes that are being scheduled, unlike the slots.
  std::set<SandboxId> evicted_;
  Notifier changed_;
};

}  // namespace space::cluster
