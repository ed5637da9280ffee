#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "api/e2b/common.hpp"
#include "api/e2b/envd.hpp"

namespace space::api::e2b {

// E2B's volume API. The host never mounts a volume. Its files are accessed through the sandbox that
// has it attached, or else through a helper sandbox, which is created on demand and deleted once it
// has been idle for a while.

namespace {

constexpr int64_t kVolumeGib = 100;
constexpr const char* kHelperMetadataKey = "space.serves_volume";

json::object volume_summary(const Volume& volume) {
  return {{"volumeID", volume.id.str()}, {"name", volume.name.value_or(volume.id.str())}};
}

Task<> reply_with_token(const ApiCall& call, int status, std::string id) {
  const auto found = co_await call.services.volumes.get(call.caller.org(), id);
  json::object view = volume_summary(found.volume);
  view["token"] = co_await token_for(call, TokenPurpose::volume, found.volume.id);
  co_await call.reply(status, view);
}

// Returns the volume, after deleting any helper sandbox that has it attached.
Task<Volume> release_from_helper(const ApiCall& call, std::string id_or_name) {
  const auto found = co_await call.services.volumes.get(call.caller.org(), id_or_name);
  for (const VolumeUser& user : found.users) {
    const std::optional<Sandbox> holder = co_await call.services.sandboxes.find(user.sandbox_id);
    if (holder && holder->state != SandboxState::deleted &&
        holder->spec.metadata.contains(kHelperMetadataKey))
      co_await run_operation(call.services, *holder, OperationKind::delete_sandbox);
  }
  co_return found.volume;
}

Task<> add_volume(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  Receipt receipt;
  try {
    receipt = co_await call.services.volumes.create(
        call.caller.org(), unique_request_key(), Field{body}["name"].as<std::string>(), kVolumeGib);
  } catch (const Error& error) {
    throw Error(error.code() == Code::conflict ? Code::invalid_argument : error.code(),
                error.what());
  }
  co_await reply_with_token(call, 201, receipt.target_id);
}

Task<> list_all_volumes(ApiCall& call) {
  json::array volumes;
  for (const auto& listed : co_await call.services.volumes.list(call.caller.org(), "", INT32_MAX))
    volumes.push_back(volume_summary(listed.volume));
  co_await call.reply(200, volumes);
}

Task<> remove_volume(ApiCall& call) {
  const Volume volume = co_await release_from_helper(call, call.http.parameter("volume"));
  co_await call.services.volumes.remove(call.caller.org(), unique_request_key(), volume.id.str());
  co_await call.http.respond({204});
}

// One request for a volume's files, with the sandbox through which they are accessed.
struct VolumeRequest {
  http::Exchange& http;
  const Services& services;
  dataplane::SandboxRef target;
  std::string root;  // The volume's mount point in the sandbox `target`.
  protocol::UserPath place;

  bool is_forced() const { return http.query("force") == "true"; }

  json::value view(const protocol::FileEntry& entry) const {
    const std::string path = entry.path.size() > root.size() ? entry.path.substr(root.size()) : "/";
    const char* type = S_ISREG(entry.mode)   ? "file"
                       : S_ISDIR(entry.mode) ? "directory"
                       : S_ISLNK(entry.mode) ? "symlink"
                                             : "unknown";
    json::object fields{{"name", path.substr(path.rfind('/') + 1)},
                        {"path", path},
                        {"type", type},
                        {"size", entry.size},
                        {"mode", entry.mode & 07777},
                        {"uid", entry.uid},
                        {"gid", entry.gid},
                        {"atime", time_view(Time{Duration{entry.accessed_us}})},
                        {"mtime", time_view(Time{Duration{entry.modified_us}})},
                        {"ctime", time_view(Time{Duration{entry.changed_us}})}};
    if (entry.link_target) fields["target"] = *entry.link_target;
    return fields;
  }

