#pragma once

#include "base/text.hpp"
#include "blobs/chunk_codec.hpp"

namespace space::node {

// One installation's part of the blob store.
//
//   ROOT/chunks/AB/NAME             a chunk, shared by all entries that contain it
//   ROOT/entries/ENTRY.uses.N       the names of an entry's chunks; not encrypted, so that a sweep
//                                   needs no key; written first
//   ROOT/entries/ENTRY.manifest.N   the entry's files; written last
//   ROOT/notices/condemned/ID       the chunks that a sweep is about to delete
//   ROOT/notices/suspect/NAME       marks a chunk that was found missing or damaged
//
// An entry is a snapshot, an image, a volume or an upload, with a name such as "snapshots/ID".
struct Bucket {
  // How many requests one transfer makes at once. Each mostly waits for the store.
  static constexpr size_t kRequestsAtOnce = 12;

  // `root` is a prefix for all keys, so that installations which share a store do not delete each
  // other's data. `key` is empty if nothing is to be encrypted.
  Bucket(std::unique_ptr<blobs::BlobStore> blob_store, std::string prefix, std::string key)
      : store(std::move(blob_store)), root(std::move(prefix)), codec(*store, std::move(key)) {}

  bool encrypts() const { return !codec.key_id().empty(); }

  std::string chunks() const { return root + "/chunks/"; }
  std::string chunk(const std::string& name) const {
    return cat(chunks(), name.substr(0, 2), '/', name);
  }
  std::string entries() const { return root + "/entries/"; }
  std::string uses(std::string_view entry) const { return cat(entries(), entry, ".uses"); }
  std::string manifest(std::string_view entry) const { return cat(entries(), entry, ".manifest"); }
  std::string notices() const { return root + "/notices/"; }
  std::string condemned() const { return notices() + "condemned/"; }
  std::string suspects() const { return notices() + "suspect/"; }

  // Returns the part of `key` between `folder` and the next dot. A store in a folder also lists the
  // temporary files of unfinished writes, which this gives the name of their blob.
  static std::string name_in(std::string_view key, std::string_view folder) {
    key.remove_prefix(folder.size());
    return std::string{key.substr(0, key.find('.'))};
  }

  const std::unique_ptr<blobs::BlobStore> store;
  const std::string root;
  blobs::ChunkCodec codec;
  blobs::ChunkCodec plain_codec{*store, ""};
};

}  // namespace space::node
