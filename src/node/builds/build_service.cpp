#include "node/builds/build_service.hpp"

#include "base/defer.hpp"

namespace space::node {

void BuildService::add_calls(rpc::Table& table) {
  table.add_all<StartBuild, FollowBuild>(
      [this](auto request) { return serve(std::move(request)); });
}

std::vector<BuildId> BuildService::ids() const {
  std::vector<BuildId> ids;
  ids.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) ids.push_back(id);
  return ids;
}

Task<> BuildService::serve(StartBuild request) {
  const BuildId id = request.build.id;
  if (!jobs_.contains(id))
    tasks_.spawn("build " + id.str(),
                 run(jobs_[id] = std::make_shared<BuildJob>(parts_, std::move(request))));
  co_return;
}

Task<> BuildService::run(std::shared_ptr<BuildJob> job) {
  const Defer done{[&] { jobs_.erase(job->build().id); }};
  co_await job->run(turns_);
}

Task<std::optional<BuildProgress>> BuildService::serve(FollowBuild request) {
  if (!jobs_.contains(request.id)) co_return std::nullopt;
  const std::shared_ptr<BuildJob> job = jobs_.at(request.id);
  if (request.cancels) job->cancel();
  if (request.patience > 0s)
    co_await finishes_within(request.patience, job->changed().until([&] {
      return job->build().has_ended() || job->log().size() > request.offset;
    }));
  co_return BuildProgress{job->build(), log_page(job->log(), request.offset, request.limit)};
}

}  // namespace space::node
