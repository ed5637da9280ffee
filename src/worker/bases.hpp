#pragma once

#include "worker/worker.hpp"

namespace space::worker {

// Base snapshots: guests that have booted and run nothing, from which new VMs start. Each is named
// by all that went into it, so one that is stale is simply never asked for again. They are a cache,
// and whatever goes wrong with one costs only a cold boot.
class Bases {
 public:
  Bases(Worker& worker, fs::path folder) : worker_(worker), folder_(std::move(folder)) {
    make_folder(folder_, 0700);
  }

  // As Worker::create, by way of a base where that is quicker.
  Task<> create(runtime::Runtime& runtime, BootRequest request);

 private:
  Task<bool> create_from_base(runtime::Runtime& runtime, BootRequest request);
  Task<> make(runtime::Runtime& runtime, BootRequest request, fs::path folder);
  void drop_oldest() const;

  Worker& worker_;
  fs::path folder_;
  std::map<std::string, Semaphore> making_;
};

}  // namespace space::worker
