#pragma once

#include <atomic>
#include <functional>

#include "node/storage/remote/bucket.hpp"

namespace space::node {

// Reads and removes what version 0.1 put in the blob store, where each file was stored whole, as
// the numbered parts of a "parcel". Nothing new is written this way. Every method blocks.
//
//   ROOT/snapshots/ID.manifest
//   ROOT/snapshots/ID.uses      the name under ROOT/files/ of each of the manifest's parts
//   ROOT/files/NAME.N
//   ROOT/images/DIGEST_KEY.N, ROOT/volumes/ID-GENERATION_KEY.N, ROOT/uploads/NAME_KEY.N
//
// KEY is the id of the encryption key, and is empty without one. An item is named like an entry of
// RemoteStore, such as "snapshots/ID" or "images/DIGEST".
class LegacyStore {
 public:
  explicit LegacyStore(Bucket& bucket) : bucket_(bucket) {}

  // Returns true if the item is stored, whether or not it is readable with this node's key.
  bool has(const std::string& item);
  // Returns true if the item is stored and not encrypted, although a key is set.
  bool is_unencrypted(const std::string& item);
  // Returns true if the item can be read with this node's key.
  bool holds(const std::string& item);

  struct Snapshot {
    std::string manifest;
    std::vector<std::string> files;  // For `fetch_snapshot_file`, in the order of the parts.
  };
  Snapshot read_snapshot(const std::string& item);
  void fetch_snapshot_file(const std::string& name, const fs::path& target);
  // Downloads an image, a volume or an upload. If a key is set, an unencrypted copy is accepted
  // only if it matches `sha256`, which must come from our own records.
  void fetch(const std::string& item, const fs::path& target, const std::string& sha256 = {});

  std::vector<std::string> list();
  bool remove(const std::string& item);  // Returns whether there was anything to remove.
  // Deletes the files that no snapshot uses.
  void sweep();

 private:
  // Returns the keys of an item's blobs, with the one that marks it as complete first.
  std::vector<std::string> keys_of(const std::string& item);
  std::string head_of(const std::string& item, const std::string& key_id) const;
  std::string key(std::string_view path) const { return cat(bucket_.root, '/', path); }

  Bucket& bucket_;
  // Set once a listing has found nothing, after which no request needs to be made.
  std::atomic<bool> is_empty_ = false;
};

}  // namespace space::node
