#include "cluster/pods.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "base/defer.hpp"
#include "base/log.hpp"

namespace space::cluster {

namespace {

constexpr const char* kSandboxLabel = "space.dev/sandbox";
constexpr const char* kOurPods =
    "?labelSelector=app.kubernetes.io%2Fmanaged-by%3Dspace,space.dev%2Fsandbox";
constexpr Duration kSchedulingTimeout = 5min;  // Long enough for an autoscaler to add a node.

std::string pod_name(const SandboxId& id) { return "sbx-" + id.uuid(); }

// Returns the JSON object at `path` under `root`, creating any objects that are missing.
json::object& object_at(json::value& root, std::initializer_list<const char*> path) {
  json::value* value = &root;
  for (const char* key : path)
    value = &(value->is_object() ? value->as_object() : value->emplace_object())[key];
  return value->is_object() ? value->as_object() : value->emplace_object();
}

}  // namespace

json::value PlaceholderPods::read_template(const fs::path& file) {
  if (file.empty())
    throw Error(Code::invalid_argument, "--placement kubernetes needs --kubernetes-pod-template");
  try {
    json::value pod = parse_json(without_bom(read_file(file)), file.native());
    if (Field{pod}["spec"]["containers"].items().empty())
      throw invalid_field("spec.containers", "is empty");
    return pod;
  } catch (const Error& error) {
    throw Error(Code::invalid_argument, "check --kubernetes-pod-template: ", error.what());
  }
}

json::value PlaceholderPods::manifest(const SandboxId& id, const Size& size,
                                      const std::vector<std::string>& nodes) const {
  constexpr size_t kMaxNodes = 100;
  json::value pod = template_;
  pod.as_object().insert({{"apiVersion", "v1"}, {"kind", "Pod"}});
  object_at(pod, {"metadata"})["name"] = pod_name(id);
  json::object& labels = object_at(pod, {"metadata", "labels"});
  labels["app.kubernetes.io/managed-by"] = "space";
  labels[kSandboxLabel] = id.str();
  json::object& requests =
      object_at(pod.at("spec").at("containers").at(0), {"resources", "requests"});
  requests["cpu"] = cat(size.vcpu);
  requests["memory"] = cat(size.memory_mib, "Mi");
  // A matchFields term can name only one node, and terms are ORed, so add one term for each node.
  json::array terms;
  for (const std::string& node : std::span{nodes}.first(std::min(nodes.size(), kMaxNodes))) {
    const json::object name{{"key", "metadata.name"},
                            {"operator", "In"},
                            {"values", json::array(1, json::value(node))}};
    terms.push_back(json::object{{"matchFields", json::array(1, name)}});
  }
  object_at(pod, {"spec", "affinity", "nodeAffinity",
                  "requiredDuringSchedulingIgnoredDuringExecution"})["nodeSelectorTerms"] =
      std::move(terms);
  return pod;
}

Task<std::string> PlaceholderPods::schedule(SandboxId id, Size size,
                                            std::vector<std::string> nodes) {
  if (co_await store_.read(
          [&](store::Records& records) { return records.sandboxes.find(id).has_value(); }))
    scheduling_sandboxes_.insert(id);
  protected_until_[id] = Time::max();
  std::optional<std::string> node;
  const Defer placed{[&] {
    scheduling_sandboxes_.erase(id);
    protected_until_[id] = now() + (node ? 5s : 0s);
  }};
  evicted_.erase(id);
  co_await finishes_within(kSchedulingTimeout,
                           store_result(until_scheduled(id, size, nodes), node));
  if (node) co_return *node;
  throw Error(Code::no_capacity, "Kubernetes has not scheduled its pod within ",
              format_duration(kSchedulingTimeout), ": ",
              pods_.contains(id) ? pods_.at(id).why_unscheduled : "it cannot be reached");
}

Task<std::string> PlaceholderPods::until_scheduled(const SandboxId& id, const Size& size,
                                                   const std::vector<std::string>& nodes) {
  bool is_ours = false;  // Whether this call created the pod.
  for (bool is_retry = false;; is_retry = true) {
    if (is_retry) co_await finishes_within(1s, changed_.wait());
    refuse_slot_if_sandboxes_wait(id);
    if (!is_synced_ || removing_.contains(id)) continue;
    if (const auto found = pods_.find(id); found != pods_.end()) {
      const Pod& pod = found->second;
      if (!pod.is_terminating && is_on_one_of(id, nodes)) co_return pod.node;
      if (is_ours && pod.node.empty() && !pod.is_terminating) continue;
      is_ours = false;
      co_await remove(id);
    } else if (!is_ours) {
      const KubernetesClient::Reply reply =
          co_await api_.request("POST", "", manifest(id, size, nodes));
      if (reply.status == 429 || reply.status >= 500) {
        co_await sleep_for(1s);  // An overloaded API server asks clients to back off.
        continue;
      }
      is_ours = reply.status != 409;
      if (is_ours) reply.require("create a pod");
      changed_.notify_all();
      if (is_ours && is_on_one_of(id, nodes)) co_return pods_.at(id).node;
    }
  }
}

// A warm-pool slot must not compete for capacity with a sandbox that is waiting for it.
void PlaceholderPods::refuse_slot_if_sandboxes_wait(const SandboxId& id) const {
  if (!scheduling_sandboxes_.contains(id) && has_unschedulable_sandbox())
    throw Error(Code::no_capacity, "Kubernetes has no room to spare");
}

bool PlaceholderPods::is_on_one_of(const SandboxId& id,
                                   const std::vector<std::string>& nodes) const {
  return pods_.contains(id) && std::ranges::count(nodes, pods_.at(id).node) > 0;
}

bool PlaceholderPods::has_unschedulable_sandbox() const {
  return std::ranges::any_of(scheduling_sandboxes_, [this](const SandboxId& id) {
    return pods_.contains(id) && pods_.at(id).node.empty() && !pods_.at(id).why_unscheduled.empty();
  });
}

// Deletes a pod with no grace period, even if it is already terminating. A pod should delay a node
// drain only until its sandbox has been moved or suspended.
Task<> PlaceholderPods::remove(SandboxId id) {
  const json::object options{{"gracePeriodSeconds", 0},
                             {"preconditions", json::object{{"uid", pods_.at(id).uid}}}};
  removing_.insert(id);
  const Defer done{[&] { removing_.erase(id); }};
  const KubernetesClient::Reply reply =
      co_await api_.request("DELETE", '/' + pod_name(id), options);
  if (reply.status != 404 && reply.status != 409) reply.require("delete a pod");
  if (const auto found = pods_.find(id);
      found != pods_.end() &&
      found->second.uid == options.at("preconditions").at("uid").as_string())
    found->second.is_terminating = true;
}

Task<> PlaceholderPods::run() { return race(watch_pods(), reconcile_periodically()); }

void PlaceholderPods::update_cache(std::map<SandboxId, Pod>& pods, const Field& pod, bool is_gone) {
  const Field metadata = pod["metadata"];
  const auto label = metadata["labels"][kSandboxLabel].as<std::string>();
  if (!SandboxId::is_valid(label)) return;
  const SandboxId id = SandboxId::parse(label);
  pods.erase(id);
  if (is_gone) return;
  const auto phase = pod["status"]["phase"].value_or(std::string{});
  Pod& cached = pods[id] = {
      metadata["uid"].as<std::string>(), pod["spec"]["nodeName"].value_or(std::string{}),
      metadata["deletionTimestamp"] || phase == "Failed" || phase == "Succeeded"};
  for (const Field& condition : pod["status"]["conditions"].items_if_any()) {
    if (condition["type"].as<std::string>() == "PodScheduled")
      cached.why_unscheduled = condition["message"].value_or(std::string{});
  }
}

// Reloads `pods_` from the API server, and returns the resourceVersion to watch from.
Task<std::string> PlaceholderPods::list() {
  std::map<SandboxId, Pod> listed;
  for (std::string next;;) {
    const KubernetesClient::Reply reply = co_await api_.request(
        "GET", cat(kOurPods, "&limit=500&continue=", http::percent_encode(next)));
    reply.require("list pods");
    const Field page{reply.body};
    for (const Field& pod : page["items"].items_if_any()) update_cache(listed, pod, false);
    next = page["metadata"]["continue"].value_or(std::string{});
    if (!next.empty()) continue;
    pods_ = std::move(listed);
    co_return page["metadata"]["resourceVersion"].as<std::string>();
  }
}

Task<> PlaceholderPods::watch_pods() {
  std::string version;
  const auto handle = [&](const json::value& value) {
    const Field event{value};
    const auto type = event["type"].as<std::string>();
    // The usual error is 410 Gone, for a resourceVersion that is too old. Throwing makes the loop
    // below list the pods again.
    if (type == "ERROR")
      throw Error(Code::unavailable, "the watch has ended with ",
                  event["object"]["code"].value_or<int64_t>(0));
    version = event["object"]["metadata"]["resourceVersion"].as<std::string>();
    if (type != "BOOKMARK") update_cache(pods_, event["object"], type == "DELETED");
    changed_.notify_all();
  };
  constexpr Duration kMinPause = 500ms;
  Duration pause = kMinPause;
  for (;;) {
    try {
      if (!is_synced_) version = co_await list();
      pause = kMinPause;
      is_synced_ = true;
      changed_.notify_all();
      co_await api_.watch(cat(kOurPods, "&resourceVersion=", http::percent_encode(version)),
                          handle);
    } catch (const Error& error) {
      log::warn("following pods: ", error.what());
      pause = std::min<Duration>(2 * pause, 15s);
      is_synced_ = false;
    }
    co_await sleep_for(pause);
  }
}

Task<> PlaceholderPods::reconcile_periodically() {
  for (;;) {
    try {
      co_await reconcile();
    } catch (const Error& error) {
      log::warn("tidying pods: ", error.what());
    }
    co_await sleep_for(1s);
  }
}

Task<> PlaceholderPods::reconcile() {
  // Expire protections before reading the store. A placement that is recorded too late for the read
  // is then still protected below.
  std::erase_if(protected_until_, [](const auto& entry) { return entry.second < now(); });
  std::set<SandboxId> placed;
  std::optional<SandboxId> newest_slot;
  co_await store_.read([&](store::Records& records) {
    for (const SandboxId& id : records.sandboxes.ids_with_machines()) placed.insert(id);
    for (const Slot& slot : records.slots.list()) {
      placed.insert(slot.id);
      if (slot.is_ready) newest_slot = slot.id;
    }
  });
  if (!is_synced_) co_return;
  evicted_.clear();
  for (const SandboxId& id : placed) {
    const auto pod = pods_.find(id);
    if (pod == pods_.end() ? protected_until_.contains(id) : !pod->second.is_terminating) continue;
    evicted_.insert(id);
    bus_.send(control::Topic::work, id.str());
  }
  // A sandbox cannot be scheduled, so ask for the newest ready warm-pool slot to be given up. The
  // slot's pod is deleted once its machine is gone, unless a create claims the slot first.
  if (newest_slot && has_unschedulable_sandbox())
    bus_.send(control::Topic::work, newest_slot->str());
  for (const auto& [id, pod] : std::map{pods_}) {
    if (!placed.contains(id) && !protected_until_.contains(id) && pods_.contains(id))
      co_await remove(id);
  }
}

}  // namespace space::cluster
