#pragma once

#include <map>

#include "oci/read_ahead.hpp"
#include "tar/tar.hpp"

namespace space::oci {

// Turns an image's layers into verified tar streams. A layer is fetched, decompressed and read on
// three threads, and the next few layers are fetched meanwhile. Nothing is stored on disk. The
// destructor ends those downloads, and blocks until they have ended.
class LayerFetcher {
 public:
  // `source` must outlive this object. `max_size` bounds each layer, both before and after it is
  // decompressed. A larger one gives the error `too_long`.
  LayerFetcher(ImageSource& source, std::vector<Layer> layers, int64_t max_size)
      : source_(source), layers_(std::move(layers)), max_size_(max_size) {}

  // Passes one layer to `consume`. The layer is verified only once this has returned, so discard
  // the work of `consume` if it throws. Blocks.
  void read(size_t index, const std::function<void(tar::Reader&)>& consume,
            const std::stop_token& stop);

 private:
  void start_downloads(size_t first);

  ImageSource& source_;
  std::vector<Layer> layers_;
  int64_t max_size_;
  std::map<size_t, ReadAhead> downloads_;
};

}  // namespace space::oci
