#include "control/builds.hpp"

#include <algorithm>
#include <span>

#include "base/defer.hpp"

namespace space::control {

using store::Records;

namespace {

void check_request(const BuildRequest& request) {
  if (!request.stages.empty()) Templates::check_own_name(request.template_name);
  check_count("publish_tags", request.tags.size(), 64, "entries");
  std::ranges::for_each(request.tags, check_tag);
  check_text("description", request.description.value_or(""), 4096);
  validate(request.builder);
  validate(request.resources);
  check_count("stages", request.stages.size(), 64, "entries");
  for (const Stage& stage : request.stages) {
    check_count("steps", stage.instructions.size(), 500, "entries");
    for (const Instruction& instruction : stage.instructions) validate(instruction.apps);
  }
}

std::vector<LogLine> part_of(const std::vector<LogLine>& log, size_t offset, size_t limit) {
  const auto rest = std::span{log}.subspan(std::min(offset, log.size()));
  return {rest.begin(), rest.begin() + static_cast<ptrdiff_t>(std::min(limit, rest.size()))};
}

}  // namespace

Task<> Builds::start() {
  co_await parts_.store.write([](Records& records) {
    for (Build build : records.unfinished_builds()) {
      build.state = BuildState::failed;
      build.error =
          "the server stopped during the build: start it again, and it goes on from its last "
          "cached step";
      build.updated_at = now();
      records.save(build);
    }
  });
  // A tool that the last server left may still be writing there.
  std::error_code busy;
  co_await offload(
      [&] { fs::remove_all(parts_.shop.worker.settings().data_dir / "builds", busy); });
  tasks_.spawn("collecting uploads", chore_.run("collecting uploads", [this] {
    return offload([this] { parts_.uploads.collect(); });
  }));
}

Task<Build> Builds::submit(OrgId org, BuildRequest request, std::optional<RequestKey> key,
                           json::value fingerprint) {
  constexpr ptrdiff_t kMostWaiting = 1000;
  check_request(request);
  if (std::ranges::count_if(jobs_, [&](const auto& job) { return job.second->org == org; }) >=
      kMostWaiting)
    throw Error(Code::no_capacity, kMostWaiting,
                " of the organisation's builds are already waiting their turn");
  const Build build = co_await parts_.store.write([&](Records& records) {
    const auto make = [&] {
      parts_.egress.admit(records, org, request.network_policy);
      records.save(Build{.id = request.id,
                         .org_id = org,
                         .template_name = request.template_name,
                         .created_at = now(),
                         .updated_at = now()});
      return request.id.str();
    };
    return store::referenced(records.build(
        org, BuildId::parse(key ? once(records, org, *key, fingerprint, make) : make())));
  });
  if (build.id == request.id)
    tasks_.spawn("build " + build.id.str(), run(jobs_[build.id] = std::make_shared<BuildJob>(
                                                    parts_, build, std::move(request))));
  co_return build;
}

Task<> Builds::run(std::shared_ptr<BuildJob> job) {
  const Defer done{[&] {
    jobs_.erase(job->build().id);
    parts_.templates.tidy();
  }};
  co_await job->run(turns_);
}

std::shared_ptr<BuildJob> Builds::job_of(const OrgId& org, const BuildId& id) const {
  const auto found = jobs_.find(id);
  return found != jobs_.end() && found->second->org == org ? found->second : nullptr;
}

Task<Builds::Progress> Builds::follow(OrgId org, BuildId id, size_t offset, size_t limit,
                                      Duration patience) {
  if (const std::shared_ptr<BuildJob> job = job_of(org, id)) {
    if (patience > 0s)
      co_await finishes_within(patience, job->changed().until([&] {
        return job->build().has_ended() || job->log().size() > offset;
      }));
    co_return Progress{job->build(), part_of(job->log(), offset, limit)};
  }
  co_return co_await parts_.store.read([&](Records& records) {
    const std::optional<Build> build = records.build(org, id);
    if (!build) throw Error(Code::not_found, "there is no build ", id);
    return Progress{
        *build, limit == 0 ? std::vector<LogLine>{} : part_of(records.log_of(id), offset, limit)};
  });
}

Task<std::vector<Build>> Builds::list(OrgId org, std::string template_name, store::Position after,
                                      size_t limit) {
  std::vector<Build> builds = co_await parts_.store.read(
      [&](Records& records) { return records.builds_of(org, template_name, after, limit); });
  for (Build& build : builds) {
    if (const auto job = job_of(org, build.id)) build = job->build();
  }
  co_return builds;
}

Task<Build> Builds::cancel(OrgId org, BuildId id) {
  if (const auto job = job_of(org, id)) job->cancel();
  const Progress progress = co_await follow(org, id, SIZE_MAX, 0, 5min);
  co_return progress.build;
}

}  // namespace space::control
