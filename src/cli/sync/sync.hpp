// Carries the changes of one folder to another. Each file is compared three ways: at the source, at
// the destination, and as it was when the two last agreed.
#pragma once

#include "cli/sync/folder.hpp"
#include "cli/sync/state.hpp"

namespace space::cli::sync {

// `overwritten` means that a change at the destination was given up, and `conflict` that it was
// kept. `skipped` is for a name that the API cannot carry.
BOOST_DEFINE_FIXED_ENUM_CLASS(Outcome, uint8_t, created, updated, removed, overwritten, conflict,
                              skipped)

using Report = std::map<std::string, Outcome>;

struct End {
  Folder& folder;
  std::string SyncedFile::* stamp;  // Where this end's stamps are remembered.
};

enum class OnConflict : uint8_t { skip, overwrite };

// Updates `synced` and `report` as it goes, so both are true even if it fails.
Task<> carry_changes(End source, End destination, OnConflict on_conflict, SyncedFiles& synced,
                     Report& report);

}  // namespace space::cli::sync
