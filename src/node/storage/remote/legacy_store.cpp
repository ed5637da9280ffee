#include "node/storage/remote/legacy_store.hpp"

#include <algorithm>
#include <set>

#include "base/crypto.hpp"
#include "base/sparse.hpp"
#include "protocol/codec.hpp"

namespace space::node {
namespace {

bool is_snapshot(std::string_view item) { return item.starts_with("snapshots/"); }

// The blob `name`.0 has the number of parts and the file's size. Each part is a list of offsets
// with their bytes.
void receive_parcel(blobs::ChunkCodec& codec, const std::string& name, const fs::path& file) {
  using protocol::decode;
  const std::string summary = codec.receive(name + ".0");
  std::string_view rest = summary;
  const auto parts = decode<int64_t>(rest);
  const Fd target = open_file(file, O_WRONLY | O_CREAT | O_EXCL);
  check(::ftruncate(target.get(), decode<int64_t>(rest)), "size ", file);
  for (int64_t number = 1; number <= parts; ++number) {
    const std::string part = codec.receive(cat(name, '.', number));
    for (rest = part; !rest.empty();) {
      const auto offset = decode<int64_t>(rest);
      write_at(target, offset, decode<std::string_view>(rest));
    }
  }
  check(::fsync(target.get()), "sync ", file);
}

}  // namespace

std::string LegacyStore::head_of(const std::string& item, const std::string& key_id) const {
  return is_snapshot(item) ? key(item + ".manifest") : key(cat(item, '_', key_id, ".0"));
}

std::vector<std::string> LegacyStore::keys_of(const std::string& item) {
  if (is_empty_) return {};
  std::vector<std::string> keys = bucket_.store->list(key(item) + (is_snapshot(item) ? '.' : '_'));
  std::ranges::sort(keys);
  return keys;
}

bool LegacyStore::has(const std::string& item) {
  return std::ranges::any_of(keys_of(item), [](const std::string& found) {
    return found.ends_with(".manifest") || found.ends_with(".0");
  });
}

bool LegacyStore::is_unencrypted(const std::string& item) {
  return !is_empty_ && bucket_.encrypts() && bucket_.plain_codec.has(head_of(item, ""));
}

bool LegacyStore::holds(const std::string& item) {
  return !is_empty_ && bucket_.codec.has(head_of(item, bucket_.codec.key_id()));
}

LegacyStore::Snapshot LegacyStore::read_snapshot(const std::string& item) {
  Snapshot snapshot{bucket_.codec.receive(head_of(item, ""))};
  const std::string uses = bucket_.store->get(key(item + ".uses")).value_or("");
  for (const std::string_view name : split(uses, '\n')) snapshot.files.emplace_back(name);
  return snapshot;
}

void LegacyStore::fetch_snapshot_file(const std::string& name, const fs::path& target) {
  receive_parcel(bucket_.codec, key("files/" + name), target);
}

void LegacyStore::fetch(const std::string& item, const fs::path& target,
                        const std::string& sha256) {
  const std::string unencrypted = key(item + '_');
  if (holds(item) || !is_unencrypted(item)) {
    receive_parcel(bucket_.codec, unencrypted + bucket_.codec.key_id(), target);
    return;
  }
  // Without a digest to check, the codec with the key throws, and explains why.
  receive_parcel(sha256.empty() ? bucket_.codec : bucket_.plain_codec, unencrypted, target);
  if (Sha256::of_file(target) != sha256)
    throw Error(Code::failed_precondition, unencrypted,
                " in the blob store is not encrypted, and does not match its digest");
}

std::vector<std::string> LegacyStore::list() {
  if (is_empty_) return {};
  std::set<std::string> items;
  for (const char* folder : {"snapshots/", "images/", "volumes/", "uploads/"}) {
    for (const std::string& found : bucket_.store->list(key(folder))) {
      const std::string name = Bucket::name_in(found, key(""));
      items.insert(is_snapshot(name) ? name : name.substr(0, name.rfind('_')));
    }
  }
  is_empty_ = items.empty() && bucket_.store->list(key("files/")).empty();
  return {items.begin(), items.end()};
}

bool LegacyStore::remove(const std::string& item) {
  const std::vector<std::string> keys = keys_of(item);
  for (const std::string& found : keys) bucket_.store->remove(found);
  return !keys.empty();
}

void LegacyStore::sweep() {
  if (is_empty_) return;
  const std::vector<std::string> files = bucket_.store->list(key("files/"));
  std::set<std::string, std::less<>> used;
  for (const std::string& item : list()) {
    if (!is_snapshot(item)) continue;
    const std::optional<std::string> uses = bucket_.store->get(key(item + ".uses"));
    if (!uses)
      throw Error(Code::failed_precondition, key(item + ".uses"),
                  " is missing from the blob store, so no file of version 0.1 is collected");
    for (const std::string_view name : split(*uses, '\n')) used.emplace(name);
  }
  for (const std::string& file : files) {
    if (!used.contains(Bucket::name_in(file, key("files/")))) bucket_.store->remove(file);
  }
}

}  // namespace space::node