  Task<> reply_entry(int status) const {
    const protocol::Stat wanted{place};
    const protocol::FileEntry entry = co_await services.files.stat(target, wanted);
    co_await http.respond(http::json_response(status, view(entry)));
  }

  Task<> refuse_if_exists() const {
    if (!is_forced() && co_await stat_if_exists(services, target, place))
      throw Error(Code::conflict, quote(place.path.substr(root.size())),
                  " is there already: use force");
  }

  protocol::SetOwnership ownership_in_query() const {
    const auto number = [this](const char* name) {
      return parse_number<uint32_t>(http.query(name).value_or(""));
    };
    return {place, number("uid"), number("gid"), number("mode")};
  }
};

Task<VolumeRequest> open_volume(http::Exchange& exchange, const Services& services, VolumeId id) {
  const std::string path = cat(exchange.query("path").value_or("/"));
  check_guest_path("path", path);
  for (bool is_last_try = false;; is_last_try = true) {
    const auto found = co_await services.volumes.find(id);
    if (!found) throw Error(Code::not_found, "there is no volume ", id);
    const OrgId& org = found->volume.org_id;
    if (!found->users.empty()) {
      const VolumeUser& user = found->users[0];
      const std::optional<Sandbox> holder = co_await services.sandboxes.find(user.sandbox_id);
      if (is_last_try || holder.value().state != SandboxState::deleting)
        co_return VolumeRequest{
            exchange,
            services,
            {org, user.sandbox_id},
            user.path,
            {"", cat(user.path, (fs::path{"/"} / path).lexically_normal()), true}};
      co_await run_operation(services, *holder, OperationKind::delete_sandbox);
    }
    SandboxSpec spec{.template_ref = "seed",
                     .metadata = {{kHelperMetadataKey, to_json(id)}},
                     .idle_policy = IdlePolicy::of_timeout(30s, IdleAction::remove),
                     .volume_mounts = std::vector<VolumeMount>{{id, "/volume"}}};
    try {
      const Operation made =
          co_await services.sandboxes.create(org, unique_request_key(), std::move(spec));
      co_await await_success(services, made);
    } catch (const Error& error) {
      // A conflict means that another request attached the volume first, so look again.
      if (error.code() != Code::conflict || is_last_try) throw;
    }
  }
}

Task<> get_entry(const VolumeRequest& request) { return request.reply_entry(200); }

Task<> change_entry(const VolumeRequest& request) {
  const json::value body = co_await read_json(request.http);
  const auto number = [&](const char* name) {
    return Field{body}[name] ? std::optional{static_cast<uint32_t>(Field{body}[name].as<int64_t>())}
                             : std::nullopt;
  };
  const protocol::SetOwnership change{request.place, number("uid"), number("gid"), number("mode")};
  co_await request.services.files.change(request.target, change);
  co_await request.reply_entry(200);
}

Task<> remove_entry(const VolumeRequest& request) {
  if (request.place.path == request.root + '/') throw invalid_field("path", "is the volume itself");
  const protocol::Stat wanted{request.place};
  co_await request.services.files.stat(request.target, wanted);
  const protocol::Remove removal{request.place, true};
  co_await request.services.files.change(request.target, removal);
  co_await request.http.respond({204});
}

Task<> list_entries(const VolumeRequest& request) {
  const protocol::List wanted{
      request.place,
      std::max(parse_number<uint32_t>(request.http.query("depth").value_or("")).value_or(1), 1U)};
  json::array entries;
  const auto listing = co_await request.services.files.list(request.target, wanted);
  for (const protocol::FileEntry& entry : listing.entries) entries.push_back(request.view(entry));
  co_await request.http.respond(http::json_response(200, entries));
}

Task<> add_folder(const VolumeRequest& request) {
  co_await request.refuse_if_exists();
  const protocol::MakeFolder wanted{request.place, request.is_forced()};
  co_await request.services.files.change(request.target, wanted);
  co_await request.services.files.change(request.target, request.ownership_in_query());
  co_await request.reply_entry(201);
}

Task<> get_content(const VolumeRequest& request) {
  return send_file(request.http, request.services, request.target, request.place);
}

Task<> put_content(const VolumeRequest& request) {
  co_await request.refuse_if_exists();
  const protocol::WriteFile wanted{.place = request.place, .make_parents = request.is_forced()};
  co_await request.services.files.write(request.target, wanted,
                                        [&request] { return request.http.read_some(); });
  co_await request.services.files.change(request.target, request.ownership_in_query());
  co_await request.reply_entry(201);
}

// Throws if the path goes through a symlink that leads out of the volume. A volume's token must not
// give access to the other files of the sandbox that has the volume attached.
Task<> refuse_symlink_escape(const VolumeRequest& request, bool follows_last) {
  const std::string& whole = request.place.path;
  for (size_t end = request.root.size(); end + 1 < whole.size();) {
    end = std::min(whole.find('/', end + 1), whole.size());
    if (end == whole.size() && !follows_last) break;
    protocol::UserPath step = request.place;
    step.path.resize(end);
    const auto entry = co_await stat_if_exists(request.services, request.target, step);
    if (!entry) break;
    if (entry->link_target && !(entry->real_path + '/').starts_with(request.root + '/'))
      throw invalid_field("path", "goes through a link that leads out of the volume");
  }
}

Task<> handle_volume_request(http::Exchange& exchange, const Services& services, VolumeId id,
                             Task<> (*handle)(const VolumeRequest&)) {
  const VolumeRequest request = co_await open_volume(exchange, services, id);
  co_await refuse_symlink_escape(request, handle != get_entry && handle != remove_entry);
  co_await handle(request);
}

Task<> serve_content(http::Exchange& exchange, const Services& services,
                     Task<> (*handle)(const VolumeRequest&)) {
  const VolumeId id = VolumeId::parse(exchange.parameter("volume"));
  SignedTokens::Check check{
      TokenPurpose::volume, id.str(), SignedTokens::equal_to(bearer_token(exchange)),
      Error(Code::unauthorized, "this is not the volume's token, or its key has been revoked")};
  co_await services.tokens.guard(std::move(check),
                                 handle_volume_request(exchange, services, id, handle));
}

}  // namespace

Task<> add_volume_mounts(const ApiCall& call, Field mounts, SandboxSpec& spec) {
  for (const Field& mount : mounts.items_if_any()) {
    mount.reject_unknown_keys({"name", "path"});
    const auto name = mount["name"].as<std::string>();
    const auto path = mount["path"].as<std::string>();
    Volume volume;
    try {
      volume = co_await release_from_helper(call, name);
    } catch (const Error& error) {
      if (error.code() != Code::not_found) throw;
      throw invalid_field(mount["name"].path(), "names no volume");
    }
    if (!spec.volume_mounts) spec.volume_mounts.emplace();
    spec.volume_mounts->push_back({volume.id, path});
    spec.e2b.value().volume_names[path] = name;
  }
}

void add_volume_routes(Routes& routes) {
  routes.add("GET", "/volumes", list_all_volumes);
  routes.add("POST", "/volumes", add_volume);
  routes.add("GET", "/volumes/{volume}", [](ApiCall& call) {
    return reply_with_token(call, 200, call.http.parameter("volume"));
  });
  routes.add("DELETE", "/volumes/{volume}", remove_volume);
  const auto add = [&](const char* method, const char* kind,
                       Task<> (*handle)(const VolumeRequest&)) {
    routes.add_without_account(AuthMethod::signature, method, cat("/volumecontent/{volume}/", kind),
                               [handle](http::Exchange& exchange, const Services& services) {
                                 return serve_content(exchange, services, handle);
                               });
  };
  add("GET", "path", get_entry);
  add("PATCH", "path", change_entry);
  add("DELETE", "path", remove_entry);
  add("GET", "dir", list_entries);
  add("POST", "dir", add_folder);
  add("GET", "file", get_content);
  add("PUT", "file", put_content);
}

}  // namespace space::api::e2b
