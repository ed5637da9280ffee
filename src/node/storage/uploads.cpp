#include "node/storage/uploads.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "base/free_space.hpp"
#include "base/periodic_task.hpp"

namespace space::node {

namespace {

constexpr std::string_view kUploadEntries = "uploads/";

// The blob store has no timestamps, so an upload's name there begins with this number of its day.
int64_t day_number() { return now().time_since_epoch() / 24h; }

bool has_been_idle(const fs::path& file, Duration idle) {
  std::error_code gone;
  const fs::file_time_type used = fs::last_write_time(file, gone);
  return !gone && fs::file_time_type::clock::now() - used >= idle;
}

}  // namespace

Uploads::Uploads(fs::path folder, int64_t max_mib, RemoteStore* shared)
    : folder_(std::move(folder)), max_mib_(max_mib), shared_(shared) {
  make_folder(folder_, 0700);
}

fs::path Uploads::file_of(const OrgId& org, const std::string& name) const {
  if (name.size() != 64 || !is_lower_hex(name))
    throw invalid_field("sha256", quote(name), " is not 64 hex digits");
  return folder_ / cat(org, '-', name);
}

int64_t Uploads::bytes_of(const OrgId& org) const {
  int64_t bytes = 0;
  for (const fs::path& file : fs::directory_iterator{folder_}) {
    if (struct stat info{};
        file.filename().native().starts_with(org.str()) && ::stat(file.c_str(), &info) == 0)
      bytes += info.st_size;
  }
  return bytes;
}

Task<std::shared_ptr<int64_t>> Uploads::join_count(OrgId org) {
  const int64_t bytes = co_await offload([&] { return bytes_of(org); });
  std::erase_if(counts_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<int64_t> count = counts_[org].lock();
  if (!count) counts_[org] = count = std::make_shared<int64_t>();
  *count = bytes;
  co_return count;
}

Task<> Uploads::put(OrgId org, std::string name, bool is_digest, Source source) {
  constexpr int64_t kMaxHeld = 4;
  const fs::path file = file_of(org, name);
  const std::shared_ptr<int64_t> held = co_await join_count(org);
  const fs::path draft = cat(file, '.', new_uuid());
  const Fd target = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  int64_t size = 0;
  const Defer cleanup{[&] {
    if (::unlink(draft.c_str()) == 0) *held -= size;
  }};
  Sha256 hash;
  for (std::string_view piece; !(piece = co_await source()).empty();) {
    size += std::ssize(piece);
    *held += std::ssize(piece);
    if (size > max_mib_ * kMiB)
      throw Error(Code::too_large, "the upload passes the limit of ", max_mib_,
                  " MiB (--image-max-mib)");
    if (*held > kMaxHeld * max_mib_ * kMiB)
      throw Error(Code::rate_limited, "the organisation would have over ", kMaxHeld * max_mib_,
                  " MiB of uploads, each of which is kept for up to a day");
    co_await offload([&] {
      hash.add(piece);
      account_for_write(target, std::ssize(piece));
      write_all(target.get(), piece);
    });
  }
  if (is_digest && hash.hex() != name)
    throw invalid_field("sha256", "is not that of the bytes which were sent");
  const Hold in_use = in_use_.hold(file);
  const Semaphore::Permit turn = co_await in_use->acquire();
  co_await offload([&] {
    sync_path(draft);
    fs::rename(draft, file);
    const std::string entry = cat(kUploadEntries, day_number(), '-', file.filename());
    // Replacing the entry would hide it for a moment from a build that is about to fetch it.
    if (shared_ == nullptr || (is_digest && shared_->state_of(entry) == RemoteStore::State::whole))
      return;
    // The index must not outlive this call, because the next upload of this name may differ.
    const Defer remove_index{[&] { ::unlink(ChunkIndex::path_for(file).c_str()); }};
    index_file(file, Hashes::with_digests).save(file);
    shared_->upload(entry, "", {{"archive", file, org.str()}});
  });
}

std::optional<std::string> Uploads::shared_name(const fs::path& file) const {
  for (const int64_t age : {0, 1}) {
    if (std::string name = cat(kUploadEntries, day_number() - age, '-', file.filename());
        shared_->state_of(name) == RemoteStore::State::whole)
      return name;
  }
  return std::nullopt;
}

Task<bool> Uploads::has(OrgId org, std::string name) {
  constexpr Duration kPromise = 1h;
  const fs::path file = file_of(org, name);
  // The node's copy does not matter here, because a build can fetch the shared one.
  if (shared_ != nullptr) co_return co_await offload([&] { return shared_name(file).has_value(); });
  const Hold held = in_use_.hold(file);
  const Semaphore::Permit turn = co_await held->acquire();
  if (!co_await offload([&] { return find(org, name).has_value(); })) co_return false;
  std::erase_if(promised_until_, [](const auto& promise) { return promise.second < now(); });
  promised_until_[file] = now() + kPromise;
  co_return true;
}

Hold Uploads::claim(const OrgId& org, const std::string& name) const {
  return in_use_.hold(file_of(org, name));
}

Task<> Uploads::discard(OrgId org, std::string name) {
  return discard_file(file_of(org, name), 0s);
}

Task<> Uploads::discard_unused(Duration idle) {
  std::vector<fs::path> files;
  co_await offload([&] {
    for (const fs::path& file : fs::directory_iterator{folder_}) {
      if (has_been_idle(file, idle)) files.push_back(file);
    }
  });
  for (const fs::path& file : files) co_await discard_file(file, idle);
}

Task<> Uploads::discard_file(fs::path file, Duration idle) {
  const auto promise = promised_until_.find(file);
  if (in_use_.is_held(file) || (promise != promised_until_.end() && promise->second > now()))
    co_return;
  // Whoever comes meanwhile waits in `has` or `fetch`, and then finds the upload gone.
  const Hold held = in_use_.hold(file);
  const Semaphore::Permit turn = co_await held->acquire();
  co_await offload([&] {
    if (has_been_idle(file, idle)) ::unlink(file.c_str());
  });
}

Task<> Uploads::fetch(OrgId org, std::string name) const {
  const fs::path file = file_of(org, name);
  const Hold held = in_use_.hold(file);
  const Semaphore::Permit turn = co_await held->acquire();
  co_await offload([&] {
    if (shared_ == nullptr || find(org, name)) return;
    const std::optional<std::string> stored = shared_name(file);
    if (!stored) return;
    const fs::path draft = cat(file, '.', new_uuid());
    const Defer cleanup{[&] { ::unlink(draft.c_str()); }};
    shared_->download_only_file(*stored, draft);
    fs::rename(draft, file);
  });
}

Task<> Uploads::run() {
  PeriodicTask collector;
  co_await collector.run("collecting uploads", [this] { return discard_unused(kRetention); });
}

std::optional<fs::path> Uploads::find(const OrgId& org, const std::string& name) const {
  fs::path file = file_of(org, name);
  return ::utimensat(AT_FDCWD, file.c_str(), nullptr, 0) == 0 ? std::optional{std::move(file)}
                                                              : std::nullopt;
}

bool Uploads::has_expired(std::string_view entry) {
  entry.remove_prefix(kUploadEntries.size());
  return parse_number<int64_t>(entry.substr(0, entry.find('-'))) < day_number() - 2;
}

}  // namespace space::node
