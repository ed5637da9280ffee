#include "node/api/storage_service.hpp"

namespace space::node {

void StorageService::add_calls(rpc::Table& table) {
  table.add_all<ProvideVolume, StoreVolume, DropVolume, ProvideSystemImage, Collect>(
      [this](auto request) { return serve(std::move(request)); });
}

Task<runtime::Drive> StorageService::serve(ProvideVolume request) {
  co_return co_await deps_.volumes.provide(request.volume, request.mount);
}

Task<bool> StorageService::serve(StoreVolume request) {
  co_return co_await deps_.volumes.store(
      request.volume, [&] { return deps_.control_plane.ask(IsAtRest{request.volume}); });
}

Task<> StorageService::serve(DropVolume request) { co_await deps_.volumes.drop(request.id); }

Task<SystemImages::Progress> StorageService::serve(ProvideSystemImage request) {
  return deps_.system.provide(std::move(request.name), std::move(request.known_step));
}

Task<bool> StorageService::serve(Collect request) {
  co_return co_await deps_.collector.collect(request.in_remote_too);
}

}  // namespace space::node
