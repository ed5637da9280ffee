#include "node/network/cache_folder.hpp"

#include <sys/stat.h>

#include <map>

#include "base/free_space.hpp"
#include "base/log.hpp"
#include "node/capacity/node_memory.hpp"

namespace space::node {
namespace {

// One organisation's files, by the time of their last use.
struct CacheShare {
  std::multimap<int64_t, std::pair<fs::path, int64_t>> files;
  int64_t bytes = 0;
};

// An unprivileged process chooses what is in the folder, so this follows no link.
CacheShare measure_share(const fs::path& folder) {
  CacheShare share;
  std::error_code gone;
  for (const fs::path& file : fs::directory_iterator{folder, gone}) {
    struct stat info{};
    if (::lstat(file.c_str(), &info) != 0) continue;
    const int64_t bytes = std::max<int64_t>(info.st_blocks * 512, 4 * kKiB);
    share.files.insert({info.st_mtim.tv_sec * 1'000'000'000 + info.st_mtim.tv_nsec, {file, bytes}});
    share.bytes += bytes;
  }
  return share;
}

}  // namespace

Fd CacheFolder::open(const OrgId& org) const {
  if (limit_bytes_ == 0) return {};
  const fs::path own = folder_ / org.str();
  ::mkdir(folder_.c_str(), 0700);
  ::mkdir(own.c_str(), 0700);
  ::chmod(own.c_str(), 0777);
  return Fd{::open(own.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
}

fs::file_time_type CacheFolder::last_change() const {
  auto latest = fs::file_time_type::min();
  std::error_code gone;
  for (const fs::directory_entry& own : fs::directory_iterator{folder_, gone})
    latest = std::max(latest, own.last_write_time(gone));
  return latest;
}

// The organisation that has the most gives way first, so none can push out all of another's files.
void CacheFolder::trim(int64_t shortfall) const {
  std::vector<CacheShare> shares;
  int64_t total = 0;
  std::error_code gone;
  for (const fs::path& own : fs::directory_iterator{folder_, gone})
    total += shares.emplace_back(measure_share(own)).bytes;
  for (const int64_t limit = std::clamp<int64_t>(total - shortfall, 0, limit_bytes_);
       total > limit;) {
    CacheShare& largest = *std::ranges::max_element(shares, {}, &CacheShare::bytes);
    const auto [file, bytes] = largest.files.extract(largest.files.begin()).mapped();
    ::unlink(file.c_str());
    largest.bytes -= bytes;
    total -= bytes;
  }
}

Task<> CacheFolder::run() {
  // A file grows after its folder has changed, so the passes go on for a while.
  constexpr Duration kLongestDownload = 10min;
  for (bool is_first = true;; is_first = false) {
    const Time start = now();
    try {
      co_await offload([&] {
        const int64_t shortfall =
            std::max<int64_t>(missing_free_space(folder_.parent_path(), safety_margin_bytes()), 0);
        if (is_first || shortfall > 0 ||
            last_change() > fs::file_time_type::clock::now() - kLongestDownload)
          trim(shortfall);
      });
    } catch (...) {
      log::warn("cannot trim the HTTP cache: ", Error::from_unless_cancelled().what());
    }
    co_await sleep_for(std::max<Duration>(2s, 50 * (now() - start)));
  }
}

}  // namespace space::node
