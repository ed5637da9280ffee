#pragma once

#include <stop_token>

#include "node/builds/build_env.hpp"
#include "tar/tar.hpp"

namespace space::node {

// Adds up the entries of a tar archive, and throws at the first entry that exceeds a limit.
class SizeCounter {
 public:
  SizeCounter(ImageLimits limits, std::string subject)
      : limits_(limits), subject_(std::move(subject)) {}
  void count(tar::Entry entry);
  // Counts the entries of the layers that have been applied to the EROFS file `image`. Blocks.
  void count_layers_of(const fs::path& image);

 private:
  void add(int64_t files, int64_t bytes, const std::function<std::string()>& where);

  ImageLimits limits_;
  std::string subject_;
  int64_t files_ = 0;
  int64_t bytes_ = 0;
};

// Throws if the image's file is too large. A SizeCounter cannot tell, because it sees no extended
// attributes, implied folders, or listings that a layer writes again.
void check_stored_size(const LayerStack& stack, const ImageLimits& limits);

// Applies an untrusted layer to the EROFS file `image`, in place. An empty file becomes a new
// image. This blocks, so call it through `offload_stoppable`.
void apply_layer(const fs::path& image, tar::Reader& layer, SizeCounter& counter,
                 const std::stop_token& stop = {});

}  // namespace space::node
