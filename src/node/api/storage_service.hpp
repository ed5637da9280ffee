#pragma once

#include "node/api/callbacks.hpp"
#include "node/storage/bases.hpp"
#include "node/storage/library.hpp"
#include "node/storage/snapshots.hpp"
#include "node/storage/system_images.hpp"
#include "node/storage/volume_files.hpp"

namespace space::node {

// Serves the RPC requests about a node's files: volumes, system images and garbage collection.
class StorageService {
 public:
  struct Dependencies {
    rpc::Peer& control_plane;
    runtime::Runtime& runtime;
    Bases& bases;
    Snapshots& snapshots;
    Library& library;
    VolumeFiles& volumes;
    SystemImages& system;
  };

  explicit StorageService(Dependencies parts) : deps_(parts) {}

  void add_calls(rpc::Table& table);

 private:
  Task<runtime::Drive> serve(ProvideVolume request);
  Task<bool> serve(StoreVolume request);
  Task<> serve(DropVolume request);
  Task<Release> serve(ProvideSystemImage request);
  Task<bool> serve(Collect request);
  Task<> backfill_volumes(Location node);
  Task<> collect_images(bool in_archive_too);

  Dependencies deps_;
};

}  // namespace space::node
