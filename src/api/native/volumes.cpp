#include <algorithm>
#include <optional>
#include <vector>

#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api::native {

namespace {

const char* permissions_view(bool read_only) { return read_only ? "read_only" : "read_write"; }

// There is only one type of volume, "disk". "ebs" is accepted as an alias, because existing clients
// of this API send it.
int64_t parse_volume_size(const Field& request) {
  if (const auto type = request["type"].value_or<std::string>("disk");
      type != "disk" && type != "ebs")
    throw request["type"].wrong_shape("disk");
  return request["size_gib"].as<int64_t>();
}

json::value volume_view(const control::Volumes::Listed& listed) {
  const auto& [volume, users] = listed;
  json::array sandboxes;
  for (const VolumeUser& user : users) sandboxes.emplace_back(user.sandbox_id.str());
  const bool is_free = users.empty();
  return json::object{
      {"volume_id", volume.id.str()},
      {"name", to_json(volume.name)},
      {"type", "disk"},
      {"size_gib", volume.size_gib},
      {"state", is_free ? "available" : "attached"},
      {"sandbox_id", is_free ? json::value() : sandboxes[0]},
      {"sandbox_ids", sandboxes},
      {"mount", is_free ? json::value() : json::value(users[0].path)},
      {"permissions", is_free ? json::value() : json::value(permissions_view(users[0].read_only))},
      {"in_blob_store", volume.generation > 0 && volume.stored_generation == volume.generation},
      {"retained", true},
      {"delete_requested", false},
      {"created_at", time_view(volume.created_at)}};
}

Task<> create_volume(ApiCall& call) {
  control::RequestKey key = idempotency_key(call.http, "POST /volumes");
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  const Receipt receipt = co_await call.services.volumes.create(
      call.caller.org(), std::move(key), request["name"].optional<std::string>(),
      parse_volume_size(request));
  co_await call.reply(202, receipt_view(receipt));
}

Task<> list_volumes(ApiCall& call) {
  constexpr size_t kPage = 100;
  const auto found = co_await call.services.volumes.list(
      call.caller.org(), std::string{call.http.query("after").value_or("")}, kPage + 1);
  json::array volumes;
  for (size_t i = 0; i < std::min(found.size(), kPage); ++i)
    volumes.push_back(volume_view(found[i]));
  const json::object view{
      {"volumes", volumes},
      {"next_after", found.size() > kPage ? to_json(found[kPage - 1].volume.id) : json::value()}};
  co_await call.reply(200, view);
}

Task<> get_volume(ApiCall& call) {
  const auto found =
      co_await call.services.volumes.get(call.caller.org(), call.http.parameter("volume"));
  co_await call.reply(200, volume_view(found));
}

Task<> delete_volume(ApiCall& call) {
  const Receipt receipt = co_await call.services.volumes.remove(
      call.caller.org(), idempotency_key(call.http, "DELETE /volumes/{id}"),
      call.http.parameter("volume"));
  co_await call.reply(202, receipt_view(receipt));
}

}  // namespace

std::optional<std::vector<VolumeMount>> parse_volume_mounts(const Field& field) {
  std::vector<VolumeMount> mounts;
  for (const Field& entry : field.items_if_any()) {
    const auto permissions = entry["permissions"].value_or<std::string>("read_write");
    if (permissions != "read_write" && permissions != "read_only")
      throw entry["permissions"].wrong_shape("read_write or read_only");
    VolumeMount& mount = mounts.emplace_back(VolumeMount{.path = entry["mount"].as<std::string>(),
                                                         .read_only = permissions == "read_only"});
    if (entry["volume_id"] || !entry["size_gib"]) {
      mount.volume_id = VolumeId::parse(entry["volume_id"].as<std::string>());
    } else {
      mount.new_size_gib = parse_volume_size(entry);
    }
  }
  return mounts.empty() ? std::nullopt : std::optional{std::move(mounts)};
}

json::value mounts_view(const std::vector<VolumeMount>& mounts) {
  json::array view;
  for (const VolumeMount& mount : mounts)
    view.push_back(json::object{{"volume_id", mount.volume_id.str()},
                                {"mount", mount.path},
                                {"permissions", permissions_view(mount.read_only)}});
  return view;
}

void add_volume_routes(Routes& routes) {
  routes.add("GET", "/volumes", list_volumes,
             {"unstableListVolumes", "List volumes", "after", 200, "Volumes"});
  routes.add("POST", "/volumes", create_volume,
             {"unstableCreateVolume", "Create a volume", "Idempotency-Key CreateVolume", 202,
              "Operation"});
  routes.add("GET", "/volumes/{volume}", get_volume,
             {"unstableGetVolume", "Get a volume", "", 200, "Volume"});
  routes.add("DELETE", "/volumes/{volume}", delete_volume,
             {"unstableDeleteVolume", "Delete a volume that no sandbox has", "Idempotency-Key", 202,
              "Operation"});
}

}  // namespace space::api::native
