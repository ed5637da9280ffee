#include "cli/sync/remote_folder.hpp"

#include <cmath>
#include <ranges>
#include <set>

#include "base/sparse.hpp"
#include "cli/sync/walk.hpp"
#include "git/ignored_files.hpp"
#include "tar/tar.hpp"

namespace space::cli::sync {
namespace {

void pack(tar::Writer& archive, const Delivery& file, int64_t modified_seconds) {
  const tar::OwnedEntry entry{archive_entry_new(), archive_entry_free};
  archive_entry_copy_pathname(entry.get(), file.path.c_str());
  archive_entry_set_mode(entry.get(), file.info.mode & (S_IFMT | 0777));
  archive_entry_set_mtime(entry.get(), modified_seconds, 0);
  if (S_ISLNK(file.info.mode)) {
    archive_entry_copy_symlink(entry.get(), file.info.target.c_str());
    return archive.begin(entry.get());
  }
  archive_entry_set_size(entry.get(), file.content.size);
  archive.begin(entry.get());
  file.content.read([&](std::string_view piece) { archive.write(piece); });
}

// Returns the folders that are quicker to download whole than to fetch their `wanted` files one by
// one. Costs are in bytes, and are rough. A folder with an unlisted one inside, such as an ignored
// one, could have any size.
std::vector<std::string> folders_worth_an_archive(const std::map<std::string, Listing>& listed,
                                                  const std::set<std::string>& wanted) {
  constexpr double kEntryCost = 64 * kKiB;
  constexpr double kRequestCost = 3 * kEntryCost;
  constexpr double kStartingTarCost = 16 * kRequestCost;
  std::map<std::string_view, double> savings;
  // In reverse order, a folder comes after those inside it.
  for (const auto& [folder, listing] : std::views::reverse(listed)) {
    double& saving = savings[folder];
    for (const auto& [name, info] : listing) {
      const std::string path = git::path_in(folder, name);
      if (S_ISDIR(info.mode)) {
        saving += savings.contains(path) ? savings.at(path) : -HUGE_VAL;
      } else {
        saving +=
            (wanted.contains(path) ? kRequestCost : -static_cast<double>(info.size)) - kEntryCost;
      }
    }
  }
  std::set<std::string_view> covered;
  std::vector<std::string> chosen;
  for (const auto& [folder, saving] : savings) {
    const bool is_covered = covered.contains(git::parent_of(folder));
    if (!is_covered && saving > kStartingTarCost) chosen.emplace_back(folder);
    if (is_covered || saving > kStartingTarCost) covered.insert(folder);
  }
  return chosen;
}

Task<std::string_view> next_block(Stream& from, ReadBuffer& buffer) {
  buffer.consume(buffer.data().size());
  co_await buffer.fill(from, kMiB);
  co_return buffer.data();
}

}  // namespace

RemotePath RemoteFolder::locate(const std::string& path) const {
  return {root_.sandbox, fs::path{root_.path} / path, root_.user};
}

ApiClient RemoteFolder::take_client() {
  if (idle_.empty()) return ApiClient{client_};
  ApiClient api = std::move(idle_.back());
  idle_.pop_back();
  return api;
}

Task<json::value> RemoteFolder::call(std::string verb, std::string path) {
  ApiClient api = take_client();
  ApiClient::Request request{"POST", cat(root_.sandbox, "/files:", verb),
                             json::object{{"path", locate(path).path}, {"user", root_.user}}};
  json::value answer = co_await api.call(std::move(request));
  idle_.push_back(std::move(api));
  co_return answer;
}

Task<Listing> RemoteFolder::list(std::string folder) {
  const json::value answer = co_await call("list", folder);
  Listing listing;
  for (const json::value& entry : answer.at("entries").as_array()) {
    const std::string name = text_at(entry, "name");
    if (name.find('/') != std::string::npos || !git::stays_inside(name))
      throw Error(Code::bad_upstream, "the sandbox claims to have a file called ", quote(name));
    const Time modified = parse_time(text_at(entry, "modified_at")).value_or(now());
    listing[name] = {
        entry.at("mode").to_number<uint32_t>(), entry.at("size_bytes").to_number<uint64_t>(),
        modified.time_since_epoch() / 1us,
        from_json<std::optional<std::string>>(entry.at("symlink_target")).value_or("")};
  }
  co_return listed_[folder] = std::move(listing);
}

Task<Content> RemoteFolder::download(std::string path, std::string kind) {
  const fs::path copy = staging_ / cat(++downloads_);
  ApiClient api = take_client();
  ApiClient::Request request{"GET", locate(path).route(kind)};
  auto reply = co_await api.open(std::move(request));
  const Fd file = open_file(copy, O_WRONLY | O_CREAT | O_EXCL);
  for (;;) {
    const std::string_view piece = co_await reply->reader().read_some();
    if (piece.empty()) break;
    write_all(file.get(), piece);
  }
  api.keep(std::move(reply));
  idle_.push_back(std::move(api));
  co_return Content{copy, 0, size_of(file)};
}

Task<Content> RemoteFolder::fetch(std::string path) {
  if (const auto found = fetched_.find(path); found != fetched_.end()) co_return found->second;
  const Content content = co_await download(path, "content");
  co_return fetched_[path] = content;
}

Task<> RemoteFolder::prefetch(std::vector<std::string> paths) {
  const std::vector<std::string> folders =
      folders_worth_an_archive(listed_, {paths.begin(), paths.end()});
  co_await for_each_path(folders, std::bind_front(&RemoteFolder::fetch_archive, this));
}

// The archive is never unpacked, so its names are only keys by which to look up content.
Task<> RemoteFolder::fetch_archive(std::string folder) {
  try {
    const Content whole = co_await download(folder, "archive");
    const Fd file = open_file(whole.file, O_RDONLY);
    tar::Reader archive{file.get()};
    while (tar::Entry entry = archive.is_compressed() ? nullptr : archive.next()) {
      if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr ||
          archive_entry_sparse_count(entry) > 0)
        continue;
      fetched_[git::path_in(folder, tar::name_of(entry))] = {whole.file, archive.position(),
                                                             archive_entry_size(entry)};
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The image may have no tar, or an unwanted file may be unreadable. `fetch` needs neither.
  }
}

Task<bool> RemoteFolder::remove(std::string path) {
  try {
    co_await call("remove", std::move(path));
  } catch (const Error& error) {
    if (error.code() != Code::failed_precondition) throw;
    co_return false;
  }
  co_return true;
}

// The files get the present time, so that a build in the sandbox sees them as new. Every tar keeps
// whole seconds, so their stamps are known without asking.
Task<> RemoteFolder::deliver(std::vector<Delivery>& files) {
  if (files.empty()) co_return;
  const int64_t seconds = now().time_since_epoch() / 1s;
  const fs::path packed = staging_ / "upload";
  {
    const Fd file = open_file(packed, O_WRONLY | O_CREAT | O_TRUNC);
    tar::Writer archive{file.get()};
    for (const Delivery& each : files) pack(archive, each, seconds);
    archive.finish();
  }
  Stream stream{open_file(packed, O_RDONLY)};
  ReadBuffer buffer;
  ApiClient api = take_client();
  co_await api.upload(root_.route("archive"), [&] { return next_block(stream, buffer); });
  for (Delivery& each : files)
    each.stamp = FileInfo{each.info.mode, each.info.size, seconds * 1'000'000}.stamp();
}

}  // namespace space::cli::sync
