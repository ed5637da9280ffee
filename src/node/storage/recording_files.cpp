#include "node/storage/recording_files.hpp"

#include "base/defer.hpp"
#include "base/fault.hpp"
#include "base/free_space.hpp"
#include "base/sparse.hpp"

namespace space::node {
namespace {

using gateway::kManifestBytes;
using gateway::recording_error;

std::string entry_of(const RecordingPart& part) { return cat("recordings/", part.id); }

void copy_bytes(const Fd& from, Range range, const Fd& to, int64_t at) {
  for (int64_t done = 0; done < range.size(); done += kMiB)
    write_at(to, at + done,
             read_up_to(from, range.begin + done, std::min(kMiB, range.size() - done)));
}

bool is_whole(const RecordingPart& part, const fs::path& file) {
  return gateway::check_frames(open_file(file, O_RDONLY), 0).end == part.size_bytes;
}

// Returns the size of the frames that follow the manifest.
int64_t check_exported(const Fd& file, const std::string& name) {
  const auto first = gateway::read_frame_header(file, 0);
  const auto manifest = gateway::read_frame(file, 0);
  if (!first || first->kind != gateway::FrameKind::manifest || !manifest)
    throw recording_error(name,
                          "cannot be imported: the file is not one that this version exports");
  const int64_t bytes = protocol::decode_fields<gateway::ManifestFrame>(*manifest).bytes;
  if (const int64_t end = gateway::check_frames(file, 0).end;
      end - kManifestBytes != bytes || end != size_of(file))
    throw recording_error(name,
                          cat("cannot be imported: the file is damaged or cut off at byte ", end));
  return bytes;
}

}  // namespace

Task<RecordingFiles::Journal> RecordingFiles::begin(OrgId org, std::string name) {
  Journal journal{{.id = RecordingPartId::generate(), .org_id = org, .name = name}};
  journal.in_use = being_written_.hold(journal.part.id);
  const std::optional<int64_t> quota =
      co_await control_plane_.ask(BeginRecordingPart{journal.part});
  co_await offload([&] {
    const fs::path path = journal_of(journal.part.id);
    journal.file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
    journal.max_bytes = std::min(quota.value_or(INT64_MAX), -missing_free_space(path, 0));
  });
  co_return journal;
}

void RecordingFiles::upload(const RecordingPart& part, const fs::path& file) const {
  if (remote_ == nullptr || part.size_bytes == 0) return;
  const Defer cleanup{[&] { ::unlink(ChunkIndex::path_for(file).c_str()); }};
  index_file(file, Hashes::with_digests).save(file);
  remote_->back_up(entry_of(part), "", {{"frames", file, part.org_id.str()}});
}

Task<> RecordingFiles::seal(RecordingPartId id) {
  if (being_written_.is_held(id)) co_return;
  const ObjectStore::Lease object = lease(id);
  const Semaphore::Permit changing = co_await object.lock();
  std::optional<RecordingPart> part = co_await control_plane_.ask(FindRecordingPart{id});
  if (!part) co_return;
  // The journal is missing if the node crashed just after it had announced the part.
  const fs::path journal = journal_of(id);
  if (!part->is_sealed) {
    co_await offload([&] {
      if (!fs::exists(journal)) return;
      const Fd file = open_file(journal, O_RDWR);
      const gateway::IntactFrames intact = gateway::check_frames(file, 0);
      part->size_bytes = intact.end;
      part->exchanges = intact.exchanges;
      check(::ftruncate(file.get(), intact.end), "shorten ", journal);
      for (const fs::path& path : {journal, journal.parent_path()}) sync_path(path);
      upload(*part, journal);
    });
    fault_point("recording.stored");
    co_await control_plane_.ask(EndRecordingPart{*part});
  }
  co_await offload([&] {
    if (fs::exists(journal)) fs::rename(journal, journal.parent_path() / id.str());
  });
}

Task<> RecordingFiles::seal_abandoned() {
  const auto objects = co_await offload([this] { return objects_.list(ObjectKind::recordings); });
  for (const auto& [id, files] : objects) {
    if (std::ranges::count(files, ".journal", &fs::path::extension) > 0)
      co_await seal(RecordingPartId::parse(id.name));
  }
}

Task<> RecordingFiles::back_up(RecordingPart part) {
  const ObjectStore::Lease object = lease(part.id);
  const Semaphore::Permit changing = co_await object.lock();
  co_await offload([&] {
    if (object.exists() && remote_->state_of(entry_of(part)) != RemoteStore::State::whole &&
        is_whole(part, object.path()))
      upload(part, object.path());
  });
}

Task<> RecordingFiles::import(OrgId org, std::string name, fs::path file) {
  RecordingPart part{.id = RecordingPartId::generate(), .org_id = org, .name = name};
  const fs::path draft = objects_.scratch() / part.id.str();
  const Defer cleanup{[&] { ::unlink(draft.c_str()); }};
  co_await offload([&] {
    const Fd source = open_file(file, O_RDONLY);
    part.size_bytes = check_exported(source, name);
    copy_bytes(source, {kManifestBytes, size_of(source)}, open_file(draft, O_WRONLY | O_CREAT), 0);
    sync_path(draft);
  });
  Hold in_use = being_written_.hold(part.id);
  co_await control_plane_.ask(BeginRecordingPart{part, true});
  co_await offload([&] { fs::rename(draft, journal_of(part.id)); });
  in_use.reset();
  co_await seal(part.id);
}

Task<> RecordingFiles::append(RecordingPart part, const Fd& whole, int64_t offset) {
  if (part.size_bytes == 0) co_return;
  const ObjectStore::Lease object = lease(part.id);
  if (fs::exists(journal_of(part.id))) co_await seal(part.id);
  const auto download = [&](const fs::path& draft) {
    if (remote_ == nullptr)
      throw recording_error(part.name, "is damaged, and no blob store has a copy");
    try {
      remote_->download_only_file(entry_of(part), draft);
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) throw;
      throw recording_error(part.name, cat("is damaged: ", error.what()));
    }
    if (!is_whole(part, draft)) throw recording_error(part.name, "is damaged in the blob store");
  };
  co_await ObjectStore::repair(
      object, [&](const fs::path& file) { return !is_whole(part, file); },
      [&](fs::path draft) { return offload([&, draft = std::move(draft)] { download(draft); }); });
  co_await offload(
      [&] { copy_bytes(open_file(object.path(), O_RDONLY), {0, part.size_bytes}, whole, offset); });
}

