#pragma once

#include "base/async.hpp"
#include "base/files.hpp"
#include "model/ids.hpp"

namespace space::node {

// The folder of the gateway's HTTP cache, with a subfolder for each organisation. A gateway process
// can reach only the subfolders that it is given.
class CacheFolder {
 public:
  CacheFolder(const fs::path& data_dir, int64_t limit_bytes)
      : folder_(data_dir / "egress-cache"), limit_bytes_(limit_bytes) {}

  // Returns nothing if there is to be no cache, or it cannot be made. Blocks.
  Fd open(const OrgId& org) const;
  // Keeps the cache within its limit, and shrinks it when the disk runs short. Runs until
  // cancelled.
  Task<> run();

 private:
  fs::file_time_type last_change() const;
  void trim(int64_t shortfall) const;

  fs::path folder_;
  int64_t limit_bytes_;
};

}  // namespace space::node
