#pragma once

#include <shared_mutex>

#include "blobs/chunk_codec.hpp"
#include "node/storage/snapshot_folder.hpp"

namespace space::node {

// Snapshots, images and volumes in the blob store. Every call blocks.
//
//   ROOT/snapshots/ID.uses      the names of its files, in the clear, so collecting needs no key
//   ROOT/snapshots/ID.manifest
//   ROOT/files/OBJECT.N         shared by all snapshots that hold that file
//   ROOT/images/DIGEST_KEY.N, ROOT/volumes/ID-GENERATION_KEY.N
//
// KEY is the key's id, and is empty without a key. With a key, the store is not trusted: an
// unencrypted object may be older than the key, but it may also have been planted. So old objects
// are never encrypted from the store's own bytes. Nodes send their copies again instead.
class Archive {
 public:
  // `root` keeps installations that share a store from collecting each other's files.
  //
  // Nodes that share one have no lock in common, so none may count on a file that another could be
  // removing. Each snapshot has its own copy of all but its pins. Those are shared by the snapshots
  // of one term of 30 days, and stay until the term after it is over too.
  Archive(std::unique_ptr<blobs::BlobStore> store, std::string root, std::string key,
          bool is_shared)
      : store_(std::move(store)),
        codec_(*store_, std::move(key)),
        root_(std::move(root)),
        is_shared_(is_shared) {}

  bool encrypts() const { return !codec_.key_id().empty(); }

  void upload(const SnapshotId& id, const SnapshotFolder& snapshot);
  void download(const SnapshotId& id, const fs::path& folder, Pins& pins);

  // Whether it can be had from this store with this key.
  bool holds(const SnapshotId& id);
  // Whether a node that has a copy should upload it: the store has none, or only one from before
  // the key. One under another key is left alone, since this node's key may be the wrong one.
  bool needs(const SnapshotId& id);
  std::set<SnapshotId> list();
  void remove(const SnapshotId& id);
  // Removes the files that no snapshot uses. False if an upload was in the way.
  bool sweep(Time time);

  // Single files, by a name of letters, digits and hyphens, in a folder of their kind.
  // With a key, `put_file` also removes the file's unencrypted copy.
  void put_file(const std::string& folder, const std::string& name, const fs::path& file);
  // A copy from before the key is accepted only if `sha256`, from our own records, vouches for it.
  void get_file(const std::string& folder, const std::string& name, const fs::path& file,
                const std::optional<std::string>& sha256 = std::nullopt);
  // Those of `names` that the store needs, in the sense of `needs`.
  std::set<std::string> needed_files(const std::string& folder, std::set<std::string> names);
  bool has_file(const std::string& folder, const std::string& name);
  std::set<std::string> list_files(const std::string& folder);
  void remove_file(const std::string& folder, const std::string& name);

 private:
  std::string entry(const SnapshotId& id, const char* kind) const {
    return cat(root_, "/snapshots/", id, '.', kind);
  }

  std::string files() const { return root_ + "/files/"; }
  // A single file's name in the store, up to the key's id.
  std::string stem(const std::string& folder, const std::string& name) const {
    return cat(root_, '/', folder, '/', name, '_');
  }
  void remove_by_prefix(const std::string& folder, const std::string& prefix);
  std::string name_for(const SnapshotId& id, const Part& part) const;

  std::unique_ptr<blobs::BlobStore> store_;
  blobs::ChunkCodec codec_;
  std::string root_;
  bool is_shared_;
  std::shared_mutex sweeping_;  // An upload may count on a file that only a removed snapshot used.
};

}  // namespace space::node
