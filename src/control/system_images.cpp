#include "control/system_images.hpp"

#include <unistd.h>

#include "base/log.hpp"
#include "worker/tool.hpp"

namespace space::control {

std::optional<std::string> SystemImages::own_name(std::string_view name) {
  if (name == "code-interpreter-v1") return "code-runtime";
  return name == "seed" || name == "base" || name == "code-runtime"
             ? std::optional{std::string{name}}
             : std::nullopt;
}

Task<std::optional<Release>> SystemImages::find(std::string name) const {
  return offload([this, name = std::move(name)] { return find_blocking(name); });
}

std::optional<Release> SystemImages::find_blocking(const std::string& name) const {
  return worker::find_system_release(system_dir_, own_name(name).value_or(name));
}

Task<std::vector<Release>> SystemImages::list() const {
  return offload([this] { return worker::system_releases(system_dir_); });
}

Task<Release> SystemImages::build(std::string name, bool force, Show show) {
  const fs::path script = system_dir_ / "source/scripts/lib/make-system-image";
  if (!fs::exists(script))
    throw Error(Code::not_found, "there is no template ", quote(name), " in ",
                system_dir_ / "images", ": run `sudo scripts/setup --all`");
  worker::Tool tool{.argv = {script, name}};
  if (force) tool.argv.emplace_back("--force");
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    // Of our own settings it needs only this one, and others are secret.
    if (text.starts_with("SPACE_CODE_LANGUAGES=") ||
        !(text.starts_with("SPACE_") || text.starts_with("AWS_")))
      tool.env.emplace_back(text);
  }
  tool.env.push_back(cat("SPACE_SYSTEM_DIR=", system_dir_));
  const Semaphore::Permit turn = co_await turn_.acquire();
  log::info("building the system template ", name, ", which takes a few minutes");
  co_await with_deadline(2h, "building a system template",
                         worker::run(std::move(tool), std::move(show)));
  const std::optional<Release> release = co_await find(name);
  co_return release.value();
}

}  // namespace space::control
