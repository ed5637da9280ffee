#pragma once

#include <functional>
#include <set>

#include "node/storage/archive.hpp"
#include "node/storage/images.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// The node's image files, named by digest. With a blob store (`archive`), they are a cache of
// bounded size. Without one, they are the only copies.
class Library {
 public:
  // An image whose file is protected from garbage collection for as long as this object exists.
  struct Loan {
    Image image;
    Hold hold;
  };

  Library(fs::path folder, fs::path system_dir, Archive* archive, int64_t cache_bytes);

  // Returns the release's image, after downloading it from the blob store if the node lacks it.
  Task<Loan> borrow(Release release);
  // Stores `file` durably, on the node and in the blob store. The result protects it from garbage
  // collection.
  Task<Hold> add(fs::path file, std::string digest);

  // Deletes the images that `wanted` does not return, and then trims the cache. `wanted` is called
  // after the files have been listed, so that an image which is added meanwhile is not deleted.
  using Wanted = std::function<Task<std::set<std::string>>()>;
  Task<> collect(Wanted wanted, bool in_archive_too);
  std::set<std::string> on_node() const;  // Returns the digests of the images on this node. Blocks.
  // Evicts the least recently used images until the cache fits, but keeps those that are in use.
  // Does nothing without a blob store.
  Task<> trim();

 private:
  Hold hold(const std::string& digest);
  // Uploads the wanted images that date from before the blob store, or its key, was configured.
  Task<> backfill(const std::set<std::string>& wanted);

  fs::path folder_;
  fs::path system_dir_;
  Archive* archive_;
  int64_t cache_bytes_;
  InUse<std::string> in_use_;
  // The images used since the last garbage collection began, which that collection must keep.
  std::set<std::string> touched_;
  Semaphore heavy_{2};
};

}  // namespace space::node
