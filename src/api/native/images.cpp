// The route that loads a template into a sandbox's Docker daemon.
#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api::native {
namespace {

// Returns the name under which a compose file or a `docker run` would look for the release.
std::string usual_image_name(const TemplateRef& ref, const Release& release) {
  constexpr std::string_view kScheme = "docker://";
  if (release.source.starts_with(kScheme) && release.source.find('@') == std::string::npos)
    return release.source.substr(kScheme.size());
  return ref.digest.empty() ? cat(ref.name, ':', ref.tag) : ref.name;
}

Task<> load_image(ApiCall& call) {
  const dataplane::SandboxRef target = sandbox_ref_of(call);
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"template", "name"});
  const TemplateRef ref = TemplateRef::parse(request["template"].as<std::string>());
  co_await call.services.sandboxes.get(target.org, target.sandbox);
  const Release release = (co_await call.services.templates.resolve(target.org, ref)).release;
  std::string name = request["name"].value_or(usual_image_name(ref, release));
  if (name.empty() || name.size() > 512 || !is_alphanumeric_or(name, "._-/:"))
    throw invalid_field("name", quote(name), " is not a name such as python:3.13");
  if (name.find(':', name.rfind('/') + 1) == std::string::npos) name += ":latest";
  co_await call.services.guests.load_image(target, release, name);
  const json::object view{{"name", name}};
  co_await call.reply(200, view);
}

}  // namespace

void add_image_routes(Routes& routes) {
  routes.add("POST", "/sandboxes/{sandbox}/images:load", load_image,
             {"loadImage", "Load a template into the sandbox's Docker, with no network",
              "LoadImage", 200, "LoadedImage"});
}

}  // namespace space::api::native
