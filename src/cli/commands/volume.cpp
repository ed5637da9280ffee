#include <vector>

#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/images.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {

namespace {

std::string volume_path(std::string_view volume) {
  return "/volumes/" + http::percent_encode(volume);
}

}  // namespace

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

Task<int> volume_create(ClientOptions client, std::string name, int64_t size_gib) {
  ApiClient api{client};
  ApiClient::Request request{"POST", "/volumes",
                             json::object{{"name", name}, {"size_gib", size_gib}}};
  const json::value operation = co_await api.call(std::move(request));
  print(text_at(operation, "target_id"));
  co_return 0;
}

Task<int> volume_list(ClientOptions client, Format format) {
  ApiClient api{client};
  json::array volumes;
  for (json::value after = ""; !after.is_null();) {
    ApiClient::Request request{"GET", cat("/volumes?after=", after.as_string())};
    const json::value page = co_await api.call(std::move(request));
    for (const json::value& volume : page.at("volumes").as_array()) volumes.push_back(volume);
    after = page.at("next_after");
  }
  co_return show(volumes, format,
                 {{"ID", "volume_id"},
                  {"NAME", "name"},
                  {"GIB", "size_gib"},
                  {"STATE", "state"},
                  {"ACCESS", "permissions"},
                  {"SANDBOX", "sandbox_id"}});
}

Task<int> volume_delete(ClientOptions client, std::vector<std::string> volumes) {
  ApiClient api{client};
  for (const std::string& volume : volumes) {
    ApiClient::Request request{"DELETE", volume_path(volume)};
    co_await api.call(std::move(request));
  }
  co_return 0;
}

}  // namespace space::cli
