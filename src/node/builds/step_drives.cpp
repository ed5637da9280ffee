#include "node/builds/step_drives.hpp"

#include "base/crypto.hpp"
#include "node/storage/ext4.hpp"
#include "node/storage/images.hpp"

namespace space::node {

namespace {

// Returns whether the disk can be used, after the repairs that it needs.
Task<bool> is_cache_usable(fs::path disk) {
  if (!fs::exists(disk)) co_return false;
  try {
    co_await repair_disk(disk);
  } catch (const Error&) {
    co_return false;
  }
  co_return true;
}

void replace_cache_disk(const fs::path& disk, const fs::path& draft, int64_t size_mib,
                        const std::string& label) {
  format_disk(draft, size_mib, label);
  sync_path(draft);
  fs::rename(draft, disk);
}

}  // namespace

Task<StepDrives> StepDrives::open(const BuildEnv& build_env, BuildSession& session,
                                  const BuildStep& step, std::set<std::string> to_empty) {
  const int64_t size_mib = session.size.disk_mib;
  StepDrives opened;
  // Every step takes its locks in the order of the names, so none can deadlock with another.
  for (const std::string& name : step.caches) {
    // The engine is part of the name, because the host mounts the disk for gVisor, and must never
    // mount one that a VM has written.
    const std::string object =
        sha256_hex(cat(session.org, name_of(build_env.runtime.traits().engine), name));
    const ObjectStore::Lease cache = build_env.core.objects.lease({ObjectKind::mounts, object});
    opened.caches_.push_back(cache);
    opened.locks_.push_back(co_await cache.lock());
    const fs::path disk = cache.path();
    const std::string label = name.substr(0, 16);
    const bool is_usable = co_await is_cache_usable(disk);
    if (!is_usable || to_empty.contains(name)) {
      const fs::path draft = session.scratch / new_uuid();
      co_await offload([&] { replace_cache_disk(disk, draft, size_mib, label); });
    }
    opened.drives_.push_back({disk, label, BuildStep::cache_disk_path(name)});
  }
  if (step.needs_bind_disk) {
    opened.bind_disk_ = session.scratch / new_uuid();
    co_await offload([&] { format_disk(opened.bind_disk_, size_mib, "binds"); });
    opened.drives_.push_back({opened.bind_disk_, "binds", BuildStep::bind_disk_path()});
  }
  co_return opened;
}

Task<> StepDrives::discard_binds() const {
  if (!bind_disk_.empty()) co_await offload([&] { fs::remove(bind_disk_); });
}

}  // namespace space::node
