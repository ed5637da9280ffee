#include "node/builds/image_file.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "erofs/image.hpp"
#include "erofs/layer.hpp"
#include "node/storage/host_tool.hpp"

namespace space::node {

void SizeCounter::count(tar::Entry entry) {
  add(1, std::max<int64_t>(archive_entry_size(entry), 0),
      [&] { return " at " + quote(tar::name_of(entry)); });
}

void SizeCounter::count_layers_of(const fs::path& image) {
  const erofs::Totals totals = erofs::totals_of(open_file(image, O_RDONLY));
  add(totals.entries, totals.bytes, [] { return std::string{}; });
}

void SizeCounter::add(int64_t files, int64_t bytes, const std::function<std::string()>& where) {
  if (bytes > limits_.mib * kMiB - bytes_) throw limits_.too_large(subject_, where());
  if (files > limits_.files - files_)
    throw Error(Code::too_large, subject_, " passes the limit of ", limits_.files,
                " files (--image-max-files)", where());
  files_ += files;
  bytes_ += bytes;
}

void apply_layer(const fs::path& image, tar::Reader& layer, SizeCounter& counter,
                 const std::stop_token& stop) {
  const auto admit = [&](tar::Entry entry) { counter.count(entry); };
  erofs::apply_layer(open_file(image, O_RDWR), layer, admit, stop);
}

Task<Release> make_image(const BuildEnv& build_env, BuildSession& session, fs::path root) {
  // The image is not compressed, so that all sandboxes on a node can map the same pages of the
  // host's page cache.
  const auto write = [&](const fs::path& file) {
    return run({.argv = {"mkfs.erofs", "--quiet", "-U", "00000000-0000-4000-8000-000000000000",
                         file, root},
                .writable = file.parent_path()});
  };
  const LayerStack stack =
      co_await build_env.images.add_layer(session.org, std::nullopt, new_secret(), write);
  session.holds.push_back(stack.file);
  co_return co_await build_env.images.publish(session.org, session.build_id, stack);
}

}  // namespace space::node
