#include "control/templates/templates.hpp"

#include <algorithm>
#include <set>

#include "base/crypto.hpp"

namespace space::control {

using store::Records;

namespace {

Error no_template(const std::string& name) {
  return Error(Code::not_found, "there is no template ", quote(name));
}

Template require_template(Records& records, const OrgId& org, const std::string& name) {
  if (auto found = records.templates.find(org, name)) return *found;
  if (system_template_name(name)) throw system_template_error(name);
  throw no_template(name);
}

Release require_release(Records& records, const OrgId& org, const ReleaseId& id) {
  if (auto release = records.releases.find(org, id); release && !release->template_name.empty())
    return *release;
  throw Error(Code::not_found, "there is no release ", id);
}

Templates::Listed listing_of(Records& records, const Template& about) {
  Templates::Listed listed{about};
  for (const Release& release : records.releases.list(about.org_id, about.name))
    listed.releases.push_back({release, records.tags.list(release.id)});
  return listed;
}

Templates::Listed listing_of(const Release& system) {
  return {{.name = system.template_name,
           .description = "A system template",
           .created_at = system.created_at,
           .updated_at = system.created_at},
          {{system, {Tag{.name = "latest", .created_at = system.created_at}}}}};
}

Error no_release(const TemplateRef& ref, const char* reason) {
  return Error(Code::failed_precondition, "there is no release ", quote(ref.str()))
      .with("reason", reason);
}

Error no_such_release(const TemplateRef& ref) {
  return no_release(ref, "template_release_not_found");
}

Error no_release_yet(const TemplateRef& ref) { return no_release(ref, "template_has_no_release"); }

// Returns the organisation's own template of that name.
std::optional<Template> find_own_template(Records& records, const OrgId& org,
                                          const std::string& name) {
  if (is_reserved_template_name(name)) return std::nullopt;
  return records.templates.find(records.orgs.principal_of(org), name);
}

std::optional<Release> find_own_release(Records& records, const Template& about,
                                        const TemplateRef& ref) {
  if (const auto tag = records.tags.find(about.org_id, about.name, ref.tag))
    return store::referenced(records.releases.find(about.org_id, tag->release_id));
  // In place of a tag, a reference may have the id of a release, or of a build that made it.
  std::string digest = ref.digest;
  if (BuildId::is_valid(ref.tag)) {
    const auto build = records.builds.find(about.org_id, BuildId::parse(ref.tag));
    if (build && build->template_name == about.name) digest = build->digest.value_or("");
  }
  for (const Release& release : records.releases.list(about.org_id, about.name)) {
    if (release.id.str() == ref.tag || (!digest.empty() && release.digest.starts_with(digest)))
      return release;
  }
  return std::nullopt;
}

// A system template has one release, and its only tag is "latest".
bool names_system_release(const TemplateRef& ref, const Release& release) {
  if (!ref.digest.empty()) return release.digest.starts_with(ref.digest);
  return ref.tag == "latest" || ref.tag == system_build_id(release).str();
}

// Throws if an enabled warm pool uses the template or, if `digest` is given, that one release of
// it.
void require_no_pool(Records& records, const OrgId& org, const std::string& name,
                     std::optional<std::string> digest = {}) {
  for (const Pool& pool : records.pools.list()) {
    if (pool.enabled && pool.org_id == org && pool.template_name == name &&
        pool.digest == digest.value_or(pool.digest))
      throw Error(Code::conflict, "the warm pool ", pool.id, " uses it: delete that first")
          .with("reason", "template_has_warm_pool");
  }
}

// Removes a tag, and restarts the retention period of the release that had it.
void drop_tag(Records& records, const Tag& tag) {
  Release release = store::referenced(records.releases.find(tag.org_id, tag.release_id));
  release.wanted_at = now();
  records.releases.save(release);
  records.tags.remove(tag);
}

void move_tag(Records& records, const Release& release, const std::string& name) {
  check_tag(name);
  if (const auto old = records.tags.find(release.org_id, release.template_name, name))
    drop_tag(records, *old);
  records.tags.save(Tag{release.org_id, release.template_name, name, release.id, now()});
}

// Sets an error on the unfinished builds of a deleted template. A build with an error may not
// publish its release, which would bring the template back.
void invalidate_builds_of(Records& records, const Template& removed) {
  for (Build& build : records.builds.list_unfinished()) {
    if (build.org_id != removed.org_id || build.template_name != removed.name) continue;
    build.error = "the template was deleted during the build";
    records.builds.save(build);
  }
}

void save_checked(Records& records, Template& about) {
  check_text("description", about.description, 4096);
  validate(about.defaults.resources);
  if (about.defaults.idle_policy) validate(*about.defaults.idle_policy);
  about.updated_at = now();
  records.templates.save(about);
}

}  // namespace

BuildId system_build_id(const Release& release) {
  std::string text = sha256_hex(release.digest).substr(0, 32);
  for (const size_t at : {8, 13, 18, 23}) text.insert(at, 1, '-');
  return BuildId::parse(text);
}

void Templates::Found::apply_defaults(SandboxSpec& spec) const {
  if (!spec.network_policy) spec.network_policy = defaults.network_policy;
  if (!spec.idle_policy) spec.idle_policy = defaults.idle_policy;
  if (to_json(resources()) != json::object{}) spec.template_resources = resources();
}

void Templates::check_own_name(const std::string& name) {
  check_template_name(name);
  if (is_reserved_template_name(name))
    throw invalid_field("name", quote(name), " is that of a system template: choose another");
}

Release Templates::publish(Records& records, Release release, const std::vector<std::string>& tags,
                           const std::optional<std::string>& description) {
  release.compute_digest();
  release.id = ReleaseId::generate();
  release.created_at = release.wanted_at = now();
  for (const Release& same : records.releases.list(release.org_id, release.template_name)) {
    if (same.digest != release.digest) continue;
    release.id = same.id;
    release.created_at = same.created_at;
  }
  records.releases.save(release);
  if (release.template_name.empty()) return release;
  Template about =
      records.templates.find(release.org_id, release.template_name)
          .value_or(Template{
              .org_id = release.org_id, .name = release.template_name, .created_at = now()});
  about.description = description.value_or(about.description);
  save_checked(records, about);
  for (const std::string& tag : tags) move_tag(records, release, tag);
  return release;
}

Templates::Lookup Templates::look_up(Records& records, const OrgId& org,
                                     const std::string& name) const {
  if (auto own = find_own_template(records, org, name)) return {.own = std::move(own)};
  const std::optional<std::string> system = system_template_name(name);
  if (auto release = fleet_.system_release(system.value_or(name)))
    return {.system_release = std::move(release)};
  return {.unbuilt_name = system};
}

std::optional<Templates::Found> Templates::Lookup::select(Records& records,
                                                          const TemplateRef& ref) const {
  if (own) {
    if (auto release = find_own_release(records, *own, ref))
      return Found{own->defaults, std::move(*release)};
  } else if (system_release && names_system_release(ref, *system_release)) {
    return Found{{}, *system_release};
  }
  return std::nullopt;
}

std::optional<Templates::Found> Templates::try_resolve(Records& records, const OrgId& org,
                                                       const TemplateRef& ref) const {
  return look_up(records, org, ref.name).select(records, ref);
}

Task<Templates::Found> Templates::resolve(OrgId org, TemplateRef ref, ShowProgress show) {
  Lookup lookup;
  std::optional<Found> found = co_await store_.look_up([&](Records& records) {
    lookup = look_up(records, org, ref.name);
    std::optional<Found> selected = lookup.select(records, ref);
    if (selected || lookup.unbuilt_name) return selected;
    if (lookup.system_release) throw no_such_release(ref);
    if (!lookup.own) throw no_template(ref.name);
    const bool is_empty = records.releases.list(lookup.own->org_id, lookup.own->name).empty();
    throw is_empty ? no_release_yet(ref) : no_such_release(ref);
  });
  if (found) co_return std::move(*found);

  const Release built = co_await build_system_template(lookup.unbuilt_name.value(), show);
  if (!names_system_release(ref, built)) throw no_such_release(ref);
  co_return Found{{}, built};
}

Task<Release> Templates::build_system_template(std::string name, const ShowProgress& show) {
  const Node builder = co_await fleet_.place({});
  for (node::ProvideSystemImage request{name};;) {
    node::SystemImages::Progress progress = co_await fleet_.ask(builder.location(), request);
    if (progress.release) co_return std::move(*progress.release);
    request.known_step = progress.step;
    if (show)
      co_await show(cat("the first build of the system template ", name, ": ", progress.step));
  }
}

Task<TemplateDefaults> Templates::defaults_of(OrgId org, std::string name) {
  co_return co_await store_.read([&](Records& records) {
    return find_own_template(records, org, name).value_or(Template{}).defaults;
  });
}

void Templates::apply(Records& records, Template& about, const Edit& edit) const {
  TemplateDefaults& defaults = about.defaults;
  if (edit.description) about.description = *edit.description;
  if (edit.resources) defaults.resources = *edit.resources;
  if (edit.idle_policy) defaults.idle_policy = *edit.idle_policy;
  if (edit.network_policy) {
    defaults.network_policy = *edit.network_policy;
    egress_.admit(records, about.org_id, defaults.network_policy);
  }
  save_checked(records, about);
}

Task<Templates::Listed> Templates::create(OrgId org, std::string name, Edit edit) {
  check_own_name(name);
  co_return co_await store_.write([&](Records& records) {
    if (records.templates.find(org, name))
      throw Error(Code::conflict, "there is a template ", quote(name), " already");
    Template about{.org_id = org, .name = name, .created_at = now()};
    apply(records, about, edit);
    return Listed{about};
  });
}

Task<Templates::Listed> Templates::update(OrgId org, std::string name, Edit edit) {
  co_return co_await store_.write([&](Records& records) {
    Template about = require_template(records, org, name);
    apply(records, about, edit);
    return listing_of(records, about);
  });
}

Task<Templates::Listed> Templates::get(OrgId org, std::string name) {
  Listed listed = co_await find(std::move(org), std::move(name));
  co_await add_pools_and_bases({&listed, 1});
  co_return listed;
}

Task<> Templates::add_pools_and_bases(std::span<Listed> listed) {
  const auto pools = co_await store_.read([](Records& records) { return records.pools.list(); });
  std::map<std::string, int64_t> bases;
  for (Node& node : co_await fleet_.nodes()) bases.merge(node.report.bases);
  for (Listed& each : listed) {
    for (Tagged& tagged : each.releases) {
      const Release& release = tagged.release;
      if (bases.contains(release.digest)) tagged.base_snapshot_bytes = bases.at(release.digest);
      std::ranges::copy_if(pools, std::back_inserter(tagged.pools), [&](const Pool& pool) {
        return pool.digest == release.digest && pool.template_name == release.template_name &&
               (release.is_system() || pool.org_id == release.org_id);
      });
    }
  }
}

Task<Templates::Listed> Templates::find(OrgId org, std::string name) {
  check_template_name(name);
  co_return co_await store_.read([&](Records& records) {
    const Lookup lookup = look_up(records, org, name);
    if (lookup.own) return listing_of(records, *lookup.own);
    if (lookup.system_release) return listing_of(*lookup.system_release);
    if (!lookup.unbuilt_name) throw no_template(name);
    return Listed{
        {.name = *lookup.unbuilt_name, .description = "A system template, built on first use"}};
  });
}

Task<std::vector<Templates::Listed>> Templates::list(OrgId org, std::string after, size_t limit) {
  std::vector<Listed> listed;
  co_await store_.read([&](Records& records) {
    for (const Template& about :
         records.templates.list(records.orgs.principal_of(org), after, limit))
      listed.push_back(listing_of(records, about));
  });
  std::set<std::string> system{kSystemTemplates.begin(), kSystemTemplates.end()};
  for (const Release& release : co_await offload([this] { return fleet_.system_releases(); }))
    system.insert(release.template_name);
  for (const std::string& name : system) {
    if (name > after &&
        std::ranges::none_of(listed, [&](const Listed& own) { return own.about.name == name; }))
      listed.push_back(co_await find(org, name));
  }
  std::ranges::sort(listed, {}, [](const Listed& each) { return each.about.name; });
  listed.resize(std::min(listed.size(), limit));
  co_await add_pools_and_bases(listed);
  co_return listed;
}

Task<Receipt> Templates::remove(OrgId org, RequestKey key, std::string name) {
  Receipt receipt = co_await store_.write([&](Records& records) {
    return run_once_with_receipt(records, org, key, to_json(name),
                                 {.verb = "delete", .target_type = "template"}, [&] {
                                   const Template about = require_template(records, org, name);
                                   require_no_pool(records, org, name);
                                   records.templates.remove(about);
                                   invalidate_builds_of(records, about);
                                   return name;
                                 });
  });
  request_collection();
  co_return receipt;
}

Task<Templates::Tagged> Templates::tag(OrgId org, ReleaseId id, std::string tag,
                                       std::optional<ReleaseId> expected) {
  co_return co_await store_.write([&](Records& records) {
    const Release release = require_release(records, org, id);
    if (const auto present = records.tags.find(org, release.template_name, tag);
        expected && (!present || present->release_id != expected))
      throw Error(Code::conflict, "the tag ", quote(tag), " is on ",
                  present ? cat("release ", present->release_id) : "no release", ", and not on ",
                  *expected);
    move_tag(records, release, tag);
    return Tagged{release, records.tags.list(id)};
  });
}

Task<Release> Templates::untag(OrgId org, ReleaseId id, std::string tag) {
  Release release;
  co_await store_.write([&](Records& records) {
    release = require_release(records, org, id);
    const std::optional<Tag> present = records.tags.find(org, release.template_name, tag);
    if (!present || present->release_id != id)
      throw Error(Code::not_found, "release ", id, " has no tag ", quote(tag));
    drop_tag(records, *present);
  });
  request_collection();
  co_return release;
}

Task<Release> Templates::remove_release(OrgId org, ReleaseId id) {
  Release release;
  co_await store_.write([&](Records& records) {
    release = require_release(records, org, id);
    require_no_pool(records, org, release.template_name, release.digest);
    records.releases.remove(release);
  });
  request_collection();
  co_return release;
}

Task<> Templates::run() {
  PeriodicTask task;
  const Bus::Subscription garbage =
      bus_.listen(Topic::images, [&](std::string_view) { task.wake(); });
  co_await task.run("collecting images", [&] {
    // No message announces that a release's retention has run out, so check again after that long.
    task.repeat_by(now() + std::clamp<Duration>(retention_, 1s, PeriodicTask::kDefaultInterval));
    return collect();
  });
}

Task<> Templates::collect() {
  co_await store_.write(
      [time = now() - retention_](Records& records) { records.releases.remove_unused(time); });
  co_await fleet_.collect(/*in_remote_too=*/true);
}

}  // namespace space::control
