#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/field.hpp"
#include "cluster/kubernetes.hpp"
#include "control/bus.hpp"
#include "store/store.hpp"

namespace space::cluster {

// Keeps a placeholder Kubernetes pod for each machine of a sandbox or a warm pool. The pod runs
// nothing of the sandbox and only reserves its resources: Kubernetes schedules the pod, quotas and
// autoscalers count it, and the SPACE worker on the pod's node runs the machine.
class PlaceholderPods {
 public:
  // Reads the pod template. Unless `file` holds a Pod with a container, throws an error that names
  // the flag --kubernetes-pod-template.
  static json::value read_template(const fs::path& file);

  PlaceholderPods(KubernetesClient& api, json::value pod_template, store::Store& store,
                  control::Bus& bus)
      : api_(api), template_(std::move(pod_template)), store_(store), bus_(bus) {}

  // Creates a pod that may run on any of the first 100 `nodes`, and returns the node that
  // Kubernetes chooses.
  Task<std::string> schedule(SandboxId id, Size size, std::vector<std::string> nodes);
  // Whether the sandbox has a machine whose pod has been deleted or is terminating.
  bool is_evicted(const SandboxId& id) const { return evicted_.contains(id); }
  // Watches the pods, deletes those whose machine is gone, and reports evictions, until cancelled.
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
  void refuse_slot_if_sandboxes_wait(const SandboxId& id) const;
  bool is_on_one_of(const SandboxId& id, const std::vector<std::string>& nodes) const;
  Task<std::string> until_scheduled(const SandboxId& id, const Size& size,
                                    const std::vector<std::string>& nodes);
  Task<> remove(SandboxId id);
  bool has_unschedulable_sandbox() const;
  Task<> watch_pods();
  Task<std::string> list();
  static void update_cache(std::map<SandboxId, Pod>& pods, const Field& pod, bool is_gone);
  Task<> reconcile_periodically();
  Task<> reconcile();

  KubernetesClient& api_;
  json::value template_;
  store::Store& store_;
  control::Bus& bus_;
  std::map<SandboxId, Pod> pods_;
  // Whether `pods_` is current: listed once, and watched without a gap since.
  bool is_synced_ = false;
  // Until when `reconcile` must leave each new pod alone. This gives the caller of `schedule` time
  // to record the placement in the store.
  std::map<SandboxId, Time> protected_until_;
  std::set<SandboxId> removing_;
  // The sandboxes that are waiting for their pod to be scheduled. Warm-pool slots are not included.
  std::set<SandboxId> scheduling_sandboxes_;
  std::set<SandboxId> evicted_;
  Notifier changed_;
};

}  // namespace space::cluster
