// Finds the files at either end of a sync. Both functions return a Listing by path, folders too.
#pragma once

#include <set>

#include "cli/sync/folder.hpp"
#include "cli/sync/state.hpp"

namespace space::cli::sync {

// Calls `work` for each of `paths`, several at a time, since most of the time goes on round trips.
Task<> for_each_path(const std::vector<std::string>& paths,
                     std::function<Task<>(std::string)> work);

// Lists what git would not ignore. A file that has been synced before counts as tracked, so it can
// come back from an end that has no repository. A name that the API cannot carry goes to `skipped`.
Task<Listing> walk_source(Folder& source, const SyncedFiles& synced,
                          std::set<std::string>& skipped);

// Lists only the folders that lead to `paths`.
Task<Listing> walk_towards(Folder& folder, const std::vector<std::string>& paths);

}  // namespace space::cli::sync
