#pragma once

#include "blobs/blob_store.hpp"

namespace space::blobs {

// Stores byte strings and sparse files in a BlobStore. The data is compressed and checksummed, and
// also encrypted if there is a key. Every call blocks.
class ChunkCodec {
 public:
  // `key` is 32 bytes long, or empty for no encryption. With a key, only blobs that were encrypted
  // with that key are accepted, because anyone who can write to the store could forge an
  // unencrypted one.
  ChunkCodec(BlobStore& store, std::string key) : store_(store), key_(std::move(key)) {}

  // Returns a short fingerprint of the key that does not reveal it, or "" if there is no key.
  std::string key_id() const;

  void send(const std::string& name, std::string_view bytes);
  // Returns the blob's content. Throws Code::failed_precondition if the blob is missing or damaged,
  // or was not written with this key.
  std::string receive(const std::string& name);
  // Returns whether `receive` would succeed. This downloads the blob.
  bool has(const std::string& name);
  // Returns whether the blob exists and is marked as encrypted, with any key.
  bool is_encrypted(const std::string& name);

  // Uploads a file as the parts `name`.1, `name`.2 and so on. The summary `name`.0 is written last,
  // and marks the upload as complete. Does nothing if `name` is already stored with the same
  // encryption key.
  void send_file(const std::string& name, const fs::path& file);
  void receive_file(const std::string& name, const fs::path& file);

 private:
  BlobStore& store_;
  std::string key_;
};

}  // namespace space::blobs
