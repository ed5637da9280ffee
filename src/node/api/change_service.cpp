#include "node/api/change_service.hpp"

#include "base/crypto.hpp"
#include "node/changes/patch.hpp"

namespace space::node {
namespace {

using guest_client::FileChange;

Task<> survey_version(Task<> opening, FolderVersion& version, std::string path) {
  co_await std::move(opening);
  version.survey = co_await version.files.survey(std::move(path));
}

Task<> list_changes(FolderVersions& versions, std::vector<FileChange> changes, Comparison& list) {
  changes = co_await without_touched(versions, std::move(changes));
  for (const auto& [difference, entry] : changes) {
    if (++list.total <= Comparison::kMaxFiles)
      list.files.push_back({entry.path, difference, entry.mode, entry.size});
  }
}

}  // namespace

void ChangeService::add_calls(rpc::Table& table) {
  table.add_all<CompareFiles, MakePatch>(
      [this](auto request) { return serve(std::move(request)); });
}

Task<Comparison> ChangeService::serve(CompareFiles request) {
  Comparison comparison;
  co_await compare(request, [&](FolderVersions& versions, std::vector<FileChange> changes) {
    return list_changes(versions, std::move(changes), comparison);
  });
  co_return comparison;
}

Task<Patch> ChangeService::serve(MakePatch request) {
  std::optional<std::string> text;
  co_await compare(request.files, [&](FolderVersions& versions, std::vector<FileChange> changes) {
    return store_result(
        make_patch(versions, request.files.path, std::move(changes), core_.objects.scratch()),
        text);
  });
  Patch patch;
  co_await offload([&] { append_base64(patch.base64, text.value()); });
  co_return patch;
}

Task<> ChangeService::compare(const CompareFiles& request, Work work) {
  const Semaphore::Permit turn =
      co_await with_deadline(5min, "waiting for other comparisons", comparisons_.acquire());
  FolderVersions versions{{{core_, runtime_}}, {{core_, runtime_}}};
  // The deadline keeps an agent that answers slowly on purpose from holding the turn.
  co_await finally(
      with_deadline(10min, "comparing the files", open_and_compare(request, versions, work)),
      finally(versions.before.files.close(), versions.after.files.close()));
}

Task<> ChangeService::open_template(const CompareFiles& request, FolderVersions& versions) {
  GuestFiles& files = versions.before.files;
  co_await files.open_template_of(versions.after.files, request.id);
  // Otherwise the files with which the sandbox trusts the gateway would look like its own work.
  const protocol::SetTrust trust{.intercepts = true};
  if (request.is_intercepted) co_await trust_.tell(files.guest(), trust);
}

Task<> ChangeService::open_and_compare(const CompareFiles& request, FolderVersions& versions,
                                       const Work& work) {
  FolderVersion& before = versions.before;
  FolderVersion& after = versions.after;
  Task<> opening = request.after ? after.files.open_snapshot(snapshots_, *request.after)
                                 : after.files.open_sandbox(request.id);
  Task<> surveying = survey_version(std::move(opening), after, request.path);
  if (request.before) {
    co_await both(std::move(surveying),
                  survey_version(before.files.open_snapshot(snapshots_, *request.before), before,
                                 request.path));
  } else {
    co_await std::move(surveying);
    co_await survey_version(open_template(request, versions), before, request.path);
  }
  if (before.survey.empty() && after.survey.empty())
    throw Error(Code::not_found, quote(request.path), " is neither in the sandbox nor in the ",
                request.before ? "snapshot" : "template")
        .with("resource", "path");
  std::vector<FileChange> changes = co_await offload(
      [&] { return guest_client::compare(before.survey, request.then, after.survey); });
  co_await work(versions, std::move(changes));
}

}  // namespace space::node
