#include "node/storage/remote/remote_store.hpp"

#include <algorithm>
#include <map>

#include "base/crypto.hpp"
#include "base/fault.hpp"
#include "base/id.hpp"
#include "base/log.hpp"
#include "base/parallel.hpp"
#include "protocol/codec.hpp"

namespace space::node {
namespace {

// What an entry's manifest blob contains.
struct StoredManifest {
  uint32_t format = 1;
  std::string metadata;
  std::vector<RemoteFile> files;
};

std::set<std::string> blobs_of(const RemoteEntry& entry) {
  std::set<std::string> names;
  for (const RemoteFile& file : entry.files) names.insert(file.blobs.begin(), file.blobs.end());
  return names;
}

std::string chunk_list_of(const RemoteEntry& entry) {
  const std::set<std::string> names = blobs_of(entry);
  return join({names.begin(), names.end()}, "\n");
}

// Clones into `target` the chunks of `wanted` that one of `relatives` has. Returns the positions of
// the other chunks.
std::vector<size_t> clone_known_chunks(const ChunkIndex& wanted, const Fd& target,
                                       const std::vector<fs::path>& relatives) {
  struct Place {
    size_t source = 0;
    uint32_t number = 0;
  };
  std::vector<Fd> sources;
  std::map<std::string, Place> places;
  for (const fs::path& relative : relatives) {
    Fd source{::open(relative.c_str(), O_RDONLY | O_CLOEXEC)};
    const auto index = source ? ChunkIndex::load(relative) : std::nullopt;
    if (!index || index->head.stamp != Stamp::of(source)) continue;
    for (const Chunk& chunk : index->chunks) {
      // Only whole chunks can be cloned.
      if (!chunk.digest.empty() && (chunk.number + 1) * kChunkBytes <= index->head.stamp.size)
        places.try_emplace(chunk.digest, sources.size(), chunk.number);
    }
    sources.push_back(std::move(source));
  }

  const auto place_of = [&](size_t position) -> const Place* {
    const Chunk& chunk = wanted.chunks[position];
    const auto found = places.find(chunk.digest);
    const bool is_whole = (chunk.number + 1) * kChunkBytes <= wanted.head.stamp.size;
    return found != places.end() && is_whole ? &found->second : nullptr;
  };
  std::vector<size_t> lacking;
  for (size_t first = 0; first < wanted.chunks.size();) {
    const Place* start = place_of(first);
    if (start == nullptr) {
      lacking.push_back(first++);
      continue;
    }
    // Clone neighbouring chunks in one call.
    uint32_t count = 1;
    for (; first + count < wanted.chunks.size(); ++count) {
      const Place* next = place_of(first + count);
      if (next == nullptr || next->source != start->source ||
          next->number != start->number + count ||
          wanted.chunks[first + count].number != wanted.chunks[first].number + count)
        break;
    }
    clone_range(sources[start->source],
                {start->number * kChunkBytes, (start->number + count) * kChunkBytes}, target,
                wanted.chunks[first].number * kChunkBytes);
    first += count;
  }
  return lacking;
}

}  // namespace

const RemoteFile& RemoteEntry::file(std::string_view wanted) const {
  const auto found = std::ranges::find(files, wanted, &RemoteFile::name);
  if (found != files.end()) return *found;
  throw Error(Code::failed_precondition, name, " in the blob store lacks ", quote(wanted));
}

RemoteStore::RemoteStore(std::unique_ptr<blobs::BlobStore> store, std::string root, std::string key,
                         bool is_shared)
    : bucket_(std::move(store), std::move(root), std::move(key)),
      sweeper_(bucket_, is_shared, [this](const std::string& entry) {
        const std::optional<RemoteEntry> found = find(entry);
        return found ? std::optional{chunk_list_of(*found)} : std::nullopt;
      }) {}

void RemoteStore::upload(const std::string& entry, std::string metadata,
                         const std::vector<LocalFile>& files) {
  RemoteEntry stored{entry, std::move(metadata)};
  for (const LocalFile& file : files) {
    RemoteFile& added = stored.files.emplace_back(file.name, index_with_digests(file.path));
    for (const Chunk& chunk : added.index.chunks)
      added.blobs.push_back(to_hex(bucket_.codec.hash(cat(file.scope, ' ', chunk.digest))));
  }
  // An earlier manifest of this name must not outlive the list that protects its chunks.
  const bool replaces = is_complete(entry);
  if (replaces) bucket_.store->remove(bucket_.manifest(entry) + ".0");
  announce(stored);
  fault_point("remote.announced");

  // From here on no sweep deletes any of the chunks, so one that exists now need not be sent,
  // unless it is known to be damaged.
  std::set<std::string> witnesses;
  std::set<std::string> present = chunks_of_witnesses(stored, witnesses);
  const std::set<std::string> suspect = suspects();
  for (const std::string& name : suspect) present.erase(name);
  for (size_t i = 0; i < files.size(); ++i) {
    const RemoteFile& file = stored.files[i];
    std::vector<size_t> unknown;
    for (size_t position = 0; position < file.blobs.size(); ++position) {
      if (present.insert(file.blobs[position]).second) unknown.push_back(position);
    }
    if (unknown.empty()) continue;
    const ChunkedFile content{files[i].path};
    parallel_for(unknown.size(), Bucket::kRequestsAtOnce, [&](size_t turn) {
      const std::string& blob = file.blobs[unknown[turn]];
      const bool is_suspect = suspect.contains(blob);
      if (!is_suspect && bucket_.store->has(bucket_.chunk(blob))) return;
      send_chunk(content, files[i], file.index.chunks[unknown[turn]], blob);
      if (is_suspect) bucket_.store->remove(bucket_.suspects() + blob);
    });
  }
  fault_point("remote.chunks_sent");

  std::string manifest;
  protocol::encode_fields(manifest,
                          StoredManifest{.metadata = stored.metadata, .files = stored.files});
  bucket_.codec.send_long(bucket_.manifest(entry), manifest);
  if (legacy_.remove(subject_of(entry)) || replaces) has_garbage_ = true;
  for (size_t i = 0; i < files.size(); ++i) {
    ChunkIndex& index = stored.files[i].index;
    // A file that many entries share, such as an image, keeps its witness while that exists.
    if (files[i].name.find('/') != std::string::npos && witnesses.contains(index.head.witness))
      continue;
    index.head.witness = entry;
    index.save(files[i].path);
  }
}

// Writes the entry's list of chunks, and then looks for sweeps. A sweep does the opposite, so one
// of the two always sees the other. A chunk that a sweep may be deleting gets a new name.
void RemoteStore::announce(RemoteEntry& entry) {
  const auto write_list = [&] {
    bucket_.plain_codec.send_long(bucket_.uses(entry.name), chunk_list_of(entry));
  };
  write_list();
  const std::set<std::string> condemned = sweeper_.condemned();
  bool has_renamed = false;
  for (RemoteFile& file : entry.files) {
    for (std::string& blob : file.blobs) {
      if (!condemned.contains(blob)) continue;
      blob = new_secret();
      has_renamed = true;
    }
  }
  if (has_renamed) write_list();
}

// A complete entry shows that all of its chunks exist, which saves asking for each. Adds the
// witnesses that are complete to `alive`.
std::set<std::string> RemoteStore::chunks_of_witnesses(const RemoteEntry& entry,
                                                       std::set<std::string>& alive) {
  std::set<std::string> witnesses;
  for (const RemoteFile& file : entry.files) witnesses.insert(file.index.head.witness);
  witnesses.erase("");
  std::set<std::string> names;
  for (const std::string& witness : witnesses) {
    try {
      const std::optional<RemoteEntry> found = find(witness);
      if (!found) continue;
      names.merge(blobs_of(*found));
      alive.insert(witness);
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) throw;
    }
  }
  return names;
}

