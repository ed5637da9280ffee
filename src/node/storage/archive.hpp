#pragma once

#include <shared_mutex>

#include "blobs/chunk_codec.hpp"
#include "node/storage/snapshot_folder.hpp"

namespace space::node {

// Stores snapshots, images, volumes and build uploads in the blob store. Every method blocks.
//
//   ROOT/snapshots/ID.uses      lists the snapshot's files; unencrypted, so a sweep needs no key
//   ROOT/snapshots/ID.manifest
//   ROOT/files/OBJECT_KEY.N     chunk N of a file, shared by the snapshots that contain the file
//   ROOT/images/DIGEST_KEY.N, ROOT/volumes/ID-GENERATION_KEY.N
//
// KEY is the id of the encryption key, and is empty without a key. With a key, the store is not
// trusted: an unencrypted object may date from before the key was set, but an attacker may also
// have planted it. So old objects are never encrypted from the store's own bytes. Instead, nodes
// upload their own copies again.
class Archive {
 public:
  // `root` is a prefix for all keys, so that installations which share a store do not delete each
  // other's files.
  //
  // `is_shared` says that several nodes use the same root. They have no common lock, so no upload
  // may rely on a file that another node could be deleting. Therefore each snapshot gets its own
  // copy of every file except its pins (engine, kernel and image), with the snapshot's id in the
  // copy's name. Pins are shared by the snapshots of one 30-day term, and are kept at least until
  // the following term has ended.
  Archive(std::unique_ptr<blobs::BlobStore> store, std::string root, std::string key,
          bool is_shared)
      : store_(std::move(store)),
        codec_(*store_, std::move(key)),
        root_(std::move(root)),
        is_shared_(is_shared) {}

  bool encrypts() const { return !codec_.key_id().empty(); }

  void upload(const SnapshotId& id, const SnapshotFolder& snapshot);
  void download(const SnapshotId& id, const fs::path& folder, Pins& pins);

  // Returns true if the snapshot can be downloaded from this store with this key.
  bool holds(const SnapshotId& id);
  // Returns true if a node that has the snapshot should upload it: the store has no copy, or only
  // an unencrypted one although a key is set. A copy under another key is left alone, because this
  // node's key may be the wrong one.
  bool needs(const SnapshotId& id);
  std::set<SnapshotId> list();
  void remove(const SnapshotId& id);
  // Deletes the files that no snapshot uses, except the pins of this term and the previous one.
  // Returns false, and does nothing, while this node is uploading a snapshot.
  bool sweep(Time time);

  // The methods below store single files, such as images and volumes. `folder` names the kind of
  // file, and `name` consists of letters, digits and hyphens. With a key, `put_file` also deletes
  // the file's unencrypted copy.
  void put_file(const std::string& folder, const std::string& name, const fs::path& file);
  // Downloads a file. If a key is set, an unencrypted copy is accepted only if it matches `sha256`,
  // which must come from our own records.
  void get_file(const std::string& folder, const std::string& name, const fs::path& file,
                const std::optional<std::string>& sha256 = std::nullopt);
  // Returns those of `names` that should be uploaded, by the same rule as `needs`.
  std::set<std::string> needed_files(const std::string& folder, std::set<std::string> names);
  bool has_file(const std::string& folder, const std::string& name);
  std::set<std::string> list_files(const std::string& folder);
  void remove_file(const std::string& folder, const std::string& name);

 private:
  std::string entry(const SnapshotId& id, const char* kind) const {
    return cat(root_, "/snapshots/", id, '.', kind);
  }

  std::string files() const { return root_ + "/files/"; }
  // Returns how the names of one file's objects in the blob store begin. The id of the encryption
  // key and the chunk's number follow it.
  std::string stem(const std::string& folder, const std::string& name) const {
    return cat(root_, '/', folder, '/', name, '_');
  }
  void remove_by_prefix(const std::string& folder, const std::string& prefix);
  std::string name_for(const SnapshotId& id, const Part& part) const;

  std::unique_ptr<blobs::BlobStore> store_;
  blobs::ChunkCodec codec_;
  std::string root_;
  bool is_shared_;
  // Keeps a sweep from running during an upload, which may reuse a file that so far only a deleted
  // snapshot used.
  std::shared_mutex sweeping_;
};

}  // namespace space::node
