#include "node/api/storage_service.hpp"

#include <set>
#include <vector>

namespace space::node {

namespace {

template <class Item>
Task<std::set<Item>> as_set(Task<std::vector<Item>> list) {
  const std::vector<Item> items = co_await std::move(list);
  co_return std::set<Item>{items.begin(), items.end()};
}

}  // namespace

void StorageService::add_calls(rpc::Table& table) {
  table.add_all<ProvideVolume, StoreVolume, DropVolume, ProvideSystemImage, Collect>(
      [this](auto request) { return serve(std::move(request)); });
}

Task<runtime::Drive> StorageService::serve(ProvideVolume request) {
  co_return co_await deps_.volumes.provide(request.volume, request.mount);
}

Task<bool> StorageService::serve(StoreVolume request) {
  if (!deps_.volumes.has_archive()) co_return false;
  co_return co_await deps_.volumes.store(
      request.volume, [&] { return deps_.control_plane.ask(IsAtRest{request.volume}); });
}

Task<> StorageService::serve(DropVolume request) { co_await deps_.volumes.drop(request.id); }

Task<Release> StorageService::serve(ProvideSystemImage request) {
  Release named{.template_name = request.name};
  co_return co_await deps_.system.find_local_release(std::move(named));
}

Task<bool> StorageService::serve(Collect request) {
  if (request.kind == Garbage::images) {
    co_await collect_images(request.in_archive_too);
  } else if (request.kind == Garbage::volumes) {
    co_await deps_.volumes.collect([this] { return deps_.control_plane.ask(WantedVolumes{}); },
                                   request.in_archive_too);
    co_await backfill_volumes(request.node);
  } else {
    const auto wanted = [this] { return as_set(deps_.control_plane.ask(WantedSnapshots{})); };
    co_await deps_.snapshots.collect_on_node(wanted);
    if (request.in_archive_too) co_return co_await deps_.snapshots.collect_in_archive(wanted);
  }
  co_return true;
}

Task<> StorageService::backfill_volumes(Location node) {
  if (!deps_.volumes.has_archive()) co_return;
  std::vector<Volume> volumes = co_await deps_.control_plane.ask(WantedVolumes{});
  // A volume that has moved to another node may have left an outdated file here.
  std::erase_if(volumes,
                [&](const Volume& volume) { return volume.node_id && volume.node_id != node; });
  volumes = co_await deps_.volumes.to_store_again(std::move(volumes));
  for (const Volume& volume : volumes) {
    const StoreVolume request{volume};
    co_await serve(request);
  }
}

Task<> StorageService::collect_images(bool in_archive_too) {
  const auto wanted = [&] { return as_set(deps_.control_plane.ask(WantedImages{in_archive_too})); };
  const std::set<std::string> digests = co_await wanted();
  co_await offload([&] { deps_.bases.drop_orphans(digests); });
  co_await deps_.library.collect(wanted, in_archive_too);
  co_await offload([this] { deps_.runtime.drop_removed_images(); });
}

}  // namespace space::node