Task<std::shared_ptr<const RecordingFiles::Joined>> RecordingFiles::join(Recording recording) {
  std::string key;
  for (const RecordingPart& part : recording.parts) key += part.id.str();
  const Hold held = joining_.hold(key);
  const Semaphore::Permit turn = co_await held->acquire();
  if (!joined_.contains(key)) {
    // The file has no name, so its space is freed when the last gateway has closed it.
    const Fd whole = open_file(objects_.scratch(), O_RDWR | O_TMPFILE);
    int64_t bytes = 0;
    for (const RecordingPart& part : recording.parts) {
      co_await append(part, whole, kManifestBytes + bytes);
      bytes += part.size_bytes;
    }
    auto joined = co_await offload([&] {
      write_at(
          whole, 0,
          gateway::make_frame_of(gateway::FrameKind::manifest, 0, gateway::ManifestFrame{bytes}));
      const auto reopen = [&] { return open_file(path_of(whole), O_RDONLY); };
      return std::make_shared<const Joined>(
          reopen(), std::make_shared<gateway::RecordingIndex>(recording.name, reopen()));
    });
    joined_[key].first = std::move(joined);
  }
  joined_[key].second = now();
  co_return joined_[key].first;
}

void RecordingFiles::drop_unused() {
  std::erase_if(joined_, [](const auto& entry) {
    const auto& [joined, used_at] = entry.second;
    return joined.use_count() == 1 && now() - used_at > 2min;
  });
}

}  // namespace space::node
