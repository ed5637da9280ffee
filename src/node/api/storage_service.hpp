#pragma once

#include "node/storage/gc/garbage_collector.hpp"
#include "node/storage/system_images.hpp"

namespace space::node {

// Serves the RPC requests about a node's files: volumes, system images, recordings and garbage
// collection.
class StorageService {
 public:
  struct Dependencies {
    rpc::Peer& control_plane;
    GarbageCollector& collector;
    VolumeFiles& volumes;
    SystemImages& system;
    RecordingFiles& recordings;
    Uploads& uploads;
  };

  explicit StorageService(Dependencies parts) : deps_(parts) {}

  void add_calls(rpc::Table& table);

 private:
  Task<runtime::Drive> serve(ProvideVolume request);
  Task<bool> serve(StoreVolume request);
  Task<> serve(DropVolume request);
  Task<SystemImages::Progress> serve(ProvideSystemImage request);
  Task<bool> serve(Collect request);
  Task<RecordingPiece> serve(ReadRecording request);
  Task<std::vector<RecordedExchange>> serve(ListExchanges request);
  Task<> serve(ImportRecording request);

  Dependencies deps_;
};

}  // namespace space::node
