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

// A system release has no id and no build on record. This returns an id for it that is made from
// its digest, so that all servers agree on it. It works in place of a tag.
BuildId system_build_id(const Release& release);

// Manages each organisation's templates, with their releases and tags, and resolves template names.
// Every organisation also sees the shared system templates. A federated subject sees the templates
// of the organisation that acts for it.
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
  // A resolved template reference: one release, and the defaults of its template.
  struct Found {
    TemplateDefaults defaults;
    Release release;

    Resources resources() const { return defaults.resources.or_else(release.config.resources); }
    // Returns the size that `wanted` asks for, with these defaults for what it leaves out.
    Size size_for(const Resources& wanted) const { return wanted.or_else(resources()).size(); }
    // Fills in the template's defaults for the settings that `spec` leaves unset.
    void apply_defaults(SandboxSpec& spec) const;
  };
  // An edit of a template. Members that are not set stay unchanged. A policy that is set to an
  // empty inner optional is removed.
  struct Edit {
    std::optional<std::string> description;
    std::optional<Resources> resources;
    std::optional<std::optional<IdlePolicy>> idle_policy;
    std::optional<std::optional<json::value>> network_policy;
  };

  // A release that has no tag, sandbox or pool is removed after `retention`.
  Templates(store::Store& store, Bus& bus, Fleet& fleet, const Egress& egress, Duration retention)
      : store_(store), bus_(bus), fleet_(fleet), egress_(egress), retention_(retention) {}

  // Returns the release that `ref` names, or throws. A system template is built on its first use,
  // and `show` is told each step of that.
  using ShowProgress = std::function<Task<>(std::string)>;
  Task<Found> resolve(OrgId org, TemplateRef ref, ShowProgress show = {});
  // Like `resolve`, for use inside a transaction. It builds nothing, and returns nullopt if there
  // is no such release.
  std::optional<Found> try_resolve(store::Records& records, const OrgId& org,
                                   const TemplateRef& ref) const;
  // Returns empty defaults if the organisation has no template of that name.
  Task<TemplateDefaults> defaults_of(OrgId org, std::string name);

  Task<Listed> create(OrgId org, std::string name, Edit edit);
  Task<Listed> update(OrgId org, std::string name, Edit edit);
  Task<Listed> get(OrgId org, std::string name);
  // Sorted by name.
  Task<std::vector<Listed>> list(OrgId org, std::string after, size_t limit);
  // Deletes a template and its releases. Sandboxes that were made from it keep working, because
  // each has its own link to its image.
  Task<Receipt> remove(OrgId org, RequestKey key, std::string name);

  // Moves a tag to the release `id`. With `expected`, throws Code::conflict unless the tag is now
  // on that release.
  Task<Tagged> tag(OrgId org, ReleaseId id, std::string tag,
                   std::optional<ReleaseId> expected = {});
  Task<Release> untag(OrgId org, ReleaseId id, std::string tag);
  Task<Release> remove_release(OrgId org, ReleaseId id);

  // Throws if `name` is malformed, or is reserved for a system template.
  static void check_own_name(const std::string& name);

  // Saves a release and moves `tags` to it, creating its template if needed. A release with no
  // template name is saved only as a cache for later builds.
  static Release publish(store::Records& records, Release release,
                         const std::vector<std::string>& tags,
                         const std::optional<std::string>& description);

  // Removes unused releases and their image files, until cancelled. Only the leading server runs
  // this.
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

  // Looks up a name that may be a system template's. The organisation's own template comes first,
  // and then the system's. It may read a file, so it must not run on the event loop.
  Lookup look_up(store::Records& records, const OrgId& org, const std::string& name) const;
  void apply(store::Records& records, Template& about, const Edit& edit) const;
  Task<Release> build_system_template(std::string name, const ShowProgress& show);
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
