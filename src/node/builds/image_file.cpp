#include "node/builds/image_file.hpp"

#include <fcntl.h>

#include <algorithm>

#include "erofs/image.hpp"
#include "erofs/layer.hpp"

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

void check_stored_size(const LayerStack& stack, const ImageLimits& limits) {
  int64_t bytes = 0;
  for (const Layer& layer : stack.layers) bytes += layer.bytes;
  if (bytes > limits.mib * kMiB) throw limits.too_large("the image");
}

void apply_layer(const fs::path& image, tar::Reader& layer, SizeCounter& counter,
                 const std::stop_token& stop) {
  const auto admit = [&](tar::Entry entry) { counter.count(entry); };
  erofs::apply_layer(open_file(image, O_RDWR), layer, admit, stop);
}

}  // namespace space::node
