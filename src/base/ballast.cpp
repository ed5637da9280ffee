#include "base/ballast.hpp"

#include "base/free_space.hpp"
#include "base/sparse.hpp"

namespace space {
namespace {

constexpr const char* kBallastFile = "ballast";
constexpr int64_t kBallastBytes = 64 * kMiB;

}  // namespace

void refill_ballast(const fs::path& data_dir) {
  const fs::path file = data_dir / kBallastFile;
  // Check the allocated size and not the length, because a ballast that was restored from a backup
  // may be a sparse file that occupies no space.
  if (fs::exists(file) && bytes_on_disk(file) >= kBallastBytes) return;
  if (!has_free_space(data_dir, kBallastBytes)) return;
  // The result is ignored: a file system that does not support fallocate has no ballast.
  ::fallocate(open_file(file, O_WRONLY | O_CREAT).get(), 0, 0, kBallastBytes);
}

void draw_on_ballast(const fs::path& data_dir, int64_t bytes) {
  if (free_bytes(data_dir) >= bytes) return;
  const fs::path file = data_dir / kBallastFile;
  std::error_code missing;
  const auto size = static_cast<int64_t>(fs::file_size(file, missing));
  if (!missing) fs::resize_file(file, std::max<int64_t>(size - bytes, 0));
}

}  // namespace space
