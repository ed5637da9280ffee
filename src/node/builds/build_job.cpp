#include "node/builds/build_job.hpp"

#include <algorithm>
#include <utility>

#include "base/crypto.hpp"
#include "base/fault.hpp"
#include "base/free_space.hpp"
#include "base/log.hpp"
#include "model/network_policy.hpp"
#include "node/builds/import.hpp"
#include "node/builds/plan.hpp"

namespace space::node {

namespace {

constexpr Duration kBuildTimeout = 2h;
// How long to retry reporting a build's result while the control plane is unreachable.
constexpr Duration kFinalReportTimeout = 10min;
constexpr size_t kMaxLogLineLength = 4096;
constexpr size_t kMaxLogBytes = 4 * kMiB;

App main_app(const ImageConfig& config) {
  App app{.name = "main", .command = config.entrypoint, .startup_policy = "required"};
  app.command.insert(app.command.end(), config.cmd.begin(), config.cmd.end());
  if (app.command.empty())
    throw invalid_field("start", "needs an image with an ENTRYPOINT or a CMD");
  if (const std::optional<HealthCheck>& check = config.health_check) {
    app.readiness = {"exec", check->command};
    app.startup_timeout_secs = check->startup_timeout_secs();
  }
  return app;
}

Build ending_of(Build build, const std::optional<Release>& made,
                const std::optional<Error>& error) {
  build.state = error ? BuildState::failed : BuildState::succeeded;
  build.updated_at = now();
  if (error) build.error = error->what();
  if (!error) build.digest = made.value().digest;
  return build;
}

// Throws once the disk is nearly full. The programs that a build runs do not check for free space,
// so the build has to be ended for them.
Task<> fail_when_disk_is_full(fs::path data_dir) {
  for (;;) {
    require_free_space(data_dir);
    co_await sleep_for(25ms);
  }
}

}  // namespace

BuildJob::BuildJob(const BuildParts& parts, StartBuild request)
    : parts_(parts),
      build_(std::move(request.build)),
      request_(std::move(request.request)),
      registries_(std::move(request.registries)) {
  org = build_.org_id;
  build_id = build_.id;
  size =
      request_.builder
          .or_else({.vcpu = 2, .memory_mib = 2048, .disk_mib = parts.build_env.limits.mib + 1024})
          .size();
  scratch = parts.build_env.core.objects.scratch() / build_.id.str();
  if (const auto archive = imported_archive()) archive_claim_ = parts.uploads.claim(org, *archive);
}

std::optional<std::string> BuildJob::imported_archive() const {
  if (request_.stages.empty()) return std::nullopt;
  const BaseImage& base = request_.stages[0].base;
  if (base.kind != BaseImage::Kind::image || base.name.starts_with("docker://"))
    return std::nullopt;
  return base.name.substr(base.name.find(':') + 1);
}

void BuildJob::cancel() {
  is_cancelled_ = true;
  changed_.notify_all();
}

Task<> BuildJob::until_cancelled() {
  co_await changed_.until([this] { return is_cancelled_; });
  throw Cancelled{Build::kCancelled};
}

Task<> BuildJob::run(Semaphore& turns) {
  std::optional<Release> made;
  std::optional<Error> error;
  try {
    co_await race(work(turns, made), until_cancelled());
  } catch (...) {
    error = Error::from();
    // The server is shutting down. The next server records the build's end.
    if (error->code() == Code::cancelled && !is_cancelled_) throw;
  }
  fault_point("build.made");
  co_await finally(record(made, error), offload([this] { fs::remove_all(scratch); }));
  archive_claim_.reset();
  if (const auto archive = imported_archive(); archive && build_.state == BuildState::succeeded)
    co_await parts_.uploads.discard(org, *archive);
}

Task<> BuildJob::work(Semaphore& turns, std::optional<Release>& made) {
  const Semaphore::Permit turn = co_await turns.acquire();
  build_.state = BuildState::running;
  changed_.notify_all();
  make_folder(scratch, 0700);
  co_await race(store_result(with_deadline(kBuildTimeout, "the build", make()), made),
                fail_when_disk_is_full(scratch));
}

Task<Release> BuildJob::make() {
  std::vector<Stage>& stages = request_.stages;
  if (stages.empty())
    co_return co_await parts_.system.build(request_.template_name, request_.force,
                                           [this](std::string_view output) { show(output); });
  for (const auto& [id, value] : request_.secrets) secrets[id] = from_base64(value).value();
  for (Stage& stage : stages) {
    for (Instruction& instruction : stage.instructions) {
      instruction.force |= request_.force;
      if (instruction.content) instruction.content = from_base64(*instruction.content).value();
      if (!instruction.upload.empty()) co_await parts_.uploads.fetch(org, instruction.upload);
    }
  }
  const auto stage_plan = co_await plan(parts_.build_env, *this, stages);
  Release release = co_await execute_plan(parts_.build_env, *this, *stage_plan);
  begin_step(-1);
  release.template_name = request_.template_name;
  ImageConfig& config = release.config;
  config.resources = request_.resources.or_else(config.resources);
  if (request_.start) {
    App main = main_app(config);
    std::erase_if(config.apps, [&](const App& inherited) { return inherited.name == main.name; });
    config.apps.push_back(std::move(main));
  }
  if (stages.size() == 1 && stages[0].instructions.empty() &&
      stages[0].base.kind == BaseImage::Kind::image && config.apps.empty() &&
      to_json(config.resources) == json::object{})
    release.source = stage_plan->base->source;
  validate(config.apps);
  release.compute_digest();
  co_await parts_.build_env.images.upload_for(build_id, release);
  if (config.apps.empty()) co_return release;
  log_line("starting its apps");
  const ImageLease loan = co_await parts_.build_env.images.lease(release);
  BootRequest pristine{.size = config.resources.size(), .image = loan.image};
  co_await parts_.bases.prepare(parts_.build_env.runtime, std::move(pristine));
  co_return release;
}

Task<> BuildJob::record(const std::optional<Release>& made, const std::optional<Error>& error) {
  end_line();
  EndBuild end{ending_of(build_, made, error), log_, error ? std::nullopt : made, request_.tags,
               request_.description};
  const Time give_up = now() + kFinalReportTimeout;
  for (;;) {
    try {
      co_await parts_.control_plane.ask(end);
      break;
    } catch (const Error& failure) {
      const bool is_refused =
          failure.code() == Code::quota_exceeded || failure.code() == Code::conflict;
      if (is_refused && end.release) {
        end = {ending_of(build_, {}, failure), log_};
      } else if (failure.code() != Code::unavailable || now() > give_up) {
        throw;
      }
    }
    co_await sleep_for(1s);
  }
  build_ = end.build;
  holds.clear();
  changed_.notify_all();
  log::info("build ", build_.id, " of ", build_.template_name, ' ', name_of(build_.state));
}

Task<Release> BuildJob::borrow_for_build(Release release) {
  release = co_await parts_.system.find_local_release(std::move(release));
  const ImageLease loan = co_await parts_.build_env.images.lease(release);
  holds.push_back(loan.file);
  co_return release;
}

Task<std::optional<Release>> BuildJob::find_made(std::string key) {
  const auto made =
      co_await parts_.control_plane.ask(FindRelease{build_.id, ReleaseBy::made_key, key});
  if (!made || request_.force) co_return std::nullopt;
  co_return co_await borrow_for_build(*made);
}

Task<Release> BuildJob::find_base(BaseImage base) {
  if (base.kind == BaseImage::Kind::release) {
    const auto found =
        co_await parts_.control_plane.ask(FindRelease{build_.id, ReleaseBy::reference, base.name});
    co_return co_await borrow_for_build(found.value());
  }
  std::string source = base.name;
  std::optional<RegistryLogin> login;
  if (source.starts_with("docker://")) {
    // An import uses the host's network, where a registry's name could resolve to a private
    // address. That is why the operator can restrict the registries.
    const std::string registry = registry_of(source);
    if (registries_ && std::ranges::count(*registries_, registry) == 0)
      throw Error(Code::forbidden, "the operator has not listed ", quote(registry),
                  " in --registries");
    login = login_for(registry);
    const auto known =
        co_await parts_.control_plane.ask(FindRelease{build_.id, ReleaseBy::source, source});
    if (known && !request_.pull && !request_.force) co_return co_await borrow_for_build(*known);
    log_line("fetching ", source);
  } else {
    const std::string archive = imported_archive().value();
    co_await parts_.uploads.fetch(org, archive);
    // The upload is discarded after its first import, whose release then stands in for it.
    if (!parts_.uploads.find(org, archive)) {
      const auto known =
          co_await parts_.control_plane.ask(FindRelease{build_.id, ReleaseBy::source, source});
      if (known) co_return co_await borrow_for_build(*known);
    }
    source = cat(source.substr(0, source.find(':') + 1), upload(archive));
  }
  const auto cache = request_.force ? ImageStore::Cache::replace : ImageStore::Cache::use;
  Release imported = co_await import_image(parts_.build_env, *this, source, login, cache);
  imported.template_name.clear();
  imported.source = base.name;
  // Record the import now, so that it need not be fetched again if a later step fails. A build that
  // only imports publishes the release at its end anyway.
  if (request_.stages.size() > 1 || !request_.stages[0].instructions.empty() || request_.start)
    co_await parts_.control_plane.ask(RememberRelease{build_.id, imported});
  co_return imported;
}

std::optional<RegistryLogin> BuildJob::login_for(const std::string& registry) {
  if (request_.login && request_.login->registry.empty()) request_.login->registry = registry;
  if (request_.login && to_lower(request_.login->registry) == registry) return request_.login;
  for (const RegistryLogin& login : request_.logins) {
    if (to_lower(login.registry) == registry) return login;
  }
  return std::nullopt;
}

fs::path BuildJob::upload(const std::string& name) const {
  if (name.empty()) throw Error(Code::invalid_argument, "the build has no context to copy from");
  if (auto file = parts_.uploads.find(org, name)) return *file;
  throw Error(Code::not_found, "nothing has been uploaded as ", name);
}

Task<> BuildJob::with_network(SandboxId id, Network network, Task<> work) {
  const json::value open = NetworkPolicy{.allows_by_default = true}.document();
  const json::value policy = network == Network::none ? NetworkPolicy{}.document()
                                                      : request_.network_policy.value_or(open);
  parts_.network.register_build_guest(id, {build_.id, policy});
  co_await finally(std::move(work), parts_.network.forget(id));
}

void BuildJob::show(std::string_view output) {
  for (const char c : output) {
    if (c == '\n' || c == '\r' || line_.size() == kMaxLogLineLength) end_line();
    if (c != '\n' && c != '\r') line_ += c;
  }
  changed_.notify_all();
}

void BuildJob::end_line() {
  constexpr size_t kLineCost = 64;
  std::string text = std::exchange(line_, {});
  if (text.empty() || log_bytes_ > kMaxLogBytes) return;
  log_bytes_ += text.size() + kLineCost;
  log_.push_back({now(), build_.step,
                  log_bytes_ > kMaxLogBytes ? "the log has reached 4 MiB, and the rest is left out"
                                            : std::move(text)});
}

}  // namespace space::node
