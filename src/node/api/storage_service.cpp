#include "node/api/storage_service.hpp"

#include "base/crypto.hpp"

namespace space::node {

void StorageService::add_calls(rpc::Table& table) {
  table.add_all<ProvideVolume, StoreVolume, DropVolume, ProvideSystemImage, Collect, ReadRecording,
                ListExchanges, ImportRecording>(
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

Task<RecordingPiece> StorageService::serve(ReadRecording request) {
  const auto joined = co_await deps_.recordings.join(request.recording);
  co_return co_await offload([&] {
    RecordingPiece piece{.total_bytes = size_of(joined->file)};
    append_base64(piece.base64, read_up_to(joined->file, request.offset, 2 * kMiB));
    return piece;
  });
}

Task<std::vector<RecordedExchange>> StorageService::serve(ListExchanges request) {
  const auto joined = co_await deps_.recordings.join(request.recording);
  co_return co_await offload([&] {
    std::vector<RecordedExchange> listed;
    const auto& all = joined->index->exchanges();
    for (int64_t at = request.skip; at < std::min(std::ssize(all), request.skip + request.limit);
         ++at) {
      const auto head = joined->index->read_as<gateway::HeadFrame>(all[at].head);
      listed.push_back(
          {Time{Duration{head.time_us}}, head.method, head.url, head.status, all[at].body_bytes});
    }
    return listed;
  });
}

Task<> StorageService::serve(ImportRecording request) {
  const Hold claim = deps_.uploads.claim(request.org, request.upload);
  co_await deps_.uploads.fetch(request.org, request.upload);
  const std::optional<fs::path> file = deps_.uploads.find(request.org, request.upload);
  if (!file)
    throw invalid_field("sha256", "names no upload: send the file to PUT /uploads/{sha256}");
  co_await deps_.recordings.import(request.org, request.name, *file);
}

}  // namespace space::node
