#include "node/storage/system_images.hpp"

#include <unistd.h>

#include "base/log.hpp"
#include "node/storage/host_tool.hpp"

namespace space::node {

Task<std::optional<Release>> SystemImages::find(std::string name) const {
  return offload([this, name = std::move(name)] { return find_system_release(system_dir_, name); });
}

Task<Release> SystemImages::find_local_release(Release release) {
  if (!release.is_system()) co_return release;
  if (!release.file_digest.empty() && fs::exists(system_image_file(system_dir_, release)))
    co_return release;
  if (auto own = co_await find(release.template_name)) co_return std::move(*own);
  if (!system_template_name(release.template_name))
    throw Error(Code::not_found, "this node has no system template ", quote(release.template_name));
  co_return co_await build(release.template_name, false);
}

Task<Release> SystemImages::build(std::string name, bool force, Show show) {
  const fs::path script = system_dir_ / "source/scripts/lib/make-system-image";
  if (!fs::exists(script))
    throw Error(Code::not_found, "there is no template ", quote(name), " in ",
                system_dir_ / "images", ": run `sudo scripts/setup --all`");
  HostTool tool{.argv = {script, name}};
  if (force) tool.argv.emplace_back("--force");
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    // Of SPACE's own variables the script needs only this one. The others, and AWS's, may contain
    // secrets.
    if (text.starts_with("SPACE_CODE_LANGUAGES=") ||
        !(text.starts_with("SPACE_") || text.starts_with("AWS_")))
      tool.env.emplace_back(text);
  }
  tool.env.push_back(cat("SPACE_SYSTEM_DIR=", system_dir_));
  const Semaphore::Permit turn = co_await turn_.acquire();
  log::info("building the system template ", name, ", which takes a few minutes");
  co_await with_deadline(2h, "building a system template", run(std::move(tool), std::move(show)));
  const std::optional<Release> release = co_await find(name);
  co_return release.value();
}

}  // namespace space::node
