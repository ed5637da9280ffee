#include "control/pools/pools.hpp"

namespace space::control {

using store::Records;

namespace {

// Gives `record` the id and creation time of the record in `others` that has the same key, so that
// saving it replaces that record, and returns the old record. If there is none, gives `record` a
// new id and returns nullopt.
template <class Record>
std::optional<Record> assign_identity(Record& record, const std::vector<Record>& others) {
  constexpr size_t kMaxRecords = 1000;
  record.id = PoolId::generate();
  record.created_at = record.updated_at = now();
  for (const Record& other : others) {
    if (other.key() != record.key()) continue;
    record.id = other.id;
    record.created_at = other.created_at;
    return other;
  }
  if (others.size() >= kMaxRecords)
    throw Error(Code::conflict, "there are ", kMaxRecords, " of these, which is the limit");
  return std::nullopt;
}

Error no_pool(const PoolId& id) { return Error(Code::not_found, "there is no warm pool ", id); }

}  // namespace

template <class Record>
Task<Release> Pools::resolve_subject(Subject subject, Record& record) {
  validate(subject.resources);
  validate(record);
  if (!co_await store_.read([&](Records& records) { return records.orgs.find(subject.org); }))
    throw Error(Code::not_found, "there is no organisation ", subject.org);
  const Templates::Found found = co_await templates_.resolve(subject.org, subject.ref);
  record.org_id = found.release.is_system() ? managing_org_ : found.release.org_id;
  record.template_name = found.release.template_name;
  const Resources wanted = subject.resources.or_else(found.resources());
  record.size =
      Resources{.disk_mib = fit_to_nodes(wanted, fleet_.ceilings())}.or_else(wanted).size();
  co_return found.release;
}

Task<Pools::Listed> Pools::put(Subject subject, Pool pool, IfExists if_exists) {
  pool.digest = (co_await resolve_subject(std::move(subject), pool)).digest;
  co_await store_.write([&](Records& records) {
    const std::optional<Pool> old = assign_identity(pool, records.pools.list());
    if (old && if_exists == IfExists::refuse)
      throw Error(Code::failed_precondition, "there is already a pool of this release of ",
                  pool.template_name, " in this size: change that one");
    pool.claimed_slots = old ? old->claimed_slots : 0;
    records.pools.save(pool);
  });
  bus_.send(Topic::pools);
  co_return co_await get(pool.id);
}

Task<PoolPolicy> Pools::put(Subject subject, PoolPolicy policy) {
  co_await resolve_subject(std::move(subject), policy);
  co_await store_.write([&](Records& records) {
    assign_identity(policy, records.pools.list_policies());
    records.pools.save_policy(policy);
    // Deleting a pool only disables it. Give such pools back to the autoscaler, or the policy could
    // never fill them.
    for (Pool& pool : records.pools.list()) {
      if (pool.enabled || !policy.enabled || !policy.covers(pool)) continue;
      pool.enabled = true;
      pool.managed_by = PoolOwner::autoscaler;
      pool.target_ready_slots = 0;
      pool.updated_at = now();
      records.pools.save(pool);
    }
  });
  bus_.send(Topic::pools);
  co_return policy;
}

std::vector<std::string> Pools::tags_of(Records& records, const Pool& pool,
                                        const Release& release) const {
  std::vector<std::string> names;
  if (release.is_system()) {
    const auto latest =
        templates_.try_resolve(records, pool.org_id, TemplateRef::parse(pool.template_name));
    if (latest && latest->release.digest == release.digest) names.emplace_back("latest");
  } else {
    for (const Tag& tag : records.tags.list(release.id)) names.push_back(tag.name);
  }
  return names;
}

Task<std::vector<Pools::Listed>> Pools::list() {
  std::vector<Listed> listed;
  co_await store_.read([&](Records& records) {
    const std::vector<Slot> slots = records.slots.list();
    for (const Pool& pool : records.pools.list()) {
      Listed& entry = listed.emplace_back(Listed{pool});
      for (const Slot& slot : slots) {
        if (slot.pool_id == pool.id) ++(slot.is_ready ? entry.ready_slots : entry.warming_slots);
      }
      const auto found = templates_.try_resolve(records, pool.org_id, pool.ref());
      if (!pool.enabled || entry.ready_slots >= pool.target_ready_slots) entry.pool.problem.reset();
      if (!found) entry.pool.problem = "its release is no longer there";
      if (found && !found->release.is_system()) entry.release_id = found->release.id;
      if (found) entry.tags = tags_of(records, pool, found->release);
    }
  });
  co_return listed;
}

Task<Pools::Capacity> Pools::room() {
  const auto slots = co_await store_.read([](Records& records) { return records.slots.list(); });
  Capacity room{.spare_engines = std::ranges::count_if(
                    slots, [](const Slot& slot) { return slot.is_ready && !slot.pool_id; })};
  for (const Node& node : co_await fleet_.nodes()) {
    for (const auto amount :
         {&NodeReport::memory_mib, &NodeReport::free_mib, &NodeReport::committed_mib,
          &NodeReport::waiting, &NodeReport::disk_free_mib})
      room.nodes.*amount += node.report.*amount;
    room.nodes.overcommit = std::max(room.nodes.overcommit, node.report.overcommit);
  }
  co_return room;
}

Task<Pools::Listed> Pools::get(PoolId id) {
  for (Listed& entry : co_await list()) {
    if (entry.pool.id == id) co_return std::move(entry);
  }
  throw no_pool(id);
}

Task<Pools::Listed> Pools::disable(PoolId id) {
  co_await store_.write([&](Records& records) {
    std::optional<Pool> pool = records.pools.find(id);
    if (!pool) throw no_pool(id);
    pool->enabled = false;
    pool->managed_by = PoolOwner::manual;
    pool->updated_at = now();
    records.pools.save(*pool);
  });
  bus_.send(Topic::pools);
  co_return co_await get(id);
}

Task<Pools::Listed> Pools::remove(PoolId id) {
  Listed removed = co_await get(std::move(id));
  if (removed.pool.managed_by != PoolOwner::manual)
    throw Error(Code::conflict, "a policy keeps this pool, and would make it again: disable it");
  co_await store_.write([&](Records& records) { records.pools.remove(removed.pool); });
  bus_.send(Topic::pools);
  co_return removed;
}

Task<std::vector<PoolPolicy>> Pools::policies() {
  return store_.read([](Records& records) { return records.pools.list_policies(); });
}

Task<std::optional<BasePolicy>> Pools::base_policy(OrgId org, std::string name) {
  const Template about = (co_await templates_.get(org, name)).about;
  for (BasePolicy& policy :
       co_await store_.read([](Records& records) { return records.pools.list_base_policies(); })) {
    if (policy.org_id == org && policy.template_name == about.name) co_return std::move(policy);
  }
  co_return std::nullopt;
}

Task<BasePolicy> Pools::edit_base_policy(OrgId org, std::string name,
                                         std::function<void(BasePolicy&)> edit) {
  const BasePolicy blank{org, system_template_name(name).value_or(name)};
  BasePolicy policy = (co_await base_policy(org, name)).value_or(blank);
  edit(policy);
  validate(policy.resources);
  policy.updated_at = now();
  co_await store_.write([&](Records& records) { records.pools.save_base_policy(policy); });
  bus_.send(Topic::pools);
  co_return policy;
}

}  // namespace space::control
