#include "cli/client/sandbox_request.hpp"

#include "cli/client/builds.hpp"
#include "cli/client/network_policy.hpp"
#include "model/sandbox.hpp"

namespace space::cli {
namespace {

// Returns the API's `volume_mounts` for values of --volume, which have the form VOLUME:PATH[:ro].
Task<json::array> volume_mounts(ApiClient& api, std::vector<std::string> flags) {
  json::array mounts;
  for (const std::string& flag : flags) {
    const auto parts = split(flag, ':');
    const std::string access = parts.size() == 3 ? to_lower(parts[2]) : "rw";
    if (parts.size() < 2 || parts.size() > 3 || flag[0] == '/' || flag[0] == '.' ||
        (access != "ro" && access != "rw"))
      throw Error(
          Code::invalid_argument,
          "--volume takes VOLUME:PATH or VOLUME:PATH:ro, and no folder of this machine, so not ",
          quote(flag));
    ApiClient::Request request{"GET", volume_path(parts[0])};
    const json::value volume = co_await api.call(std::move(request));
    mounts.push_back(json::object{{"volume_id", volume.at("volume_id")},
                                  {"mount", parts[1]},
                                  {"permissions", access == "ro" ? "read_only" : "read_write"}});
  }
  co_return mounts;
}

}  // namespace

Task<json::object> sandbox_body(ApiClient& api, SandboxOptions options) {
  const json::value policy = co_await network_policy(api, options);
  const json::array mounts = co_await volume_mounts(api, options.volumes);
  if (!options.image.empty())
    options.template_ref = co_await template_for_image(api, options.image);
  json::object body{
      {"network_policy", policy},
      {"volume_mounts", mounts},
      {options.from_checkpoint.empty() ? "template" : "snapshot_id",
       options.from_checkpoint.empty() ? options.template_ref : options.from_checkpoint},
      {"metadata", parse_assignments(options.metadata, "--metadata")},
      {"env", parse_assignments(options.env)},
      {"resources", to_json(Resources{options.vcpu, options.memory_mib, options.disk_mib})}};
  for (const auto& [field, value] : {std::pair{"name", &options.name},
                                     {"idle_timeout", &options.idle_timeout},
                                     {"idle_action", &options.idle_action},
                                     {"max_lifetime", &options.max_lifetime},
                                     {"suspended_retention", &options.suspended_retention}}) {
    if (!value->empty()) body[field] = *value;
  }
  if (options.containers) body["containers"] = true;
  co_return body;
}

}  // namespace space::cli
