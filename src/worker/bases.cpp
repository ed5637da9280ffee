#include "worker/bases.hpp"

#include "base/crypto.hpp"
#include "base/fault.hpp"
#include "base/log.hpp"

namespace space::worker {

Task<> Bases::create(runtime::Runtime& runtime, BootRequest request) {
  // gVisor boots sooner than it restores. A disk of another size is too rare to be worth a base.
  const bool suits = worker_.settings().base_snapshots && runtime.traits().is_vm() &&
                     request.size.disk_mib == Size{}.disk_mib;
  if (suits && co_await create_from_base(runtime, request)) co_return;
  co_await worker_.create(runtime, std::move(request));
}

Task<bool> Bases::create_from_base(runtime::Runtime& runtime, BootRequest request) {
  const Origin origin = co_await offload([&] { return worker_.describe(runtime, request); });
  const auto& [iops, disk, network] = worker_.settings().throttle;
  const std::string name =
      sha256_hex(cat(to_text(to_json(origin)), iops, ' ', disk, ' ', network)).substr(0, 32);
  const fs::path folder = folder_ / name;
  Semaphore& making = making_.try_emplace(name, 1).first->second;

  // Those that come meanwhile wait for this one boot, which is sooner than each having its own.
  Semaphore::Permit turn = co_await making.acquire();
  if (!fs::exists(folder / SnapshotFolder::kManifest)) {
    BootRequest pristine{SandboxId::generate(), request.size, request.image};
    co_await finally(make(runtime, pristine, folder), worker_.destroy(pristine.id));
    if (!fs::exists(folder / SnapshotFolder::kManifest)) co_return false;
  }
  turn.reset();
  try {
    request.snapshot = co_await offload([&] {
      fs::last_write_time(folder, fs::file_time_type::clock::now());
      return SnapshotFolder{folder};
    });
    co_await worker_.create(runtime, std::move(request));
    co_return true;
  } catch (...) {
    const Error error = Error::from();
    if (error.code() == Code::cancelled || error.code() == Code::no_capacity) throw;
    log::warn("the base snapshot ", name, " will be made again: ", error.what());
  }
  turn = co_await making.acquire();
  co_await offload([&] { fs::remove_all(folder); });
  co_return false;
}

// A guest that cannot boot is the caller's error too. One that cannot be saved is not.
Task<> Bases::make(runtime::Runtime& runtime, BootRequest request, fs::path folder) {
  co_await worker_.create(runtime, request);
  fault_point("base.booted");
  try {
    co_await worker_.freeze(runtime, request.id);
    Draft draft = co_await worker_.save(runtime, request.id, folder);
    co_await offload([&] {
      draft.seal(Draft::Use::shared, worker_.pins());
      drop_oldest();
    });
    co_return;
  } catch (...) {
    if (Error::from().code() == Code::cancelled) throw;
    log::warn("cannot make a base snapshot: ", Error::from().what());
  }
  co_await offload([&] { fs::remove_all(folder); });
}

void Bases::drop_oldest() const {
  constexpr size_t kMostKept = 8;
  std::multimap<fs::file_time_type, fs::path> by_use;
  for (const auto& entry : fs::directory_iterator{folder_})
    by_use.emplace(entry.last_write_time(), entry);
  for (; by_use.size() > kMostKept; by_use.erase(by_use.begin()))
    fs::remove_all(by_use.begin()->second);
}

}  // namespace space::worker
