#include "oci/layer_fetcher.hpp"

#include "base/crypto.hpp"
#include "oci/decompress.hpp"
#include "oci/manifest.hpp"

namespace space::oci {

namespace {

constexpr size_t kDownloadsAtOnce = 4;
constexpr size_t kDownloadBuffer = 16 * kMiB;
constexpr size_t kDecompressedBuffer = 4 * kMiB;

void decompress_all(ReadAhead& download, const Sink& sink, const std::stop_token& stop) {
  decompress([&] { return download.next(stop); }, sink);
  // Only at its end does the download say whether it was intact.
  while (!download.next(stop).empty()) continue;
}

}  // namespace

void LayerFetcher::start_downloads(size_t first) {
  downloads_.erase(downloads_.begin(), downloads_.lower_bound(first));
  for (size_t i = first; i < std::min(first + kDownloadsAtOnce, layers_.size()); ++i) {
    if (layers_[i].blob.size > max_size_) throw too_long();
    downloads_.try_emplace(i, kDownloadBuffer,
                           [this, i](const Sink& sink, const std::stop_token& stop) {
                             fetch_verified(source_, layers_[i].blob, sink, stop);
                           });
  }
}

void LayerFetcher::read(size_t index, const std::function<void(tar::Reader&)>& consume,
                        const std::stop_token& stop) {
  start_downloads(index);
  // The download is taken out, so that another attempt starts from the beginning.
  const auto download = downloads_.extract(index);
  ReadAhead decompressed{kDecompressedBuffer, [&](const Sink& sink, const std::stop_token& halt) {
                           decompress_all(download.mapped(), sink, halt);
                         }};
  Sha256 hash;
  int64_t size = 0;
  const tar::Source next = [&] {
    const std::string_view piece = decompressed.next(stop);
    size += std::ssize(piece);
    if (size > max_size_) throw too_long();
    hash.add(piece);
    return piece;
  };
  const auto verify = [&] {
    // The digest also covers what follows the archive's last entry.
    while (!next().empty()) continue;
    if ("sha256:" + hash.hex() != layers_[index].diff_id)
      throw corrupt("its content does not match the diff_id in the image's configuration");
  };
  try {
    tar::Reader reader{next};
    consume(reader);
  } catch (const Error& error) {
    // If the archive makes no sense because it was damaged on its way, that is the error to give.
    if (error.code() == Code::failed_precondition || error.code() == Code::invalid_argument)
      verify();
    throw;
  }
  verify();
}

}  // namespace space::oci
