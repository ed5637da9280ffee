#include "node/storage/remote/chunk_sweeper.hpp"

#include "base/fault.hpp"
#include "base/id.hpp"
#include "base/log.hpp"
#include "base/parallel.hpp"

namespace space::node {
namespace {

using SweepClock = std::chrono::steady_clock;

constexpr size_t kMaxCondemned = 200'000;
// A sweep stops deleting this long after it began to publish its list. Another node removes the
// list of a sweep that has died only after it has itself seen the list for much longer, which
// covers a request that was still under way.
constexpr Duration kMaxSweep = 10min;
constexpr Duration kStaleAfter = 1h;

}  // namespace

bool ChunkSweeper::sweep() {
  const std::scoped_lock lock{sweeping_};
  // An entry that is complete before the chunks are listed must have all of its chunks listed.
  const Entries entries = list_entries();
  Chunks chunks = list_chunks();
  std::set<std::string> used;
  for_each_list(entries, [&](const std::string& entry, const std::vector<std::string_view>& names) {
    for (const std::string_view name : names) {
      const std::string& chunk = *used.emplace(name).first;
      if (!entries.at(entry) || chunks.contains(chunk)) continue;
      log::warn(entry, " in the blob store has lost ", bucket_.chunk(chunk));
      report_suspect(chunk);
    }
  });
  remove_stale_notices(used, chunks);
  std::erase_if(chunks, [&](const auto& chunk) { return used.contains(chunk.first); });
  return chunks.empty() || remove_chunks(std::move(chunks));
}

// An empty list withdraws the notice.
void ChunkSweeper::condemn(const std::string& notice, std::string list) {
  if (is_shared_)
    return list.empty() ? bucket_.store->remove(notice) : bucket_.plain_codec.send(notice, list);
  const std::scoped_lock lock{own_list_mutex_};
  own_list_ = std::move(list);
}

bool ChunkSweeper::remove_chunks(Chunks garbage) {
  const bool is_all = garbage.size() <= kMaxCondemned;
  while (garbage.size() > kMaxCondemned) garbage.erase(garbage.begin());
  std::string list;
  for (const auto& [name, keys] : garbage) list += name + '\n';
  const std::string notice = bucket_.condemned() + new_uuid();
  const auto deadline = SweepClock::now() + kMaxSweep;
  condemn(notice, std::move(list));
  fault_point("sweep.condemned");

  for_each_list(list_entries(),
                [&](const std::string&, const std::vector<std::string_view>& names) {
                  for (const std::string_view name : names) garbage.erase(std::string{name});
                });
  std::vector<std::string> doomed;
  for (const auto& [name, keys] : garbage) doomed.insert(doomed.end(), keys.begin(), keys.end());
  parallel_for(doomed.size(), Bucket::kRequestsAtOnce, [&](size_t i) {
    if (SweepClock::now() < deadline) bucket_.store->remove(doomed[i]);
  });
  // After a failure the notice stays, because a request that timed out may still take effect.
  condemn(notice, "");
  return is_all && SweepClock::now() < deadline;
}

std::set<std::string> ChunkSweeper::condemned() {
  std::set<std::string> names;
  if (!is_shared_) {
    const std::scoped_lock lock{own_list_mutex_};
    for (const std::string_view name : split(own_list_, '\n')) names.emplace(name);
    return names;
  }
  for (const std::string& key : bucket_.store->list(bucket_.condemned())) {
    try {
      const std::string list = bucket_.plain_codec.receive(key);
      for (const std::string_view name : split(list, '\n')) names.emplace(name);
    } catch (const Error& error) {
      // The sweep has just ended, or has not yet finished writing its list.
      if (error.code() != Code::failed_precondition) throw;
    }
  }
  return names;
}

void ChunkSweeper::report_suspect(const std::string& chunk) {
  try {
    bucket_.store->put(bucket_.suspects() + chunk, "");
  } catch (const Error& error) {
    log::warn("cannot mark ", bucket_.chunk(chunk), " as lost: ", error.what());
  }
}

ChunkSweeper::Entries ChunkSweeper::list_entries() {
  Entries entries;
  for (const std::string& key : bucket_.store->list(bucket_.entries()))
    entries[Bucket::name_in(key, bucket_.entries())] |= key.ends_with(".manifest.0");
  return entries;
}

ChunkSweeper::Chunks ChunkSweeper::list_chunks() {
  Chunks chunks;
  for (std::string& key : bucket_.store->list(bucket_.chunks()))
    chunks[Bucket::name_in(key.substr(key.rfind('/')), "/")].push_back(std::move(key));
  return chunks;
}

template <class Visit>
void ChunkSweeper::for_each_list(const Entries& entries, const Visit& visit) {
  const std::vector<std::pair<std::string, bool>> all{entries.begin(), entries.end()};
  std::mutex visiting;
  parallel_for(all.size(), Bucket::kRequestsAtOnce, [&](size_t i) {
    const std::string& entry = all[i].first;
    std::string list;
    try {
      list = bucket_.plain_codec.receive_long(bucket_.uses(entry));
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) throw;
      const std::optional<std::string> listed = list_from_manifest_(entry);
      // Then the entry has just been removed, or its upload has not yet looked for sweeps.
      if (!listed && error.has_reason("blob_missing")) return;
      if (!listed) throw Error(error.code(), "no chunk is collected, because ", error.what());
      list = *listed;
    }
    const std::scoped_lock lock{visiting};
    visit(entry, split(list, '\n'));
  });
}

void ChunkSweeper::remove_stale_notices(const std::set<std::string>& used, const Chunks& stored) {
  const auto earlier = std::exchange(first_seen_, {});
  for (const std::string& key : bucket_.store->list(bucket_.notices())) {
    bool is_stale = false;
    if (key.starts_with(bucket_.suspects())) {
      const std::string chunk = Bucket::name_in(key, bucket_.suspects());
      is_stale = !used.contains(chunk) && !stored.contains(chunk);
    } else {
      first_seen_[key] = earlier.contains(key) ? earlier.at(key) : SweepClock::now();
      is_stale = SweepClock::now() - first_seen_[key] > kStaleAfter;
    }
    if (is_stale) bucket_.store->remove(key);
  }
}

}  // namespace space::node
