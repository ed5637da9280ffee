#include "node/builds/image_file.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "erofs/layer.hpp"
#include "node/storage/host_tool.hpp"

namespace space::node {

void SizeCounter::count(tar::Entry entry) {
  const int64_t size = std::max<int64_t>(archive_entry_size(entry), 0);
  const auto where = [&] { return " at " + quote(tar::name_of(entry)); };
  if (size > limits_.mib * kMiB - bytes_) throw limits_.too_large(subject_, where());
  if (++files_ > limits_.files)
    throw Error(Code::too_large, subject_, " passes the limit of ", limits_.files,
                " files (--image-max-files)", where());
  bytes_ += size;
}

void apply_layer(const fs::path& image, tar::Reader& layer, SizeCounter& counter,
                 const std::stop_token& stop) {
  const auto admit = [&](tar::Entry entry) { counter.count(entry); };
  erofs::apply_layer(open_file(image, O_RDWR), layer, admit, stop);
}

Task<Release> make_image(const BuildEnv& build_env, BuildSession& session, fs::path root) {
  const fs::path file = session.scratch / new_uuid();
  // The image is not compressed, so that all sandboxes on a node can map the same pages of the
  // host's page cache.
  HostTool mkfs{
      .argv = {"mkfs.erofs", "--quiet", "-U", "00000000-0000-4000-8000-000000000000", file, root},
      .writable = session.scratch};
  co_await run(std::move(mkfs));
  Release release{.org_id = session.org};
  co_await offload([&] {
    fs::permissions(file, fs::perms{0644});
    // Start the writeback now, so that it overlaps with computing the digest.
    ::sync_file_range(open_file(file, O_RDONLY).get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    release.file_digest = Sha256::of_file(file);
    release.size_bytes = static_cast<int64_t>(fs::file_size(file));
  });
  session.holds.push_back(co_await build_env.library.add(file, release.file_digest));
  fs::remove(file);
  co_return release;
}

Task<Release> make_image_from_archive(const BuildEnv& build_env, BuildSession& session,
                                      fs::path archive) {
  const fs::path root = session.scratch / new_uuid();
  make_folder(root);
  const auto unpack = [&] {
    const Fd file = open_file(archive, O_RDONLY);
    tar::Reader reader{file.get()};
    SizeCounter counter{build_env.limits, "the image"};
    while (tar::Entry entry = reader.next()) {
      counter.count(entry);
      reader.extract(entry, ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                                ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
    }
  };
  co_await offload([&] {
    confined_to(root, unpack);
    fs::remove(archive);
  });
  co_return co_await make_image(build_env, session, root);
}

}  // namespace space::node
