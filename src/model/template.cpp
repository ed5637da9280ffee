#include "model/template.hpp"

#include <algorithm>
#include <span>

#include "base/crypto.hpp"

namespace space {

namespace {

constexpr int64_t kMaxStartupSecs = 600;

}  // namespace

// Docker calls a container unhealthy once `retries` checks have failed after the start period.
int64_t HealthCheck::startup_timeout_secs() const {
  const auto seconds = [](Duration time) {
    return std::clamp<int64_t>(std::chrono::ceil<std::chrono::seconds>(time).count(), 0,
                               kMaxStartupSecs);
  };
  const int64_t checks = retries > 0 ? std::min(retries, kMaxStartupSecs) : 3;
  return std::min(seconds(start_period) + checks * seconds(interval > 0s ? interval : 30s),
                  kMaxStartupSecs);
}

void validate(const std::vector<App>& apps) {
  check_count("apps", apps.size(), 16, "entries");
  check_count("apps", to_text(to_json(apps)).size(), size_t{256} * 1024, "bytes");
  for (size_t index = 0; const App& app : apps) {
    const std::string field = cat("apps[", index++, "].");
    const std::string& name = app.name;
    if (name.empty() || name.size() > 64 || name[0] < 'a' || name != to_lower(name) ||
        !is_alphanumeric_or(name, "-_"))
      throw invalid_field(
          field + "name",
          "must be 1 to 64 lower-case letters, digits, - and _, with a letter first");
    if (std::ranges::count(apps, name, &App::name) > 1)
      throw invalid_field(field + "name", "is that of another app too");
    if (app.command.empty()) throw invalid_field(field + "command", "must not be empty");
    if (!app.working_directory.empty() && app.working_directory[0] != '/')
      throw invalid_field(field + "working_directory", "must begin with /");
    if (app.readiness.type != (app.readiness.command.empty() ? "launch" : "exec"))
      throw invalid_field(field + "readiness",
                          "must have the type launch, or the type exec and a command");
    if (!app.is_required() && app.startup_policy != "best-effort")
      throw invalid_field(field + "startup_policy", "must be best-effort or required");
    check_range(field + "startup_timeout_secs", app.startup_timeout_secs, 1, kMaxStartupSecs);
    check_environment(app.env);
  }
}

std::optional<std::string> system_template_name(std::string_view name) {
  if (name == "code-interpreter-v1") return "code-runtime";
  if (std::ranges::count(kSystemTemplates, name) == 0) return std::nullopt;
  return std::string{name};
}

bool is_reserved_template_name(std::string_view name) {
  const std::optional<std::string> system = system_template_name(name);
  return system == "seed" || system == "base" || system == "code-runtime";
}

std::vector<LogLine> log_page(const std::vector<LogLine>& log, size_t offset, size_t limit) {
  const auto rest = std::span{log}.subspan(std::min(offset, log.size()));
  return {rest.begin(), rest.begin() + static_cast<ptrdiff_t>(std::min(limit, rest.size()))};
}

void Release::compute_digest() {
  digest = "sha256:" + sha256_hex(file_digest + to_text(to_json(config)));
}

std::string registry_source(std::string_view image) {
  constexpr std::string_view kScheme = "docker://";
  if (image.starts_with(kScheme)) image.remove_prefix(kScheme.size());
  if (image.empty() || image.size() > 512 || !is_alphanumeric_or(image, "._-/:@") ||
      image.find("//") != std::string::npos || !is_alphanumeric_or(image.substr(0, 1), ""))
    throw invalid_field("image", quote(image),
                        " is not a name such as python:3.13 or registry.example/team/app:v1");
  return cat(kScheme, image);
}

std::string registry_of(std::string_view source) {
  const auto parts = split(source, '/');
  const bool has_host =
      parts.size() > 2 && (parts[1].find_first_of(".:") != std::string::npos ||
                           parts[1] == "localhost" || parts[1] != to_lower(parts[1]));
  return has_host ? to_lower(parts[1]) : "docker.io";
}

std::string template_name_for(std::string_view source) {
  std::string name = to_lower(source.substr(source.rfind('/') + 1, 100));
  std::ranges::replace_if(name, [](char c) { return !is_alphanumeric_or({&c, 1}, "._"); }, '-');
  return cat(name, '-', sha256_hex(source).substr(0, 8));
}

}  // namespace space
