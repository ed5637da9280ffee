#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/periodic_task.hpp"
#include "control/bus.hpp"
#include "control/idempotency.hpp"
#include "control/network/egress.hpp"
#include "control/nodes/fleet.hpp"
#include "store/store.hpp"

namespace space::control {

// Each organisation's templates, with their releases and tags, and the system's beside them. A
// federated subject has those of the organisation that acts for it.
class Templates {
 public:
  struct Tagged {
    Release release;
    std::vector<Tag> tags;
    std::vector<Pool> pools;
    std::optional<int64_t> base_snapshot_bytes;
  };
  struct Listed {
    Template about;
    std::vector<Tagged> releases;  // Newest first.
  };
  struct Found {
    TemplateDefaults defaults;
    Release release;

    Resources resources() const { return defaults.resources.or_else(release.config.resources); }
    // Returns the size that `wanted` asks for, with these defaults for what it leaves out.
    Size size_for(const Resources& wanted) const { return wanted.or_else(resources()).size(); }
    // Gives a sandbox those of the defaults that it has nothing for.
    void apply_defaults(SandboxSpec& spec) const;
  };
  // What is absent stays as it is. A policy that is present but empty is taken away.
  struct Edit {
    std::optional<std::string> description;
    std::optional<Resources> resources;
    std::optional<std::optional<IdlePolicy>> idle_policy;
    std::optional<std::optional<json::value>> network_policy;
  };

  // A release with no tag and no sandbox is kept for `retention`.
  Templates(store::Store& store, Bus& bus, Fleet& fleet, const Egress& egress, Duration retention)
      : store_(store), bus_(bus), fleet_(fleet), egress_(egress), retention_(retention) {}

  // Builds a system template on its first use.
  Task<Found> resolve(OrgId org, TemplateRef ref);
  // As far as that can be done inside a transaction: nothing is built, and a miss is no error.
  std::optional<Found> try_resolve(store::Records& records, const OrgId& org,
                                   const TemplateRef& ref) const;
  Task<TemplateDefaults> defaults_of(OrgId org, std::string name);

  Task<Listed> create(OrgId org, std::string name, Edit edit);
  Task<Listed> update(OrgId org, std::string name, Edit edit);
  Task<Listed> get(OrgId org, std::string name);
  Task<std::vector<Listed>> list(OrgId org, std::string after, size_t limit);  // By name.
  // Its sandboxes live on, with their own links to their images.
  Task<Receipt> remove(OrgId org, RequestKey key, std::string name);

  // With `expected`, the tag moves only from that release.
  Task<Tagged> tag(OrgId org, ReleaseId id, std::string tag,
                   std::optional<ReleaseId> expected = {});
  Task<> untag(OrgId org, ReleaseId id, std::string tag);
  Task<> remove_release(OrgId org, ReleaseId id);

  // Throws if no organisation may have a template of that name.
  static void check_own_name(const std::string& name);

  // Adds the template too if need be. One with no template name is only remembered, for other
  // builds.
  static Release publish(store::Records& records, Release release,
                         const std::vector<std::string>& tags,
                         const std::optional<std::string>& description);

  // Collects images, in the one server that leads.
  Task<> run();
  void request_collection() { bus_.send(Topic::images); }

 private:
  // What a template's name refers to. At most one member is set, and none if the name is unknown.
  struct Lookup {
    std::optional<Template> own;
    std::optional<Release> system_release;
    // The proper name of a system template that no node has built yet.
    std::optional<std::string> unbuilt_name;

    // Returns the release that the tag or digest in `ref` names, with the template's defaults.
    std::optional<Found> select(store::Records& records, const TemplateRef& ref) const;
  };

  // Every lookup by name goes through here. The organisation's own template comes first, and then
  // the system's. It may read a file, so it must not run on the event loop.
  Lookup look_up(store::Records& records, const OrgId& org, const std::string& name) const;
  void apply(store::Records& records, Template& about, const Edit& edit) const;
  Task<> collect();
  Task<Listed> find(OrgId org, std::string name);
  Task<> add_pools_and_bases(std::span<Listed> listed);

  store::Store& store_;
  Bus& bus_;
  Fleet& fleet_;
  const Egress& egress_;
  Duration retention_;
};

}  // namespace space::control