void RemoteStore::send_chunk(const ChunkedFile& content, const LocalFile& file, const Chunk& chunk,
                             const std::string& blob) {
  const std::string_view packed = content.read(chunk.number);
  // Other entries will rely on this blob, so it must be what its name says.
  if (sha256(packed) != chunk.digest)
    throw Error(Code::failed_precondition, describe_chunk(file.path, chunk.number), " has changed");
  bucket_.codec.send(bucket_.chunk(blob), packed);
}

std::optional<RemoteEntry> RemoteStore::read(blobs::ChunkCodec& codec, const std::string& entry) {
  std::string bytes;
  try {
    bytes = codec.receive_long(bucket_.manifest(entry));
  } catch (const Error& error) {
    if (error.has_reason("blob_missing")) return std::nullopt;
    throw;
  }
  auto manifest = protocol::decode_fields<StoredManifest>(bytes);
  if (manifest.format > StoredManifest{}.format)
    throw Error(Code::failed_precondition, entry,
                " in the blob store was written by a newer SPACE: upgrade this binary");
  for (const RemoteFile& file : manifest.files) {
    const auto is_name = [](const std::string& blob) { return is_lower_hex(blob); };
    if (file.blobs.size() != file.index.chunks.size() || !std::ranges::all_of(file.blobs, is_name))
      throw Error(Code::failed_precondition, entry, " in the blob store is damaged");
  }
  return RemoteEntry{entry, std::move(manifest.metadata), std::move(manifest.files),
                     &codec == &bucket_.plain_codec};
}

std::optional<RemoteEntry> RemoteStore::find(const std::string& entry) {
  return read(bucket_.codec, entry);
}

std::optional<RemoteEntry> RemoteStore::find_plain(const std::string& entry) {
  return read(bucket_.plain_codec, entry);
}

void RemoteStore::download(const RemoteEntry& entry, const RemoteFile& file, const fs::path& target,
                           const std::vector<fs::path>& relatives) {
  const Fd created = open_file(target, O_WRONLY | O_CREAT | O_EXCL);
  check(::ftruncate(created.get(), file.index.head.stamp.size), "size ", target);
  const std::vector<size_t> lacking = clone_known_chunks(file.index, created, relatives);
  parallel_for(lacking.size(), Bucket::kRequestsAtOnce,
               [&](size_t turn) { fetch_chunk(entry, file, lacking[turn], created); });
  fault_point("remote.fetched");
  check(::fsync(created.get()), "sync ", target);
  ChunkIndex index = file.index;
  index.head.stamp = Stamp::of(created);
  index.head.witness = entry.name;
  index.save(target);
}

