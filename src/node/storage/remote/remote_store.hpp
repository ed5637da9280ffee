#pragma once

#include <set>

#include "node/storage/chunk_index.hpp"
#include "node/storage/remote/chunk_sweeper.hpp"
#include "node/storage/remote/legacy_store.hpp"

namespace space::node {

// A file to upload.
struct LocalFile {
  std::string name;
  fs::path path;
  // Files share chunks only within a scope: an organisation's id, or "" for our own programs.
  std::string scope;
};

// A file of an entry in the blob store.
struct RemoteFile {
  std::string name;
  ChunkIndex index;
  std::vector<std::string> blobs;  // The name in the store of each chunk of the index.
};

struct RemoteEntry {
  std::string name;
  std::string metadata;
  std::vector<RemoteFile> files;
  bool is_plain = false;  // It was read without the key, so it may be forged.

  const RemoteFile& file(std::string_view wanted) const;
};

// An entry's name is that of what it stores, such as "images/DIGEST". If the same thing may be
// stored more than once, this separator and something unique follow.
constexpr std::string_view kCopySeparator = "--";
inline std::string subject_of(const std::string& entry) {
  return entry.substr(0, entry.find(kCopySeparator));
}

// Keeps entries, each a set of files, in the blob store. A file is stored as chunks that are named
// by their content, so only chunks that the store lacks are sent, and only those that the node
// lacks are fetched. Every method blocks, and is thread-safe.
//
// With a key, the store is not trusted. Names are keyed hashes, and an unencrypted entry is
// refused: it may date from before the key was set, but an attacker may also have planted it. So
// old entries are never encrypted from the store's own bytes. Nodes upload their own copies again.
class RemoteStore {
 public:
  // `is_shared` says that other nodes use the same root.
  RemoteStore(std::unique_ptr<blobs::BlobStore> store, std::string root, std::string key,
              bool is_shared);

  bool encrypts() const { return bucket_.encrypts(); }
  ChunkSweeper& sweeper() { return sweeper_; }
  LegacyStore& legacy() { return legacy_; }

  // Stores an entry, or replaces it. Records it in the files' indexes as their witness.
  void upload(const std::string& entry, std::string metadata, const std::vector<LocalFile>& files);

  // Returns the entry, or nullopt if it is missing or incomplete. Throws Code::failed_precondition
  // if it is damaged, or was not written with this key.
  std::optional<RemoteEntry> find(const std::string& entry);
  // Like `find`, but for an entry that is not encrypted. The caller must check what it downloads.
  std::optional<RemoteEntry> find_plain(const std::string& entry);
  // Creates `target` and its index, and fsyncs it. Chunks that one of `relatives` has are cloned
  // from there. Throws an error that names any chunk which is missing or damaged in the store.
  void download(const RemoteEntry& entry, const RemoteFile& file, const fs::path& target,
                const std::vector<fs::path>& relatives = {});

  // Downloads an entry that has one file, also if version 0.1 stored it. Leaves no index.
  void download_only_file(const std::string& entry, const fs::path& target);

  enum class State : uint8_t {
    missing,      // The entry is not in the store, or is incomplete.
    unencrypted,  // It is refused, because a key is set.
    unreadable,   // It is damaged or has another key, and this node's key may be the wrong one.
    suspect,      // One of its chunks has been found missing or damaged.
    whole,
  };
  // If there is no such entry, returns the state of the same thing as version 0.1 stored it.
  State state_of(const std::string& entry);
  // Makes sure that the store has the entry whole, by uploading what it lacks. Returns false, and
  // changes nothing, if the entry is `unreadable`.
  bool back_up(const std::string& entry, std::string metadata, const std::vector<LocalFile>& files);
  // Looks for each chunk of the entry, and marks the missing ones as suspect.
  void audit(const std::string& entry);
  bool is_complete(const std::string& entry) const {
    return bucket_.store->has(bucket_.manifest(entry) + ".0");
  }
  // Returns the chunks that have been found missing or damaged.
  std::set<std::string> suspects();

  // Returns the entries whose names start with `prefix`, complete or not.
  std::set<std::string> list(const std::string& prefix = {});
  // The entry's chunks stay until the next sweep.
  void remove(const std::string& entry);
  // Returns true if this node has removed or replaced an entry since the last call.
  bool take_garbage_flag() { return has_garbage_.exchange(false); }

 private:
  std::optional<RemoteEntry> read(blobs::ChunkCodec& codec, const std::string& entry);
  void repair(const RemoteEntry& entry, const std::vector<LocalFile>& files);
  void announce(RemoteEntry& entry);
  std::set<std::string> chunks_of_witnesses(const RemoteEntry& entry, std::set<std::string>& alive);
  void send_chunk(const ChunkedFile& content, const LocalFile& file, const Chunk& chunk,
                  const std::string& blob);
  void fetch_chunk(const RemoteEntry& entry, const RemoteFile& file, size_t position,
                   const Fd& target);

  Bucket bucket_;
  ChunkSweeper sweeper_;
  LegacyStore legacy_{bucket_};
  std::atomic<bool> has_garbage_ = false;
};

}  // namespace space::node
