#pragma once

#include <functional>
#include <set>

#include "node/storage/archive.hpp"
#include "node/storage/images.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// The image files of releases, by digest. With an archive, the node's copies are a cache of bounded
// size; without one, they are the only ones.
class Library {
 public:
  // A file that stays for as long as this does.
  struct Loan {
    Image image;
    Hold hold;
  };

  Library(fs::path folder, fs::path system_dir, Archive* archive, int64_t cache_bytes);

  // Fetches it if need be.
  Task<Loan> borrow(Release release);
  // Makes `file` durable, here and in the archive.
  Task<Hold> add(fs::path file, std::string digest);

  // Removes the files that `wanted`, asked after they have been listed, does not name. Then trims
  // the cache.
  using Wanted = std::function<Task<std::set<std::string>>()>;
  Task<> collect(Wanted wanted, bool in_archive_too);
  std::set<std::string> on_node() const;  // Blocks.
  Task<> trim();

 private:
  Hold hold(const std::string& digest);
  // Uploads the wanted images that are older than the blob store or its key.
  Task<> backfill(const std::set<std::string>& wanted);

  fs::path folder_;
  fs::path system_dir_;
  Archive* archive_;
  int64_t cache_bytes_;
  InUse<std::string> in_use_;
  std::set<std::string> touched_;  // Since the last collection began.
  Semaphore heavy_{2};
};

}  // namespace space::node