void RemoteStore::download_only_file(const std::string& entry, const fs::path& target) {
  if (const std::optional<RemoteEntry> found = find(entry)) {
    download(*found, found->files.at(0), target);
    fs::remove(ChunkIndex::path_for(target));
  } else if (legacy_.has(entry)) {
    legacy_.fetch(entry, target);
  } else {
    throw Error(Code::failed_precondition, entry, " is missing from the blob store");
  }
}

void RemoteStore::fetch_chunk(const RemoteEntry& entry, const RemoteFile& file, size_t position,
                              const Fd& target) {
  const Chunk& chunk = file.index.chunks[position];
  const std::string key = bucket_.chunk(file.blobs[position]);
  std::string packed;
  try {
    packed = (entry.is_plain ? bucket_.plain_codec : bucket_.codec).receive(key);
    if (sha256(packed) != chunk.digest)
      throw Error(Code::failed_precondition, key, " in the blob store does not match its digest");
  } catch (const Error& error) {
    if (error.code() != Code::failed_precondition) throw;
    sweeper_.report_suspect(file.blobs[position]);
    throw Error(error.code(), describe_chunk(file.name, chunk.number), " cannot be fetched for ",
                entry.name, ": ", error.what())
        .with("reason", "chunk_lost");
  }
  write_chunk(target, file.index.head.stamp.size, chunk.number, packed);
}

RemoteStore::State RemoteStore::state_of(const std::string& entry) {
  std::optional<RemoteEntry> found;
  try {
    found = find(entry);
  } catch (const Error& error) {
    if (error.code() != Code::failed_precondition) throw;
    return error.has_reason("not_encrypted") ? State::unencrypted : State::unreadable;
  }
  if (!found) {
    const std::string item = subject_of(entry);
    if (!legacy_.has(item)) return State::missing;
    if (legacy_.is_unencrypted(item)) return State::unencrypted;
    return legacy_.holds(item) ? State::whole : State::unreadable;
  }
  const std::set<std::string> suspect = suspects();
  const auto is_suspect = [&](const std::string& name) { return suspect.contains(name); };
  return std::ranges::any_of(blobs_of(*found), is_suspect) ? State::suspect : State::whole;
}

void RemoteStore::audit(const std::string& entry) {
  const std::optional<RemoteEntry> found =
      state_of(entry) == State::whole ? find(entry) : std::nullopt;
  if (!found) return;
  const std::set<std::string> distinct = blobs_of(*found);
  const std::vector<std::string> names{distinct.begin(), distinct.end()};
  parallel_for(names.size(), Bucket::kRequestsAtOnce, [&](size_t i) {
    if (bucket_.store->has(bucket_.chunk(names[i]))) return;
    sweeper_.report_suspect(names[i]);
  });
}

bool RemoteStore::back_up(const std::string& entry, std::string metadata,
                          const std::vector<LocalFile>& files) {
  const State state = state_of(entry);
  if (state == State::suspect) repair(find(entry).value(), files);
  if (state == State::missing || state == State::unencrypted)
    upload(entry, std::move(metadata), files);
  return state != State::unreadable;
}

void RemoteStore::repair(const RemoteEntry& entry, const std::vector<LocalFile>& files) {
  std::set<std::string> suspect = suspects();
  for (const LocalFile& local : files) {
    const RemoteFile& file = entry.file(local.name);
    const ChunkedFile content{local.path};
    for (size_t position = 0; position < file.blobs.size(); ++position) {
      const std::string& blob = file.blobs[position];
      if (suspect.erase(blob) == 0) continue;
      send_chunk(content, local, file.index.chunks[position], blob);
      bucket_.store->remove(bucket_.suspects() + blob);
      log::info("repaired ", bucket_.chunk(blob), " in the blob store from ", entry.name);
    }
  }
}

std::set<std::string> RemoteStore::suspects() {
  std::set<std::string> names;
  for (const std::string& key : bucket_.store->list(bucket_.suspects()))
    names.insert(Bucket::name_in(key, bucket_.suspects()));
  return names;
}

std::set<std::string> RemoteStore::list(const std::string& prefix) {
  std::set<std::string> entries;
  for (const std::string& key : bucket_.store->list(bucket_.entries() + prefix))
    entries.insert(Bucket::name_in(key, bucket_.entries()));
  return entries;
}

void RemoteStore::remove(const std::string& entry) {
  std::vector<std::string> keys = bucket_.store->list(cat(bucket_.entries(), entry, '.'));
  // Sort, so that manifest.0, which marks the entry as complete, is removed first.
  std::ranges::sort(keys);
  for (const std::string& key : keys) bucket_.store->remove(key);
  legacy_.remove(entry);
  has_garbage_ = true;
}

}  // namespace space::node
