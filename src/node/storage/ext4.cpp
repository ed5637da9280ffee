#include "node/storage/ext4.hpp"

#include "node/storage/host_tool.hpp"
#include "runtime/host/mounts.hpp"

namespace space::node {
namespace {

// One bit of the superblock, which starts 1024 bytes into the disk.
struct SuperblockFlag {
  off_t offset;
  uint8_t mask;
};
constexpr SuperblockFlag kHasErrors{1024 + 0x3A, 2};
constexpr SuperblockFlag kNeedsRecovery{1024 + 0x60, 4};

bool is_set(const Fd& disk, SuperblockFlag flag) {
  uint8_t byte = 0;
  check(::pread(disk.get(), &byte, 1, flag.offset), "read a disk's superblock");
  return (byte & flag.mask) != 0;
}

// Runs e2fsck if `flag` is set in the disk's superblock. The guest may have written anything to the
// disk, so e2fsck runs as the user nobody.
Task<> check_if_set(fs::path path, SuperblockFlag flag, std::vector<std::string> options) {
  constexpr int kErrorsCorrected = 1;
  const Fd disk = co_await offload([&] { return runtime::open_released_disk(path); });
  if (!is_set(disk, flag)) co_return;
  check(::fchown(disk.get(), kNobody, kNobody), "hand over ", path);
  HostTool tool{.argv = {"e2fsck", "-p"},
                .user = ProcessUser{kNobody, kNobody},
                .extra_fds = {disk.get()},
                .highest_good_status = kErrorsCorrected};
  tool.argv.insert(tool.argv.end(), options.begin(), options.end());
  tool.argv.emplace_back("/proc/self/fd/3");
  co_await with_deadline(5min, "checking a disk", run(std::move(tool)));
}

}  // namespace

bool has_recorded_errors(const fs::path& disk) {
  const Fd file{::open(disk.c_str(), O_RDONLY | O_CLOEXEC)};
  // The file is missing if its sandbox has just been deleted.
  return file && is_set(file, kHasErrors);
}

Task<> repair_disk(fs::path disk) { return check_if_set(std::move(disk), kHasErrors, {}); }

Task<> replay_journal(fs::path disk) {
  return check_if_set(std::move(disk), kNeedsRecovery, {"-E", "journal_only"});
}

}  // namespace space::node
