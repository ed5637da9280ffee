// Adds a container image's layer to an uncompressed EROFS image, by appending to the image's file.
// The work is in proportion to the layer, and the file's old blocks stay where they are, so a clone
// that is extended still shares them with its original.
#pragma once

#include <functional>
#include <stop_token>

#include "tar/tar.hpp"

namespace space::erofs {

// Applies the untrusted `layer` to `image` as Docker would, with its whiteouts. An empty file
// becomes a new image. The same image and layer always give the same bytes. `admit` sees each entry
// first, and throws to refuse it. It must limit their size. Blocks, and leaves the file unusable if
// it throws.
void apply_layer(const Fd& image, tar::Reader& layer, const std::function<void(tar::Entry)>& admit,
                 const std::stop_token& stop = {});

}  // namespace space::erofs
