#include "node/storage/gc/eviction.hpp"

#include <sys/stat.h>

#include "node/storage/extents.hpp"

namespace space::node {
namespace {

// Calls visit(file, info) for each regular file of the object that still exists.
template <class Visit>
void for_each_file(const Inventory::Object& object, const Visit& visit) {
  for (const fs::path& path : object.files) {
    std::error_code is_no_folder;
    std::vector<fs::path> files{fs::directory_iterator{path, is_no_folder}, {}};
    if (is_no_folder) files = {path};
    for (const fs::path& file : files) {
      if (struct stat info{}; ::stat(file.c_str(), &info) == 0 && S_ISREG(info.st_mode))
        visit(file, info);
    }
  }
}

// Returns the most that the objects can take, which is quick to find out.
int64_t unshared_bytes(const Inventory& inventory, const std::vector<ObjectId>& ids) {
  int64_t bytes = 0;
  for (const ObjectId& id : ids) {
    for_each_file(inventory.objects.at(id),
                  [&](const fs::path&, const struct stat& info) { bytes += info.st_blocks * 512; });
  }
  return bytes;
}

// Returns the space that deleting the object would free, if all that `counter` has seen stays.
int64_t count_object(SpaceCounter& counter, const Inventory::Object& object) {
  int64_t bytes = 0;
  for_each_file(object, [&](const fs::path& path, const struct stat& info) {
    const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    const int64_t added = file ? counter.add(file) : 0;
    if (info.st_nlink == 1) bytes += added;
  });
  return bytes;
}

}  // namespace

std::vector<ObjectId> choose_evictions(const Inventory& inventory, const CollectionPlan& plan,
                                       const CacheLimits& limits, int64_t shortfall) {
  if (shortfall <= 0 && unshared_bytes(inventory, plan.copies) <= limits.copies_bytes &&
      unshared_bytes(inventory, plan.build_cache) <= limits.build_cache_bytes)
    return {};
  SpaceCounter counter;
  for (const ObjectId& id : plan.kept) {
    if (id.kind == ObjectKind::images || id.kind == ObjectKind::snapshots)
      count_object(counter, inventory.objects.at(id));
  }

  // Shared blocks are charged to the object that would be evicted last.
  std::vector<ObjectId> evicted;
  std::vector<std::pair<ObjectId, int64_t>> within_limits;
  const auto fit = [&](const std::vector<ObjectId>& cache, int64_t room) {
    for (const ObjectId& id : cache) {
      const int64_t bytes = count_object(counter, inventory.objects.at(id));
      room -= bytes;
      if (room >= 0) {
        within_limits.emplace_back(id, bytes);
      } else {
        evicted.push_back(id);
        shortfall -= bytes;
      }
    }
  };
  fit(plan.copies, limits.copies_bytes);
  fit(plan.build_cache, limits.build_cache_bytes);
  for (; shortfall > 0 && !within_limits.empty(); within_limits.pop_back()) {
    evicted.push_back(within_limits.back().first);
    shortfall -= within_limits.back().second;
  }
  return evicted;
}

}  // namespace space::node
