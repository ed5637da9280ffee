#pragma once

#include "blobs/blob_store.hpp"

namespace space::blobs {

// Bytes and sparse files on their way out of the node and back: compressed, checksummed, and with a
// key also encrypted. Every call blocks.
class ChunkCodec {
 public:
  // `key` has 32 bytes, or none. With a key, only parcels that were sent with it are received,
  // because anyone who can write to the store can make an unencrypted one.
  ChunkCodec(BlobStore& store, std::string key) : store_(store), key_(std::move(key)) {}

  // Tells keys apart, and gives nothing away. Empty without a key.
  std::string key_id() const;

  void send(const std::string& name, std::string_view bytes);
  // Throws Code::failed_precondition if it is missing, damaged or not under this key.
  std::string receive(const std::string& name);
  // Whether `receive` would return it.
  bool has(const std::string& name);
  // Whether it is there and says that it is encrypted, with whichever key.
  bool is_encrypted(const std::string& name);

  // A file becomes `name`.1, `name`.2 and so on, and last `name`.0, which says that all are there.
  // A file that is there already, under this key, is not sent again.
  void send_file(const std::string& name, const fs::path& file);
  void receive_file(const std::string& name, const fs::path& file);

 private:
  BlobStore& store_;
  std::string key_;
};

}  // namespace space::blobs
