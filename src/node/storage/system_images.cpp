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
  Progress progress;
  while (!progress.release) progress = co_await provide(release.template_name, progress.step);
  co_return std::move(*progress.release);
}

Task<SystemImages::Progress> SystemImages::provide(std::string name, std::string known_step) {
  if (auto own = co_await find(name)) co_return Progress{std::move(own)};
  if (!system_template_name(name))
    throw Error(Code::not_found, "this node has no system template ", quote(name));
  // A caller that has seen a step is following a build, and must learn that it has failed. Any
  // other caller starts a new one.
  std::shared_ptr<FirstBuild>& latest = first_builds_[name];
  if (!latest || latest->progress.release || (latest->failure && known_step.empty())) {
    latest = std::make_shared<FirstBuild>();
    tasks_.spawn("building " + name, run_first_build(name, latest));
  }
  const std::shared_ptr<FirstBuild> first = latest;
  co_await first->changed.until([&] {
    return first->failure || first->progress.release || first->progress.step != known_step;
  });
  if (first->failure) throw Error{*first->failure};
  co_return first->progress;
}

Task<> SystemImages::run_first_build(std::string name, std::shared_ptr<FirstBuild> first) {
  // A recipe announces each of its steps on a line of its own.
  const Show note_step = [&, prefix = cat("==> ", name, ": ")](std::string_view output) {
    for (const std::string_view line : split(output, '\n')) {
      if (line.starts_with(prefix)) first->progress.step = line.substr(prefix.size());
    }
    first->changed.notify_all();
  };
  try {
    first->progress.release = co_await build(name, false, note_step);
  } catch (...) {
    first->failure = Error::from();
  }
  first->changed.notify_all();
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
