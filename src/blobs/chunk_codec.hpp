#pragma once

#include "blobs/blob_store.hpp"

namespace space::blobs {

// Stores byte strings in a BlobStore. The data is compressed and checksummed, and
// also encrypted if there is a key. Every call blocks.
class ChunkCodec {
 public:
  // `key` is 32 bytes long, or empty for no encryption. With a key, only blobs that were encrypted
  // with that key are accepted, because anyone who can write to the store could forge an
  // unencrypted one.
  ChunkCodec(BlobStore& store, std::string key) : store_(store), key_(std::move(key)) {}

  // Returns a short fingerprint of the key that does not reveal it, or "" if there is no key.
  std::string key_id() const;
  // Returns a hash of `text`. With a key, only those who have the key can compute it.
  std::string hash(std::string_view text) const;

  void send(const std::string& name, std::string_view bytes);
  // Returns the blob's content. Throws Code::failed_precondition if the blob is missing or damaged,
  // or was not written with this key.
  std::string receive(const std::string& name);
  // Returns whether `receive` would succeed. This downloads the blob.
  bool has(const std::string& name);

  // These two take content of any size, which is stored as the blobs `name`.1, `name`.2 and so on,
  // and `name`.0. The last is written last, so the content is complete if that blob exists.
  void send_long(const std::string& name, std::string_view bytes);
  std::string receive_long(const std::string& name);

 private:
  BlobStore& store_;
  std::string key_;
};

}  // namespace space::blobs
